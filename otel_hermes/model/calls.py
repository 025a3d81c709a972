"""A tool call."""

from typing import Annotated, Any, ClassVar

from msgspec import field

from otel_hermes.model.fields import (
    ARGUMENTS,
    ERROR,
    ID_BYTES,
    NAME,
    NAME_BYTES,
    OURS,
    Attribute,
    SpanType,
)
from otel_hermes.model.lines import Line

#: Calls made from inside a tool are numbered from here, so that the model's own calls have no gaps.
FIRST_NESTED_SEQ = 1_000_000


class LoggedCall(Line, kw_only=True):
    """One tool call."""

    span_type: ClassVar = SpanType("execute_tool", "gen_ai.tool.name")

    name: Annotated[str, NAME, Attribute("gen_ai.tool.name", max_bytes=NAME_BYTES)]
    args: Annotated[Any, ARGUMENTS, Attribute("gen_ai.tool.call.arguments", as_json=True)]
    result: Annotated[Any, Attribute("gen_ai.tool.call.result")] = None
    started_at: float | None = None
    ended_at: float | None = None
    call_id: Annotated[
        str | int | None, NAME, Attribute("gen_ai.tool.call.id", lambda call: call.call_id or None, ID_BYTES)
    ] = ""
    error: Annotated[str | None, ERROR] = ""
    #: A dict, because `ToolCallLogger` lets its caller put anything here. It cleans that itself.
    meta: Annotated[
        dict[str, Any],
        OURS,
        Attribute("hermes.run.id", lambda call: call.meta.get("run_id")),
        Attribute("hermes.tool.seq", lambda call: call.meta.get("seq")),
        Attribute("hermes.turn", lambda call: call.meta.get("turn")),
    ] = field(default_factory=dict)
    duration_ms: Annotated[float | None, Attribute("hermes.tool.duration_ms")] = None
    outcome: Annotated[str | None, OURS, Attribute("hermes.tool.outcome")] = None
    error_type: Annotated[
        str | None,
        OURS,
        Attribute("hermes.tool.error_type"),
        Attribute("error.type", lambda call: (call.outcome == "error" and call.error_type) or None),
    ] = None
    raw_arguments: Annotated[str | None, ARGUMENTS, Attribute("hermes.tool.raw_arguments")] = None
    approval_wait_ms: Annotated[float | None, Attribute("hermes.tool.approval_wait_ms")] = None
    duration_source: Annotated[str | None, OURS, Attribute("hermes.tool.duration_source")] = None

    @property
    def ok(self) -> bool:
        return self.outcome == "success" if self.outcome else not self.error


def outcome_of(call: LoggedCall) -> str:
    return call.outcome or ("error" if call.error else "success")


def full_outcome(call: LoggedCall) -> str:
    return f"{outcome_of(call)} ({call.error_type})" if call.error_type else outcome_of(call)


def time_of(call: LoggedCall) -> float:
    return call.started_at or call.ended_at or 0.0
