"""Log lines as they are read. Unknown keys are ignored; a known key of the wrong type is damage."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct, field

from otel_hermes.log.layout import VERSION


class Line(Struct, kw_only=True):
    v: int = VERSION
    type: str | None = None
    #: The fields in which something was replaced, cut, or left out by OTEL_HERMES_LOG_CAPTURE.
    redacted: list[str] = field(default_factory=list)
    truncated: list[str] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)


class LoggedCall(Line, kw_only=True):
    """One tool call."""

    name: str
    args: Any
    result: Any = None
    started_at: float | None = None
    ended_at: float | None = None
    call_id: str | int | None = ""
    error: str | None = ""
    meta: dict[str, Any] = field(default_factory=dict)
    duration_ms: float | None = None
    outcome: str | None = None
    error_type: str | None = None
    raw_arguments: str | None = None
    approval_wait_ms: float | None = None
    duration_source: str | None = None

    @property
    def ok(self) -> bool:
        return self.outcome == "success" if self.outcome else not self.error


class RunLine(Line, kw_only=True):
    run_id: str
    trace_id: str | None = None


class RunStart(RunLine, kw_only=True):
    started_at: float
    prompt: str | None = None
    history_length: int = 0
    model: str | None = None
    provider: str | None = None
    api_mode: str | None = None
    platform: str | None = None
    profile: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    tools: list[str] | None = None
    max_iterations: float | None = None
    versions: dict[str, str | None] = field(default_factory=dict)
    pid: int | None = None
    kind: str = "user"
    replay_of: str | None = None
    parent_run_id: str | None = None
    parent_seq: int | None = None
    span_id: str | None = None
    parent_span_id: str | None = None


class SentCall(Struct):
    seq: int
    id: str = ""
    name: str = ""
    arguments: str | None = None


class ModelLine(RunLine, kw_only=True):
    started_at: float
    ended_at: float
    turn: int | None = None
    duration_ms: float | None = None
    first_chunk_ms: float | None = None
    model: str | None = None
    provider: str | None = None
    response_model: str | None = None
    response_id: str | None = None
    usage: dict[str, int] = field(default_factory=dict)
    finish_reason: str | None = None
    error_type: str | None = None
    error: str | None = None
    text: str | None = None
    calls: list[SentCall] = field(default_factory=list)
    span_id: str | None = None
    parent_span_id: str | None = None


class Totals(Struct):
    model: str | None = None
    provider: str | None = None
    turns: int | None = None
    total_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    estimated_cost_usd: float | None = None
    finish_reason: str | None = None
    duration_seconds: float | None = None
    run_id: str | None = None
    session_id: str | None = None
    trace_id: str | None = None


class RunEnd(RunLine, kw_only=True):
    ended_at: float
    duration_ms: float | None = None
    metadata: Totals = field(default_factory=Totals)
    outcomes: dict[str, int] = field(default_factory=dict)
    error_type: str | None = None
    error: str | None = None
    final_response: str | None = None


RUN_LINES: dict[str, type[RunLine]] = {"run_start": RunStart, "model": ModelLine, "run_end": RunEnd}


def whole_number(value: Any) -> int | None:
    try:
        return msgspec.convert(value, int, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError):
        return None


def outcome_of(call: LoggedCall) -> str:
    return call.outcome or ("error" if call.error else "success")


def full_outcome(call: LoggedCall) -> str:
    return f"{outcome_of(call)} ({call.error_type})" if call.error_type else outcome_of(call)


def time_of(call: LoggedCall) -> float:
    return call.started_at or call.ended_at or 0.0
