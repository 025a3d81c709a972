"""An MCP tool's own result, which Hermes wraps as `result` and `structuredContent`."""

from __future__ import annotations

from functools import cache
from typing import Any

from otel_hermes.hermes.verdicts import reading


def wraps_own_result(tool: str) -> bool:
    """A resource is wrapped in the same way, but is a file's contents."""
    return tool.startswith("mcp_") and not tool.endswith("_read_resource")


def is_wrapper(fields: dict[str, Any]) -> bool:
    """As against Hermes' own report of a call that failed."""
    return next(iter(fields), None) == "result" and isinstance(fields["result"], str | dict)


def may_report_failure(wrapper: str) -> bool:
    """Looks without decoding, which for JSON within JSON takes several times as long."""
    if wrapper[:12] == '{"result": "' and wrapper[12:13] not in "{ \\" and wrapper[-2:] == '"}':
        return False  # plain text, and no object after it
    if len(wrapper) < 500 and "false" not in wrapper and "error" not in wrapper:
        return False
    return bool(_failure_at_any_depth().Match(wrapper.encode(errors="replace")))


@cache
def _failure_at_any_depth() -> Any:
    import re2

    colon = r'\\?"(?:\s|\\[nrt])*:(?:\s|\\[nrt])*'
    patterns = re2.Set.SearchSet()
    patterns.Add(rf'"(?:(?:ok|success){colon}false|status{colon}\\?"error)')
    patterns.Compile()
    return patterns


def failure_in(wrapper: dict[str, Any]) -> dict[str, Any] | None:
    """The tool's own result, if that reports a failure."""
    for own in (wrapper.get("structuredContent"), wrapper.get("result")):
        if isinstance(own, str) and reading.is_json_object(own):
            own, rest = reading.leading_object(own)
            if reading.is_json_object(rest):  # a list, with a block of text for each row
                continue
        if isinstance(own, dict) and (
            own.get("status") == "error" or own.get("success") is False or own.get("ok") is False
        ):
            return own
    return None
