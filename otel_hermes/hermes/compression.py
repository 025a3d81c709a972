"""Hermes replaces the older part of a history with a summary."""

from __future__ import annotations

from collections import deque
from time import perf_counter_ns as now
from typing import Any, NamedTuple

from otel_hermes.content import wire
from otel_hermes.hermes import requests, state, text
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.turn import CloseReason
from otel_hermes.model.compressions import Compression
from otel_hermes.recording.run import Run

_MOST_WAITING = 256


class _Done(NamedTuple):
    started: int
    ended: int
    before: tuple[int, int]
    after: tuple[int, int]
    session_id: str | None


#: Those of sessions that have had no run in this process, as after a gateway's restart.
_waiting: deque[_Done] = deque(maxlen=_MOST_WAITING)


def compression(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After:
    messages = argument(args, kwargs, 0, "messages")
    if running := state.context_of(agent):
        running.messages = messages
        requests.close_turn(running, CloseReason.NEXT_REQUEST)
    # With no run, the user or the gateway asked for it, and it counts with the session's latest.
    context = running or state.latest_in(text.attribute(agent, "session_id"))
    before, started = _sizes(messages), now()
    leave = state.enter(context)

    def after(result: Any, error: BaseException | None) -> None:
        if leave:
            leave(result, error)
        if not isinstance(result, tuple) or not isinstance(result[0], list):
            return
        if running:
            running.messages = result[0]
        if (sizes := _sizes(result[0])) != before:  # or else Hermes gave up, or had nothing to do
            done = _Done(started, now(), before, sizes, text.attribute(agent, "session_id"))
            if context:
                _log(context.run, done)
            else:
                _waiting.append(done)

    return after


def log_waiting(run: Run) -> None:
    """Those of its session, when it begins."""
    for done in tuple(_waiting):
        if done.session_id == run.scope.start.session_id:
            _waiting.remove(done)
            _log(run, done)


def _log(run: Run, done: _Done) -> None:
    if run.log:
        line = Compression(run_id=run.run_id, started_at=0.0, ended_at=0.0)
        line.started_at, line.ended_at, line.duration_ms = run.scope.clock.interval(done.started, done.ended)
        line.messages_before, line.characters_before = done.before
        line.messages_after, line.characters_after = done.after
        line.session_id, line.trace_id = done.session_id, run.scope.start.trace_id
        run.log.write(line, run.scope.environment)


def _sizes(messages: Any) -> tuple[int, int]:
    rows = [row for row in messages or () if isinstance(row, dict) and row.get("role") != "system"]
    said = sum(len(text.of_content(row.get("content"))) for row in rows)
    return len(rows), said + sum(len(str(call[2])) for row in rows for call in wire.calls_in(row))
