"""Judges a tool's result by its structure, never by words inside its data.

Hermes has two verdicts of its own. One fails `"error": null` and a grep that found nothing; the
other passes a command that exits 1.
"""

from __future__ import annotations

import json
import re
from typing import Any

import msgspec

from otel_hermes.recording.calls import Verdict

SUCCESS = Verdict("success")


class _Envelope(msgspec.Struct):
    """The top-level keys that tell an outcome. The decoder skips the data without building it."""

    error: Any = None
    message: msgspec.Raw = msgspec.Raw()
    success: Any = None
    ok: Any = None
    isError: Any = None
    is_error: Any = None
    status: Any = None
    exit_code: Any = None
    exit_code_meaning: Any = None
    results: msgspec.Raw = msgspec.Raw()


_SILENT = _Envelope()
_decode = msgspec.json.Decoder(_Envelope).decode
# How Hermes words an exception that it caught, and a refusal by one of its own guards.
_CAUGHT = re.compile(r"(?:\[TOOL_ERROR\] )?(?:Tool execution failed: \w+:|Error executing [\w.-]+: )")
_GUARDED_TOOLS = ("read_file", "search_files", "write_file", "patch")
#: Tools whose `status` is their own. In any other result, "failed" may well describe a CI job.
_OWN_STATUS_TOOLS = ("terminal", "execute_code", "delegate_task")
_STATUSES = {
    "timeout": "timeout",
    "interrupted": "cancelled",
    "cancelled": "cancelled",
    "failed": "tool_error",
}


def judge(tool: str, result: Any, asked_approval: bool = False) -> Verdict:
    said = _envelope(result)
    if said is None or said == _SILENT or said.success is True:
        return SUCCESS
    status = said.status if isinstance(said.status, str) else None
    error = said.error if isinstance(said.error, str) else json.dumps(said.error) if said.error else ""
    # `process` reports the exit code of some other command, and has done its job in doing so.
    exit_code = said.exit_code if type(said.exit_code) is int and tool != "process" else 0
    if status == "pending_approval" or (status == "blocked" and (error or exit_code)):
        return Verdict("blocked", "approval", error)
    if error.startswith("Edit approval denied"):
        return Verdict("blocked", "approval", error)
    if error.startswith("BLOCKED") and (asked_approval or tool == "execute_code" or tool in _GUARDED_TOOLS):
        return Verdict(
            "blocked", "approval" if asked_approval or tool == "execute_code" else "guardrail", error
        )
    if tool in _GUARDED_TOOLS and error.startswith(("Write denied:", "Access denied:")):
        return Verdict("blocked", "guardrail", error)
    if status in _STATUSES and (error or tool in _OWN_STATUS_TOOLS):
        return Verdict("error", _STATUSES[status], error)
    if exit_code in (124, 130) and tool == "terminal" and (stopped := _stopped(result, exit_code)):
        return Verdict("error", stopped, error)
    if error:
        return Verdict("error", "exception" if _CAUGHT.match(error) else "tool_error", error)
    # Hermes explains exit code 1 where it is an answer (grep, diff), but also curl's real failures.
    if exit_code and not (exit_code == 1 and said.exit_code_meaning):
        return Verdict("error", "exit_code", f"exit code {exit_code}")
    if (
        said.success is False
        or said.ok is False
        or said.isError is True
        or said.is_error is True
        or status == "error"
    ):
        message = _loaded(said.message)
        return Verdict("error", "tool_error", message if isinstance(message, str) else "")
    if tool in ("web_extract", "delegate_task") and (failure := _all_failed(_loaded(said.results))):
        return Verdict("error", "tool_error", failure)
    return SUCCESS


def _envelope(result: Any) -> _Envelope | None:
    if not isinstance(result, dict):
        if not isinstance(result, str) or not result[:64].lstrip().startswith("{"):
            return None
        try:
            return _decode(result)
        except (ValueError, TypeError, RecursionError):
            pass
        try:  # NaN, lone surrogates, or a hint after the JSON
            result, _ = json.JSONDecoder(strict=False).raw_decode(result.lstrip())
        except (ValueError, RecursionError):
            return None
    fields = {key: result[key] for key in _Envelope.__struct_fields__ if key in result}
    for key in fields.keys() & {"message", "results"}:
        fields[key] = msgspec.Raw(json.dumps(fields[key], default=str).encode())
    return _Envelope(**fields)


def _loaded(raw: msgspec.Raw) -> Any:
    return json.loads(bytes(raw)) if raw else None


def _stopped(result: Any, exit_code: int) -> str | None:
    """A command can exit 124 or 130 by itself. When Hermes stopped it, Hermes says so as well."""
    mark, kind = (
        ("Command timed out after", "timeout") if exit_code == 124 else ("[Command interrupted]", "cancelled")
    )
    return kind if mark in str(result) else None


def _all_failed(parts: Any) -> str | None:
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        return None
    failures = [
        part.get("error") or (part.get("status") in (*_STATUSES, "error") and part["status"])
        for part in parts
    ]
    return str(failures[0]) if failures and all(failures) else None


def judge_row(tool: str, content: str) -> Verdict:
    """Judges what the model was told, for a call that we did not see run."""
    if content.startswith("Error executing tool '"):
        return Verdict("error", "exception", content)
    if content.startswith("<untrusted_tool_result"):
        content = content.partition("\n\n")[2]
    return judge(tool, content)
