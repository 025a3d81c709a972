"""Requests beside the main loop: compression, titles, vision, approvals, advisors, and plugins' own."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import perf_counter_ns as now
from typing import Any

from otel_hermes.hermes import pricing, responses, state, text
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.pricing import Route
from otel_hermes.hermes.state import CALL, RUN, RunContext
from otel_hermes.model.requests import AuxiliaryRequest
from otel_hermes.recording.calls import OpenCall
from otel_hermes.recording.requests import OpenRequest

_ADVISOR, _AGGREGATOR, _MCP_SAMPLING = "moa_reference", "moa_aggregator", "mcp"
#: Hermes gives no task for a plugin's request.
_NO_TASK = "plugin"


@dataclass(slots=True)
class _InFlight:
    context: RunContext
    call: OpenCall | None
    attempt: OpenRequest[AuxiliaryRequest]
    route: Route
    routed: bool = False


_IN_FLIGHT: ContextVar[_InFlight | None] = ContextVar("otel_hermes_auxiliary", default=None)
#: By the id of the messages that its advisors are given.
_advised: dict[int, RunContext | None] = {}


def request(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    task = str(argument(args, kwargs, 0, "task") or _NO_TASK)
    context, call = _caller_of_mcp_server() if task == _MCP_SAMPLING else (RUN.get(), CALL.get())
    if context is None:
        return None
    if call and (call.span is None or call.scope is not context.run.scope):
        call = None
    route = Route(*(kwargs.get(name) for name in ("model", "provider", "base_url", "api_key")))
    if task == _AGGREGATOR and context.request:  # this is the main request, whose agent knows only a preset
        context.request.route = context.route = route
        return None
    flight = _InFlight(context, call, _begin_attempt(context, call, task), route)
    token, restore_span = _IN_FLIGHT.set(flight), state.make_current(flight.attempt.span)

    def after(response: Any, error: BaseException | None) -> None:
        restore_span()
        _IN_FLIGHT.reset(token)
        _finish_attempt(flight, response, error)

    return after


def routed(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Hermes has chosen a provider and a model. It does so again while it handles the failure of one."""
    if (flight := _IN_FLIGHT.get()) is None:
        return
    context, record = flight.context, flight.attempt.record
    # Hermes looks up an advisor's price at its endpoint. Any other lookup there would be ours alone.
    api_key = flight.route.api_key if record.for_answer else None
    if flight.routed and (error := sys.exception()):
        _finish_attempt(flight, None, error)
        flight.attempt, api_key = _begin_attempt(context, flight.call, record.task), None
    model, base_url = argument(args, kwargs, 1, "model"), str(kwargs.get("base_url") or "").rstrip("/")
    main = pricing.route_of(agent) if (agent := context.agent) else context.route
    if main and base_url == (main.base_url or "-").rstrip("/"):
        flight.route = replace(main, model=model)
    else:
        provider = _provider_name(argument(args, kwargs, 0, "provider")) or pricing.provider_at(base_url)
        flight.route = Route(model, provider, base_url if api_key else None, api_key)
    flight.routed = True


def _begin_attempt(context: RunContext, call: OpenCall | None, task: str) -> OpenRequest[AuxiliaryRequest]:
    main = context.request
    parent = call.span if call else main.attempt.span if main and task == _ADVISOR else None
    attempt = context.run.begin_auxiliary_request(parent)
    attempt.record.task, attempt.record.for_answer = task, task in (_ADVISOR, _AGGREGATOR)
    attempt.record.session_id = context.run.scope.start.session_id
    attempt.record.parent_seq = call.seq if call else None
    return attempt


def _finish_attempt(flight: _InFlight, response: Any, error: BaseException | None) -> None:
    ended, route, record = now(), flight.route, flight.attempt.record
    try:
        record.model, record.provider = text.attribute(route, "model"), text.attribute(route, "provider")
        if error:
            responses.note_failure(error, record)
            return
        responses.read(response, route, record)
        for choice in (getattr(response, "choices", None) or ())[:1]:
            record.text = text.of_content(getattr(choice.message, "content", None))
            record.finish_reason = text.attribute(choice, "finish_reason")
    finally:
        flight.context.run.end_auxiliary_request(flight.attempt, ended)


def _provider_name(label: Any) -> str | None:
    """A fallback's label is like `fallback_chain[0](openrouter)`."""
    name = str(label or "auto").rpartition("(")[2].rstrip(")")
    return None if name == "auto" else name


# ---- Code that Hermes runs without the run's context


def _caller_of_mcp_server() -> tuple[RunContext | None, OpenCall | None]:
    """A server asks for a completion on a thread that all servers share, while one of its tools runs."""
    waiting = [
        (context, call)
        for context in list(state.running.values())
        if (turn := context.turn)
        for call in turn.running_calls()
        if call.record.name.startswith("mcp_")
    ]
    if len({context for context, _ in waiting}) != 1:
        return None, None
    return waiting[0] if len(waiting) == 1 else (waiting[0][0], None)


def title(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """Before 0.22 a title is asked for after the run, on a new thread."""
    return None if RUN.get() else state.enter(state.latest_in(argument(args, kwargs, 1, "session_id")))


def mixture(completions: Any, _args: tuple[Any, ...], _kwargs: dict[str, Any]) -> After | None:
    for context in list(state.running.values()):
        chat = getattr(getattr(context.agent, "client", None), "chat", None)
        if getattr(chat, "completions", None) is completions:
            return state.enter(context)
    return None


def advisors(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After:
    """On 0.18 each advisor's thread shares nothing with the run but the list of messages."""
    key = id(argument(args, kwargs, 1, "ref_messages"))
    _advised[key] = RUN.get()
    return lambda _result, _error: _advised.__delitem__(key)


def advisor(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    return state.enter(_advised.get(id(argument(args, kwargs, 1, "ref_messages"))))
