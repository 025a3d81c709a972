"""What `run_conversation()` returns: real dicts whose keys also read as attributes."""

from __future__ import annotations

import contextlib
import weakref
from typing import TYPE_CHECKING, Any, Literal, TypedDict

Outcome = Literal["success", "error", "blocked", "skipped", "retry"]


class _Entry(dict[str, Any]):
    __slots__ = ()

    if not TYPE_CHECKING:  # seeing this, a type checker would allow any attribute

        def __getattr__(self, name: str) -> Any:
            try:
                return self[name]
            except KeyError:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}") from None


class ToolCallResult(_Entry):
    """One call that the model asked for, whether or not it ran."""

    __slots__ = ()
    call_id: str
    tool_name: str
    arguments: dict[str, Any]
    raw_arguments: str | None
    outcome: Outcome
    error_type: str | None
    response: str | None
    duration_ms: float | None
    approval_wait_ms: float | None
    started_at: str | None
    completed_at: str | None
    seq: int
    turn_index: int
    span_id: str


class _Spending(_Entry):
    __slots__ = ()
    total_tokens: int | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    estimated_cost_usd: float | None
    billed_cost_usd: float | None


class AuxiliaryUsage(_Spending):
    """What one auxiliary request used, such as a compression or a title. What is unknown is None."""

    __slots__ = ()
    task: str
    model: str | None
    error_type: str | None


class RunMetadata(_Spending):
    """One run's own totals, without its subagents and its auxiliary requests. What is unknown is None."""

    __slots__ = ()
    model: str | None
    provider: str | None
    turns: int
    finish_reason: str | None
    duration_seconds: float
    run_id: str
    session_id: str | None
    trace_id: str
    auxiliary: list[AuxiliaryUsage]


class ContentSegment(_Entry):
    """One step of a run's trail."""

    __slots__ = ()
    turn_index: int
    role: Literal["user", "assistant", "tool"]
    content: str
    tool_calls: list[dict[str, Any]] | None
    is_final: bool


class RunKeys(TypedDict):
    tool_call_log: list[ToolCallResult]
    metadata: RunMetadata
    content_segments: list[ContentSegment]


_latest: weakref.WeakKeyDictionary[Any, RunKeys] = weakref.WeakKeyDictionary()


def last_run(agent: Any) -> RunKeys | None:
    """The three keys of the agent's latest finished run, also if it raised. None before its first."""
    keys = _latest.get(agent)
    return keys.copy() if keys else None


def remember(agent: Any, keys: RunKeys) -> None:
    with contextlib.suppress(TypeError):  # a subclass can make agents unhashable
        _latest[agent] = keys
