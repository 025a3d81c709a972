"""Takes out what Hermes makes up anew for each run, and leaves the user's own data alone."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from otel_hermes.content.arguments import parse_arguments

#: A call's tool, arguments and result.
Call = tuple[str, Any, Any]

_MARK = "…"

#: The tools that later releases renamed.
_FIRST_NAMES = {"process_manage": "process", "cronjob_manage": "cronjob"}
#: Where Hermes' own tools report times, costs and process numbers. `*` is each item of a list.
_MEASUREMENTS = {
    "cronjob": [
        f"{holder}{event}_at"
        for holder in ("", "job.", "jobs.*.")
        for event in ("next_run", "last_run", "paused")
    ],
    "delegate_task": [
        "total_duration_seconds",
        "live_transcripts",
        "results.*.cost_usd",
        "results.*.diagnostic_path",
        "results.*.duration_seconds",
        "results.*.live_transcript",
        "results.*.tokens",
        "results.*.tool_trace.*.result_bytes",
        "subagents.*.running_seconds",
    ],
    "execute_code": ["duration_seconds", "kernel"],
    "process": [
        f"{holder}{field}"
        for holder in ("", "processes.*.")
        for field in ("pid", "uptime_seconds", "started_at", "exited_at")
    ],
    "terminal": ["pid"],
}
#: Where they hand out random ids, which come back in later arguments, results and answers.
_IDS = {
    "cronjob": ["job_id"],
    "delegate_task": [
        "delegation_id",
        "subagent_ids.*",
        "subagents.*.subagent_id",
        "units.*.delegation_id",
    ],
    "memory": ["pending_id"],
    "process": ["session_id", "processes.*.session_id"],
    "skill_manage": ["pending_id"],
    "terminal": ["session_id"],
}
_RANDOM_PART = re.compile("[0-9a-f]{8,}")

_SLASH = r"[\\/]{1,8}"
#: `cache/images/` and its kin. Older homes have `image_cache/`.
_CACHE = (
    rf"(?:cache{_SLASH}(?:images|audio|videos|documents|computer_use|delegation)"
    rf"|\b(?:image|audio|video|document|computer_use|delegation)_cache){_SLASH}"
)
#: The files that Hermes names at random or by the time. The group is the part of the path that stays.
_FILE_NAMES = [
    re.compile(pattern)
    for pattern in (
        rf"({_CACHE}(?:img|audio|video|doc|computer_use|elements)_)[0-9a-f]{{12,32}}(?=[._])",
        rf"({_CACHE}[\w.-]{{1,80}}?[_-])\d{{8}}_\d{{6}}(?:_[0-9a-f]{{6,8}})?(?=\.)",
        rf"(cache{_SLASH}spillover{_SLASH})[\w.-]{{1,200}}(?=\.txt)",
        rf"(cache{_SLASH}terminal-output{_SLASH}out-)[0-9a-f-]+",
        r"(browser_screenshot_)[0-9a-f]{8,32}(?=\.png)",
        rf"(hermes-results{_SLASH})[\w.-]{{1,200}}(?=\.txt)",
        rf"(hermes_(?:sandbox|exec|r?kernel)_)\w{{8,12}}(?={_SLASH})",
    )
]
_LINE_NUMBER = re.compile(r"^\d+\|", re.MULTILINE)
#: Hermes drops these from a background process's output only if they come in its first read.
_SHELL_WARNINGS = re.compile(
    r"\A(?:(?:\w+: )?(?:cannot set terminal process group|no job control in this shell|tcsetattr: ).*\n?)+"
)
#: What Hermes writes below a tool's JSON.
_POSTSCRIPT = re.compile(r"\n\n\[(?:Hint|Tool loop)")
_REFUSED_AS_REPEAT = re.compile(r', "already_(?:read|searched)": \d+[,}]')
_WARNED_AS_REPEAT = re.compile(r', "_warning": "You have (?:read|run) this exact [^"]*"')
_UNTRUSTED = re.compile(r"<untrusted_tool_result [^\n]*\n[^\n]*\n\n(.*)\n</untrusted_tool_result>", re.DOTALL)
_START_DATE = re.compile(r"^(Conversation started: )[^\n(]*\d{4}", re.MULTILINE)
_DAY_AND_SESSION = re.compile(r"\nToday's date \(as of the last .*|\nSession ID: .*(?=\nModel: )")


def undated(system_prompt: str) -> str:
    """Without the dates and the session id that Hermes puts at its end."""
    return _DAY_AND_SESSION.sub("", _START_DATE.sub(rf"\1{_MARK}", system_prompt))


def unwrapped(seen: str) -> str:
    """A result as the model saw it, less the warning that Hermes puts around text from outside."""
    return found[1] if (found := _UNTRUSTED.fullmatch(seen)) else seen


class Noise:
    """Made from the calls of both sides, so that both lose the same."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self._ids = {part for call in calls for each in _ids_in(*call) for part in _RANDOM_PART.findall(each)}

    def masked(self, value: Any) -> Any:
        """With a mark for the random part of each of Hermes' ids and file names."""
        if not isinstance(value, str):
            text = json.dumps(value, ensure_ascii=False)
            return value if (masked := self.masked(text)) == text else json.loads(masked)
        for pattern in _FILE_NAMES:
            value = pattern.sub(rf"\1{_MARK}", value)
        if self._ids:
            value = _RANDOM_PART.sub(lambda found: _MARK if found[0] in self._ids else found[0], value)
        return value

    def result(self, tool: str, value: Any) -> Any:
        """Masked, and without Hermes' measurements. It stays text if it was."""
        value, tool = self.masked(value), _FIRST_NAMES.get(tool, tool)
        if tool not in (*_MEASUREMENTS, "read_file", "search_files") or not (fields := _fields(value)):
            return value
        for path in _MEASUREMENTS.get(tool, ()):
            *way, last = path.split(".")
            for holder in _at(fields, way):
                if isinstance(holder, dict):
                    holder.pop(last, None)
        # With its numbers, one new line in a file would change all that follow.
        if tool == "read_file" and isinstance(fields.get("content"), str):
            fields["content"] = _LINE_NUMBER.sub("", fields["content"])
        if tool == "process":
            _drop_shell_warnings(fields)
        return json.dumps(fields, ensure_ascii=False)


