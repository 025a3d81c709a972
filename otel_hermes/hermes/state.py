"""Which run and which call the current code belongs to. Context variables reach Hermes' tool workers."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import context as contexts

from otel_hermes.base import enclosing
from otel_hermes.hermes.patching import After
from otel_hermes.hermes.pricing import Route
from otel_hermes.hermes.turn import Turn, TurnListener
from otel_hermes.model.requests import ModelRequest
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.recording.calls import OpenCall
from otel_hermes.recording.requests import OpenRequest
from otel_hermes.recording.run import Run


@dataclass(slots=True, eq=False)
class RequestInFlight:
    """A request of the main loop, and its latest attempt."""

    attempt: OpenRequest[ModelRequest]
    route: Route
    #: The request itself, once it is known.
    sent: Any = None
    #: What that attempt failed with, if it has, and when.
    failure: BaseException | None = None
    failed_at: int = 0
    #: The tools whose calls its stream has begun.
    started_calls: list[str] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(slots=True, eq=False, weakref_slot=True)
class RunContext:
    """What we know of Hermes' side of one run."""

    #: None once the run is over, when a copied context may still hold this.
    agent: Any
    run: Run
    turn: Turn | None = None
    #: The history, as last seen. Compression replaces the list.
    messages: list[Any] | None = None
    request: RequestInFlight | None = None
    #: That of the latest request.
    route: Route | None = None
    #: Whether that request failed, or brought neither text nor calls.
    got_nothing: bool = False
    #: Calls that a broken stream cut, until it shows whether Hermes asks again.
    cut_calls: list[OpenCall] = field(default_factory=list)
    listener: TurnListener | None = None
    #: When each Codex app-server item in progress began.
    codex_items: dict[str, int] = field(default_factory=dict)
    #: What Codex last gave as its thread's tokens so far.
    codex_total: Any = None


RUN: ContextVar[RunContext | None] = ContextVar("otel_hermes_run", default=None)
#: The turn whose batch started this code. A late worker must not claim a call of the next one.
BATCH: ContextVar[Turn | None] = ContextVar("otel_hermes_batch", default=None)
CALL: ContextVar[OpenCall | None] = enclosing.CALL

#: By the agent's id, for code that Hermes runs on a thread without the run's context.
running: dict[int, RunContext] = {}
#: Each session's latest run, for as long as its agent lives.
_latest_by_session: weakref.WeakValueDictionary[str, RunContext] = weakref.WeakValueDictionary()
_latest_by_agent: weakref.WeakKeyDictionary[Any, RunContext] = weakref.WeakKeyDictionary()


def context_of(agent: Any) -> RunContext | None:
    context = RUN.get()
    return context if context and context.agent is agent else running.get(id(agent))


def remember_as_latest(context: RunContext, agent: Any, session_id: str) -> None:
    with contextlib.suppress(TypeError):  # a subclass can make agents unhashable
        _latest_by_session[session_id] = _latest_by_agent[agent] = context


def latest_in(session_id: Any) -> RunContext | None:
    """The run that work for this session belongs to, if it is done between runs."""
    return _latest_by_session.get(session_id)


def enter(context: RunContext | None) -> After | None:
    """Makes a run the current one, until the function that is being observed returns."""
    if context is None:
        return None
    token = RUN.set(context)
    return lambda _result, _error: RUN.reset(token)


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
