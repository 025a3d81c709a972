"""Judges a tool's result by its structure and Hermes' own wording, never by words inside its data.

Hermes has two verdicts of its own. One fails `"error": null` and a grep that found nothing; the
other passes a command that exits 1.
"""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

import msgspec

from otel_hermes.hermes.verdicts import mcp, reading
from otel_hermes.hermes.verdicts.rules import BATCH_TOOLS, EXIT_CODE, FAILED, RULES, SUCCESS
from otel_hermes.recording.calls import Verdict

#: A result whose fields are absent or have these values is a success under every rule.
ORDINARY = {"success": True, "ok": True, "exit_code": 0}
ORDINARY_STATUSES = (None, "success", "running", "exited", "ok")
#: Where tools say what went wrong, best first.
_MESSAGES = ("error", "message", "notice", "timeout_note", "note", "user_response", "plain_text")


class _Judge:
    """For one tool. Most results are passed on the rules' first fields, without building their data."""

    def __init__(self, tool: str) -> None:
        self.is_mcp = mcp.wraps_own_result(tool)
        self.rules = [rule for rule in RULES if rule.covers(tool)]
        #: The conditions on each first field. A result that meets none of them is a success.
        self.alarms: dict[str, list[Any]] = {"results": [self.all_failed]} if tool in BATCH_TOOLS else {}
        for rule in self.rules:
            if rule.verdict is not SUCCESS:
                name, condition = next(iter(rule.conditions.items()))
                self.alarms.setdefault(name, []).append(condition)
        self.reads_plain_text = "plain_text" in self.alarms
        self.decode, self.ordinary = _first_fields(tuple(self.alarms))

    def passes(self, result: str) -> bool:
        """True if it is surely a success."""
        if result[:1] != "{" and result[:64].lstrip()[:1] != "{":
            return not self.reads_plain_text
        if self.is_mcp and result.startswith(('{"result": "', '{"result": {')):
            return not mcp.may_report_failure(result)
        try:
            said = self.decode(result)
        except (ValueError, TypeError, RecursionError):
            return False
        if said in self.ordinary:
            return not self.is_mcp
        for name in self.alarms:
            if (value := getattr(said, name)) is not None:
                for condition in self.alarms[name]:
                    if condition(value):
                        return False
        return not self.is_mcp

    def verdict(self, fields: dict[str, Any]) -> Verdict:
        if not self.alarms.keys().isdisjoint(fields) and not (self.is_mcp and mcp.is_wrapper(fields)):
            for rule in self.rules:
                if rule.holds(fields):
                    return _explained(rule.verdict, fields)
        if self.is_mcp and (own := mcp.failure_in(fields)):
            return _explained(FAILED, own)
        return SUCCESS

    def all_failed(self, parts: Any) -> Verdict | None:
        """The first part's verdict if they all failed in one way, else a plain failure."""
        verdicts = []
        for part in parts if isinstance(parts, list) else ():
            if not isinstance(part, dict) or not (part.get("error") or part.get("status")):
                return None
            if (verdict := self.verdict(part)) is SUCCESS:
                return None
            verdicts.append(verdict)
        if len({verdict[:2] for verdict in verdicts}) > 1:
            return FAILED._replace(message=verdicts[0].message)
        return verdicts[0] if verdicts else None


_judge_of = lru_cache(maxsize=4096)(_Judge)


@lru_cache
def _first_fields(names: tuple[str, ...]) -> tuple[Any, Any]:
    """A decoder that skips all but these fields, and what it makes of ordinary results."""
    struct = msgspec.defstruct("FirstFields", [(name, Any, ORDINARY.get(name)) for name in names])
    return msgspec.json.Decoder(struct).decode, [struct(status=status) for status in ORDINARY_STATUSES]


def judge(tool: str, result: Any, arguments: Any = None) -> Verdict:
    own = _judge_of(tool)
    if isinstance(result, str) and own.passes(result):
        return SUCCESS
    fields = reading.fields_of(result)
    verdict = own.verdict(fields)
    if verdict is SUCCESS and tool in BATCH_TOOLS:
        return own.all_failed(fields.get("results")) or SUCCESS
    if tool == "terminal" and verdict.error_type == "exit_code" and fields["exit_code"] == 1:
        from otel_hermes.hermes.verdicts import exit_codes

        command = arguments.get("command") if isinstance(arguments, dict) else None
        if isinstance(command, str) and exit_codes.is_answer(command, str(fields.get("output") or "")):
            return SUCCESS
    return verdict


def judge_row(tool: str, content: str, arguments: Any) -> Verdict:
    """Judges what the model was told, for a call that we did not see run."""
    if content.startswith("Error executing tool '"):
        return judge("", {"error": content})
    if content.startswith("<untrusted_tool_result"):
        content = content.partition("\n\n")[2]
    return judge(tool, content, arguments)


def _explained(verdict: Verdict, fields: dict[str, Any]) -> Verdict:
    if verdict is SUCCESS:
        return verdict
    if verdict is EXIT_CODE:
        return verdict._replace(message=f"exit code {fields['exit_code']}")
    if (error := fields.get("error")) and not isinstance(error, str):
        return verdict._replace(message=json.dumps(error, default=str))
    job = fields["job"] if isinstance(fields.get("job"), dict) else {}
    said = (*map(fields.get, _MESSAGES), job.get("execution_error"), job.get("execution_skipped"))
    return verdict._replace(message=next((each for each in said if each and isinstance(each, str)), ""))
