"""Adds `_meta.hermes` to tool frames."""

from __future__ import annotations

import inspect
from collections import deque
from contextvars import ContextVar
from typing import Any

from otel_hermes.hermes.acp import live, matching
from otel_hermes.hermes.acp.matching import PastCall, Timed
from otel_hermes.hermes.acp.store import store_for
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import CALL, RUN

#: The calls whose start and update are yet to be replayed.
_PAST: ContextVar[tuple[deque[PastCall], deque[PastCall]] | None] = ContextVar(
    "otel_hermes_past", default=None
)


def _stamp(frame: Any, timing: Timed, terminal: bool) -> None:
    fields: dict[str, Any] = {"startedAt": timing.started_at}
    if terminal:
        fields |= {
            "completedAt": timing.completed_at,
            "durationMs": timing.duration_ms,
            "durationSource": "monotonic",
        }
    if None not in fields.values():
        meta = frame.field_meta or {}
        frame.field_meta = {**meta, "hermes": {**(meta.get("hermes") or {}), **fields}}


# ---- Live


def live_start(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    context = RUN.get()
    if context is None or not isinstance(context.listener, live.LiveTiming):
        return None
    timing = context.listener.announce(
        argument(args, kwargs, 0, "tool_call_id"), argument(args, kwargs, 1, "tool_name"), CALL.get()
    )
    return lambda frame, error: None if error else _stamp(frame, timing, terminal=False)


def live_update(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    frame, session_id = argument(args, kwargs, 3, "update"), argument(args, kwargs, 1, "session_id")
    if getattr(frame, "session_update", None) != "tool_call_update":
        return
    if frame.status in ("completed", "failed") and (
        timing := live.take_announced(session_id, frame.tool_call_id)
    ):
        _stamp(frame, timing, terminal=True)


# ---- Replay


def history(server: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    session, store = argument(args, kwargs, 0, "state"), store_for(server.session_manager._get_db())
    if store is None or not (stored := store.rows(session.session_id)):
        return None
    starts, ends = matching.read_history(session.history)
    matching.match(starts, stored)
    token = _PAST.set((deque(starts), deque(ends)))
    return lambda _result, _error: _PAST.reset(token)


def past_start(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    return _past(argument(args, kwargs, 0, "tool_call_id"), terminal=False)


def past_update(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    return _past(argument(args, kwargs, 0, "tool_call_id"), terminal=True)


def _past(call_id: str, terminal: bool) -> After | None:
    past = _PAST.get()
    if past is None or not (calls := past[terminal]) or calls[0].call_id != call_id:
        return None
    timing = calls.popleft().timing
    return lambda frame, error: _stamp(frame, timing, terminal) if timing and not error else None


def persist(manager: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """Copies timing to a fork once its session row exists.

    `fork_session` itself cannot be patched: when a fork is a process's first request, plugins load inside it.
    """
    fork_id = argument(args, kwargs, 0, "state").session_id
    frame = inspect.currentframe()
    while frame and not (frame.f_code.co_name == "fork_session" and frame.f_locals.get("self") is manager):
        frame = frame.f_back
    original = frame.f_locals["session_id"] if frame else fork_id
    if original == fork_id or (store := store_for(manager._get_db())) is None:
        return None
    return lambda _result, _error: store.copy(original, fork_id)
