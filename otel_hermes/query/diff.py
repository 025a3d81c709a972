"""What differs between two logged runs. Ids, times and the order of finishing do not count."""

from __future__ import annotations

import difflib
import json
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from otel_hermes.model.calls import LoggedCall, full_outcome
from otel_hermes.query.runs import LoggedRun

_ABSENT: Any = object()
#: Ids and times that Hermes puts in its own tools' results.
_VOLATILE = {
    "delegate_task": {
        "duration_seconds",
        "total_duration_seconds",
        "delegation_id",
        "subagent_ids",
        "live_transcripts",
    },
    "execute_code": {"duration_seconds"},
    "process": {"session_id", "pid", "uptime_seconds"},
    "terminal": {"session_id", "pid"},
}


@dataclass
class Change:
    #: Where, such as `result.rows[2].price`.
    path: str
    #: Diff lines, each beginning with `-`, `+`, `@` or a blank.
    lines: list[str]


@dataclass
class Difference:
    """A call that only one run made, or that the two made differently. With no tool, the final answer."""

    tool: str | None
    seq_a: int | None
    seq_b: int | None
    changes: list[Change]

    @property
    def title(self) -> str:
        if self.tool is None:
            return "the final answer"
        if self.seq_a is None or self.seq_b is None:
            seq, side = (self.seq_b, "second") if self.seq_a is None else (self.seq_a, "first")
            return f"call {seq} ({self.tool}), only in the {side} run"
        other = "" if self.seq_a == self.seq_b else f", which is call {self.seq_b} of the second run"
        return f"call {self.seq_a} ({self.tool}){other}"


@dataclass
class Comparison:
    a: str
    b: str
    calls: int
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def report(self) -> Iterator[str]:
        yield from (f"--- {self.a}", f"+++ {self.b}")
        yield from (f"Note: {note}." for note in self.notes)
        if not self.differences:
            yield f"No difference in {self.calls} {'call' if self.calls == 1 else 'calls'}."
        for index, difference in enumerate(self.differences):
            yield ""
            yield f"Then {difference.title}:" if index else f"The runs part at {difference.title}:"
            for change in difference.changes:
                yield f"  {change.path}"
                yield from (f"    {line}" for line in change.lines)


def compare(a: LoggedRun, b: LoggedRun) -> Comparison:
    # A replay answers `execute_code` from the log, so it has none of the calls made from inside.
    # Nor do its streams break.
    both_real = not a.start.replay_of and not b.start.replay_of
    left, right = _in_order(a, both_real), _in_order(b, both_real)
    result = Comparison(a.run_id, b.run_id, len(left))
    unknown = {name for call in (*left, *right) for name in call.omitted}
    for one, other in _align(left, right, "args" not in unknown):
        if changes := list(_call_changes(one, other, unknown)):
            tool = next(call.name for call in (one, other) if call)
            seq_a, seq_b = (call.meta["seq"] if call else None for call in (one, other))
            result.differences.append(Difference(tool, seq_a, seq_b, changes))
    if _answers_compare(a, b) and (
        changes := list(_changes("final_response", a.final_response, b.final_response))
    ):
        result.differences.append(Difference(None, None, None, changes))
    if unknown:
        result.notes.append(f"{' and '.join(sorted(unknown))} were not captured, and are not compared")
    for key, words in (("redacted", "redacted"), ("truncated", "cut")):
        if any(getattr(call, key) for call in (*left, *right)):
            result.notes.append(f"some values were {words}, and may differ where the log cannot show it")
    if a.subagents and b.subagents:
        ids = (", ".join(child.run_id for child in run.subagents) for run in (a, b))
        result.notes.append(f"subagents are runs of their own, and are not compared: {' against '.join(ids)}")
    if None not in (a.start.prompt, b.start.prompt) and a.start.prompt != b.start.prompt:
        result.notes.append("the prompts differ")
    result.notes += [f"{run.run_id} is unfinished" for run in (a, b) if run.status == "unfinished"]
    return result


