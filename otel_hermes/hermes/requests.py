"""Requests to the model, and what their responses ask for."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import state, text, usage
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RunContext
from otel_hermes.hermes.turn import CloseReason, Turn
from otel_hermes.model.requests import ModelRequest


def request(agent: Any, _args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    context = state.context_of(agent)
    if context is None or context.in_request:  # the streaming method can call the plain one
        return None
    close_turn(context, CloseReason.NEXT_REQUEST)
    sent = context.run.begin_request(text.attribute(agent, "model") or "", text.attribute(agent, "provider"))
    if on_first_delta := kwargs.get("on_first_delta"):

        def first_delta(*args: Any, **kwargs: Any) -> Any:
            sent.note_chunk()
            return on_first_delta(*args, **kwargs)

        kwargs["on_first_delta"] = first_delta
    restore_span = state.make_current(sent.span)
    context.in_request = True

    def after(response: Any, error: BaseException | None) -> None:
        ended = now()
        context.in_request = False
        restore_span()
        try:
            if error:
                sent.record.error_type, sent.record.error = type(error).__name__, guard.describe(error)
            else:
                _read(context, agent, response, sent.record)
        finally:
            context.run.end_request(sent, ended)

    return after


def kept_response(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """Hermes builds a history row for a response once it has repaired and thinned out its calls."""
    calls = getattr(argument(args, kwargs, 0, "assistant_message"), "tool_calls", None)
    if not calls or (context := state.context_of(agent)) is None:
        return None
    turn = turn_for(context, calls)

    def after(row: Any, _error: BaseException | None) -> None:
        turn.row = row

    return after


def turn_for(context: RunContext, tool_calls: list[Any]) -> Turn:
    """The turn that these calls belong to. Middleware and scripted openings make turns that we never saw."""
    count_cost(context)
    if context.turn is None or context.turn.batch_begun:
        close_turn(context, CloseReason.NEXT_REQUEST)
        context.turn = _next_turn(context, "", None)
    context.turn.keep(tool_calls)
    return context.turn


def _next_turn(context: RunContext, said: str, finish_reason: str | None) -> Turn:
    context.run.turns += 1
    context.run.add_message(said)
    return Turn(context.run, context.agent, context.listener, finish_reason)


def close_turn(context: RunContext, reason: CloseReason) -> None:
    count_cost(context)
    turn, context.turn = context.turn, None
    if turn is not None:
        turn.close(reason, context.messages, getattr(context.agent, "_session_messages", None))


def count_cost(context: RunContext) -> None:
    """Hermes keeps one total for the agent, into which it also adds subagents.

    So only the rise between a response and the next thing that the loop does is this run's.
    """
    if context.unpriced is None:
        return
    (cost_before, priced_before), context.unpriced = context.unpriced, None
    cost, priced = _totals(context.agent)
    status = getattr(context.agent, "session_cost_status", "unknown")
    if cost > cost_before or (priced > priced_before and status != "unknown"):
        totals = context.run.end.metadata
        totals.estimated_cost_usd = round((totals.estimated_cost_usd or 0.0) + cost - cost_before, 10)


def _totals(agent: Any) -> tuple[float, int]:
    return float(getattr(agent, "session_estimated_cost_usd", 0) or 0), getattr(agent, "session_api_calls", 0)


def _read(context: RunContext, agent: Any, response: Any, record: ModelRequest) -> None:
    """Hermes' own transport reads the response, so every `api_mode` looks the same."""
    record.response_model = text.attribute(response, "model")
    record.response_id = text.attribute(response, "id")
    if counts := usage.read(getattr(response, "usage", None)):
        record.usage, context.unpriced = counts, _totals(agent)
    normalize = agent._get_transport().normalize_response
    options = {"strip_tool_prefix": True} if getattr(agent, "_is_anthropic_oauth", False) else {}
    try:
        message = normalize(response, **options)
    except Exception as error:  # the provider's fault: Hermes is about to find the same, and ask again
        record.error_type, record.error = "invalid_response", guard.describe(error)
        return
    record.text = text.of_content(message.content)
    record.finish_reason = text.attribute(message, "finish_reason")
    context.turn = turn = _next_turn(context, record.text, record.finish_reason)
    record.turn, record.calls = context.run.turns, turn.as_sent
    for call in message.tool_calls or ():
        turn.ask(call.id, call.function.name, call.function.arguments)
    for name in vars(response).get("_dropped_tool_names") or () if hasattr(response, "__dict__") else ():
        turn.ask("", name, None, cut_off=True)  # the stream broke off in the middle of the call
