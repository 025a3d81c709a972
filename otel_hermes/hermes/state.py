"""Which run and which call the current code belongs to. Context variables reach Hermes' tool workers."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import context as contexts

from otel_hermes.hermes.turn import Turn, TurnListener
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.recording.calls import OpenCall
from otel_hermes.recording.run import Run


@dataclass(slots=True, eq=False)
class RunContext:
    """What we know of Hermes' side of one run."""

    #: None once the run is over, when a copied context may still hold this.
    agent: Any
    run: Run
    turn: Turn | None = None
    #: The history, as last seen. Compression replaces the list.
    messages: list[Any] | None = None
    in_request: bool = False
    #: The agent's total cost when the latest response arrived, until Hermes has priced that response.
    unpriced: tuple[float, int] | None = None
    listener: TurnListener | None = None
    #: When each Codex app-server item in progress began.
    codex_items: dict[str, int] = field(default_factory=dict)


RUN: ContextVar[RunContext | None] = ContextVar("otel_hermes_run", default=None)
#: The turn whose batch started this code. A late worker must not claim a call of the next one.
BATCH: ContextVar[Turn | None] = ContextVar("otel_hermes_batch", default=None)
CALL: ContextVar[OpenCall | None] = ContextVar("otel_hermes_call", default=None)

#: By the agent's id, for code that Hermes runs on a thread without the run's context.
running: dict[int, RunContext] = {}


def context_of(agent: Any) -> RunContext | None:
    context = RUN.get()
    return context if context and context.agent is agent else running.get(id(agent))


def current_turn() -> Turn | None:
    if turn := BATCH.get():
        return turn
    context = RUN.get()
    return context.turn if context else None


def make_current(span: OpenSpan | None) -> Callable[[], None]:
    """Makes a traced span the current one. Returns how to undo that."""
    if span is None or span.context is None:
        return _nothing
    token = contexts.attach(span.context)
    return lambda: contexts.detach(token)


def _nothing() -> None:
    pass
