"""Logs what each attempt gives the model to read."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

from otel_hermes.base import guard
from otel_hermes.content import wire
from otel_hermes.hermes import text
from otel_hermes.hermes.state import RequestInFlight, RunContext
from otel_hermes.log.context_writing import NO_HISTORY, History
from otel_hermes.model.context import SentContext

#: Kept with the agent, which holds the same text, so that a conversation's next run begins from it.
_histories: weakref.WeakKeyDictionary[Any, History] = weakref.WeakKeyDictionary()


def record(context: RunContext, flight: RequestInFlight, body: Any) -> None:
    flight.sent, run, agent = body, context.run, context.agent
    if run.log is None or not isinstance(body, dict):
        return
    with guard.Guard("logging what the model was sent"):
        environment = run.scope.environment.refreshed()
        if environment.settings.log_capture != "all":
            return
        line = SentContext(
            run_id=run.run_id,
            session_id=text.attribute(agent, "session_id"),
            turn=run.turns + 1,
            started_at=flight.attempt.record.started_at,
            api_mode=text.attribute(agent, "api_mode"),
        )
        history = NO_HISTORY
        with contextlib.suppress(TypeError):  # a subclass can make agents unhashable
            history = _histories.get(agent, history)
        history = run.log.write_context(line, wire.input_of(body), history, environment)
        with contextlib.suppress(TypeError):
            _histories[agent] = history
