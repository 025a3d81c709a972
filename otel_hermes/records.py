"""What `run_conversation()` returns: real dicts whose keys also read as attributes."""

from __future__ import annotations

import contextlib
import functools
import time
import weakref
from typing import Any, Literal, NamedTuple, TypedDict

Outcome = Literal["success", "error", "blocked", "skipped", "retry"]
#: A finished call, request or run in the layout of its log line, whole and unredacted.
Record = dict[str, Any]


class Verdict(NamedTuple):
    outcome: Outcome
    error_type: str | None = None
    message: str = ""


class _Entry(dict[str, Any]):
    __slots__ = ()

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


class RunMetadata(_Entry):
    """One run's own totals, without its subagents. What is unknown is None."""

    __slots__ = ()
    model: str | None
    provider: str | None
    turns: int
    total_tokens: int | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    estimated_cost_usd: float | None
    finish_reason: str | None
    duration_seconds: float
    run_id: str
    session_id: str | None
    trace_id: str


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


def rfc3339(epoch_seconds: float) -> str:
    seconds, microseconds = divmod(round(epoch_seconds * 1e6), 1_000_000)
    return f"{_whole_seconds(seconds)}.{microseconds:06}Z"


@functools.lru_cache(maxsize=8)
def _whole_seconds(epoch_seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch_seconds))
