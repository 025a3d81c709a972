"""Adds `_meta.hermes` to tool frames. Durations come from the records: there is no second stopwatch."""

from __future__ import annotations

import sys
from collections import deque
from contextvars import ContextVar
from time import perf_counter_ns as now
from types import FrameType
from typing import Any

from otel_hermes.hermes.acp import matching
from otel_hermes.hermes.acp.matching import PastCall, Timed
from otel_hermes.hermes.acp.store import Store, store_for
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import CALL, RUN
from otel_hermes.hermes.turn import RequestedCall
from otel_hermes.recording.run import Call, Run
from otel_hermes.records import Record, rfc3339

#: For each session, the latest run's frames that still await their update. That can come after the run.
_announced: dict[str, dict[str, Timed]] = {}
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


class LiveTiming:
    """One run's part in it."""

    def __init__(self, run: Run, store: Store | None, session_id: str, prompt: Any) -> None:
        self._run, self._store, self._session_id = run, store, session_id
        self._prompt = matching.digest(prompt)
        self._rows: dict[Call, Timed] = {}
        self._unannounced: deque[RequestedCall] = deque()
        _announced.pop(session_id, None)

    def expect(self, asked: RequestedCall) -> None:
        """The call has a place in the history."""
        if asked.call not in self._rows and not asked.call.settled:
            digest = matching.call_digest(asked.call.call_id, asked.name, asked.text)
            self._rows[asked.call] = Timed(digest, self._prompt)
            if asked.call.raw_arguments is None:
                self._unannounced.append(asked)

    def announce(self, frame_id: str, name: str) -> Timed:
        """Live ids are random. But Hermes announces calls in order, having settled those it blocks."""
        call, waiting = CALL.get(), self._unannounced  # from 0.20 the call is known already
        while waiting and waiting[0].call.settled:
            waiting.popleft()
        if call is None and waiting and waiting[0].name in (name, "tool_call"):
            call = waiting.popleft().call
        timing = (call and self._rows.get(call)) or Timed("", "")
        timing.started_at = rfc3339(self._run.epoch(now()))
        _announced.setdefault(self._session_id, {})[frame_id] = timing
        return timing

    def settled(self, call: Call, record: Record) -> None:
        """Stored now, because the update goes out only at the loop's next step, or never."""
        if (timing := self._rows.pop(call, None)) is None:
            return
        if timing.started_at and record["duration_ms"] is not None:
            timing.completed_at, timing.duration_ms = rfc3339(record["ended_at"]), record["duration_ms"]
        if self._store:
            self._store.add(self._session_id, self._run.run_id, call.seq, timing)

    def note_rows(self, told: dict[RequestedCall, str]) -> None:
        """The history holds a result as Hermes wrapped it, which is known only at the end of the batch."""
        if self._store and told:
            digests = {asked.call.seq: matching.digest(content) for asked, content in told.items()}
            self._store.add_results(self._session_id, self._run.run_id, digests)


def attach(run: Run, agent: Any, session_id: str | None, prompt: Any) -> LiveTiming | None:
    """`session_id` is ACP's, which unlike the agent's stays the same through compression."""
    if not session_id:
        return None
    live = LiveTiming(run, store_for(getattr(agent, "_session_db", None)), session_id, prompt)
    run.listener = live.settled
    return live


def live_start(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    context = RUN.get()
    if context is None or context.acp is None:
        return None
    timing = context.acp.announce(
        argument(args, kwargs, 0, "tool_call_id"), argument(args, kwargs, 1, "tool_name")
    )
    return lambda frame, error: None if error else _stamp(frame, timing, terminal=False)


def live_update(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    frame, session_id = argument(args, kwargs, 3, "update"), argument(args, kwargs, 1, "session_id")
    if getattr(frame, "session_update", None) != "tool_call_update" or frame.status not in (
        "completed",
        "failed",
    ):
        return
    frames = _announced.get(session_id, {})
    if timing := frames.pop(frame.tool_call_id, None):
        _stamp(frame, timing, terminal=True)
    if not frames:
        _announced.pop(session_id, None)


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
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "fork_session" and frame.f_locals.get("self") is manager):
        frame = frame.f_back
    original = frame.f_locals["session_id"] if frame else fork_id
    if original == fork_id or (store := store_for(manager._get_db())) is None:
        return None
    return lambda _result, _error: store.copy(original, fork_id)