def uncounted(tool: str, result: Any) -> Any:
    """Without what Hermes changes in a result each time that the same call is made again."""
    if not isinstance(result, str):
        return result
    result = _POSTSCRIPT.split(result, maxsplit=1)[0]
    if tool in ("read_file", "search_files"):
        return (
            "refused as a repeat" if _REFUSED_AS_REPEAT.search(result) else _WARNED_AS_REPEAT.sub("", result)
        )
    return Noise(()).result(tool, result) if tool == "execute_code" else result


def _fields(result: Any) -> dict[str, Any]:
    """A copy of the object that one of Hermes' tools returned. Empty for any other result."""
    if not isinstance(result, str):
        return {}
    below = _POSTSCRIPT.search(result)
    if not (fields := parse_arguments(result[: below.start()] if below else result)):
        return {}
    return fields | {"postscript": result[below.start() :].strip()} if below else fields


def _drop_shell_warnings(fields: dict[str, Any]) -> None:
    for process in (fields, *_at(fields, ["processes", "*"])):
        for name in ("output", "output_preview"):
            if isinstance(process, dict) and isinstance(process.get(name), str):
                process[name] = _SHELL_WARNINGS.sub("", process[name])


def _ids_in(tool: str, arguments: Any, result: Any) -> Iterator[str]:
    tool = _FIRST_NAMES.get(tool, tool)
    fields = _fields(result) if tool in _IDS else {}
    ids = [each for path in _IDS.get(tool, ()) for each in _at(fields, path.split("."))]
    if tool == "process" and not fields.get("error"):  # an earlier run may have started it
        ids += _at(arguments, ["session_id"])
    return (each for each in ids if isinstance(each, str))


def _at(value: Any, path: list[str]) -> list[Any]:
    found = [value]
    for step in path:
        if step == "*":
            found = [item for each in found if isinstance(each, list) for item in each]
        else:
            found = [each[step] for each in found if isinstance(each, dict) and step in each]
    return found
