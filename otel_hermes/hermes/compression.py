"""Hermes replaces the older part of a history with a summary."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.content import wire
from otel_hermes.hermes import requests, state, text
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RUN
from otel_hermes.hermes.turn import CloseReason
from otel_hermes.model.compressions import Compression


def compression(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    messages = argument(args, kwargs, 0, "messages")
    if running := state.context_of(agent):
        running.messages = messages
        requests.close_turn(running, CloseReason.NEXT_REQUEST)
    # With no run, the user asked for it, and it counts with the session's latest.
    if (context := running or state.latest_in(text.attribute(agent, "session_id"))) is None:
        return None
    run, before, started = context.run, _sizes(messages), now()
    token = RUN.set(context)

    def after(result: Any, _error: BaseException | None) -> None:
        RUN.reset(token)
        if not isinstance(result, tuple) or not isinstance(result[0], list):
            return
        if running:
            running.messages = result[0]
        if run.log and (sizes := _sizes(result[0])) != before:  # or else Hermes gave up, or had nothing to do
            line = Compression(run_id=run.run_id, started_at=0.0, ended_at=0.0)
            line.started_at, line.ended_at, line.duration_ms = run.scope.clock.interval(started, now())
            line.messages_before, line.characters_before = before
            line.messages_after, line.characters_after = sizes
            line.session_id, line.trace_id = text.attribute(agent, "session_id"), run.scope.start.trace_id
            run.log.write(line, run.scope.environment)

    return after


def _sizes(messages: Any) -> tuple[int, int]:
    rows = [row for row in messages or () if isinstance(row, dict) and row.get("role") != "system"]
    said = sum(len(text.of_content(row.get("content"))) for row in rows)
    return len(rows), said + sum(len(str(call[2])) for row in rows for call in wire.calls_in(row))