def _answers_compare(a: LoggedRun, b: LoggedRun) -> bool:
    """Not if one was withheld, nor between a run that ended early and its replay."""
    withheld = any(run.end and "final_response" in run.end.omitted for run in (a, b))
    return not withheld and not (a.cut_short and b.start.replay_of == a.run_id)


def _in_order(run: LoggedRun, every_call: bool) -> list[LoggedCall]:
    def place(call: LoggedCall) -> tuple[int, int]:
        parent = call.meta.get("parent_seq")
        return parent if type(parent) is int else call.meta["seq"], call.meta["seq"]

    cut = run.cut_seqs()
    calls = run.calls if every_call else [call for call in run.own_calls() if call.meta["seq"] not in cut]
    return sorted([*calls, *run.unfinished()], key=place)


def _align(
    left: list[LoggedCall], right: list[LoggedCall], by_arguments: bool
) -> Iterator[tuple[LoggedCall | None, LoggedCall | None]]:
    """Pairs calls by tool and arguments; between such pairs, by tool alone; and what is left, in order."""
    keys = [
        [(call.name, json.dumps(call.args, sort_keys=True) if by_arguments else "") for call in calls]
        for calls in (left, right)
    ]
    same = next(
        (i for i, (x, y) in enumerate(zip(*keys, strict=False)) if x != y), min(len(left), len(right))
    )
    yield from zip(left[:same], right[:same], strict=True)
    left, right = left[same:], right[same:]
    matcher = difflib.SequenceMatcher(None, keys[0][same:], keys[1][same:], autojunk=len(right) > 2000)
    for tag, a1, a2, b1, b2 in matcher.get_opcodes():
        if tag == "replace" and by_arguments:
            yield from _align(left[a1:a2], right[b1:b2], False)
        else:
            yield from zip_longest(left[a1:a2], right[b1:b2])


def _call_changes(a: LoggedCall | None, b: LoggedCall | None, unknown: set[str]) -> Iterator[Change]:
    if a is None or b is None:
        yield from _changes("arguments", a.args if a else _ABSENT, b.args if b else _ABSENT)
        return
    yield from _changes("tool", a.name, b.name)
    if "args" not in unknown:
        yield from _changes("arguments", a.raw_arguments or a.args, b.raw_arguments or b.args)
    yield from _changes("outcome", full_outcome(a), full_outcome(b))
    if "result" not in unknown:
        x, y = ((call.error or None) if call.result is None else call.result for call in (a, b))
        yield from _changes("result", x, y, _VOLATILE.get(a.name, ()))


def _structure(value: Any) -> Any:
    if isinstance(value, str) and value[:64].lstrip().startswith(("{", "[")) and value.count("[") < 1 << 20:
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _changes(path: str, a: Any, b: Any, volatile: Container[str] = (), depth: int = 0) -> Iterator[Change]:
    if isinstance(a, str) and isinstance(b, str):
        if a == b:
            return
        if not isinstance(x := _structure(a), str) and not isinstance(y := _structure(b), str):
            a, b = x, y
    if isinstance(a, dict) and isinstance(b, dict) and depth < 100:
        for key in {**a, **b}:
            if key not in volatile:
                yield from _changes(
                    f"{path}.{key}", a.get(key, _ABSENT), b.get(key, _ABSENT), volatile, depth + 1
                )
    elif isinstance(a, list) and isinstance(b, list) and depth < 100:
        for index, (x, y) in enumerate(zip_longest(a, b, fillvalue=_ABSENT)):
            yield from _changes(f"{path}[{index}]", x, y, volatile, depth + 1)
    elif isinstance(a, str) and isinstance(b, str):
        lines = list(difflib.unified_diff(a.split("\n"), b.split("\n"), lineterm="", n=1))[2:]
        yield Change(
            path, [f"{line[0]} {line[1:]}" if line[0] != "@" else line for line in lines[len(lines) == 3 :]]
        )
    elif (a != b or isinstance(a, bool) != isinstance(b, bool)) and not (a != a and b != b):
        shown = (("-", a), ("+", b))
        yield Change(
            path,
            [
                f"{sign} {json.dumps(value, ensure_ascii=False)}"
                for sign, value in shown
                if value is not _ABSENT
            ],
        )
