"""Requests of the main loop, one record for each attempt.

Hermes' stream readers repeat a request by themselves, on a worker thread. They tell us that an attempt
failed, but not whether another follows. That shows when they build the next client, or fail again, or
return a response after all.
"""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.base import guard
from otel_hermes.content import wire
from otel_hermes.hermes import pricing, requests, responses, sent, state, text
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RUN, RequestInFlight, RunContext
from otel_hermes.hermes.turn import CloseReason
from otel_hermes.model.requests import ModelRequest

#: How the warning begins that Hermes adds to the text of a stream that broke off inside a call.
_STALL_WARNING = "\n\n⚠ Stream stalled mid tool-call"


def request(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    context = state.context_of(agent)
    if context is None or context.request:  # the streaming method can call the plain one
        return None
    flight = begin(context, argument(args, kwargs, 0, "api_kwargs"))
    if on_first_delta := kwargs.get("on_first_delta"):

        def first_delta(*args: Any, **kwargs: Any) -> Any:
            flight.attempt.note_chunk()
            return on_first_delta(*args, **kwargs)

        kwargs["on_first_delta"] = first_delta
    restore_span = state.make_current(flight.attempt.span)

    def after(response: Any, error: BaseException | None) -> None:
        restore_span()
        end(context, flight, response, error)

    return after


def begin(context: RunContext, body: Any, reason: CloseReason = CloseReason.NEXT_REQUEST) -> RequestInFlight:
    requests.close_turn(context, reason)
    context.route = route = pricing.route_of(context.agent)
    context.request = flight = RequestInFlight(context.run.begin_request(route.model, now()), route)
    sent.record(context, flight, body)
    return flight


def end(context: RunContext, flight: RequestInFlight, response: Any, error: BaseException | None) -> None:
    ended = now()
    with flight.lock:
        context.request = None
        if flight.failure and _was_tried_again(flight.failure, response, error):
            _next_attempt(context, flight, flight.failed_at)
        elif flight.failure:
            error, ended = flight.failure, flight.failed_at
        _finish_attempt(context, flight, response, error, ended)


def _was_tried_again(failure: BaseException, response: Any, error: BaseException | None) -> bool:
    if error is None:
        return not responses.is_stand_in(response)
    return error is not failure and not isinstance(error, InterruptedError | KeyboardInterrupt)


# ---- What the stream readers tell


def client_built(agent: Any, _args: tuple[Any, ...], _kwargs: dict[str, Any]) -> None:
    if (context := state.context_of(agent)) and (flight := context.request) and flight.failure:
        with flight.lock:
            if context.request is flight and flight.failure:
                _next_attempt(context, flight, now())


def call_started(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if (context := state.context_of(agent)) and (flight := context.request):
        flight.started_calls.append(str(argument(args, kwargs, 0, "tool_name")))


def stream_failed(owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """From 0.22 `owner` is the stream reader. Before, it is the agent, which tries again at once."""
    agent = getattr(owner, "agent", owner)
    if context := state.context_of(agent):
        _note_failure(context, argument(args, kwargs, 0, "error"))
        if agent is owner:
            client_built(agent, (), {})


def responses_stream(agent: Any, _args: tuple[Any, ...], _kwargs: dict[str, Any]) -> After | None:
    return state.enter(state.context_of(agent))


def responses_events(_instance: Any, _args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """One attempt's events, in the Responses format."""
    if (context := RUN.get()) is None or (flight := context.request) is None:
        return None
    with flight.lock:
        if context.request is flight and flight.failure:
            _next_attempt(context, flight, flight.failed_at)
    on_event = kwargs.get("on_event")

    def note_event(event: Any) -> Any:
        if getattr(event, "type", None) == "response.output_item.added":
            item = getattr(event, "item", None)
            if getattr(item, "type", None) == "function_call" and (name := text.attribute(item, "name")):
                flight.started_calls.append(name)
        return on_event(event) if on_event else None

    kwargs["on_event"] = note_event

    def after(_response: Any, error: BaseException | None) -> None:
        if error and context.request is flight:
            _note_failure(context, error)

    return after


def _note_failure(context: RunContext, error: BaseException) -> None:
    """At an interrupt Hermes closes the connection itself, which is no fault of the provider's."""
    if (flight := context.request) and not getattr(context.agent, "_interrupt_requested", False):
        with flight.lock:
            if context.request is flight:
                if flight.failure:
                    _next_attempt(context, flight, flight.failed_at)
                flight.failure, flight.failed_at = error, now()


# ---- Under the request's lock


def _next_attempt(context: RunContext, flight: RequestInFlight, started: int) -> None:
    failure, flight.failure = flight.failure, None
    try:
        _finish_attempt(context, flight, None, failure, flight.failed_at)
        requests.close_turn(context, CloseReason.NEXT_REQUEST)
    finally:
        flight.attempt = context.run.begin_request(flight.route.model, started)
        flight.started_calls = []
    sent.record(context, flight, flight.sent)


def _finish_attempt(
    context: RunContext, flight: RequestInFlight, response: Any, error: BaseException | None, ended: int
) -> None:
    record = flight.attempt.record
    record.model, record.provider = flight.route.model, flight.route.provider
    try:
        if response is not None or error is None:
            responses.read(response, flight.route, record)
            _read_message(context, response, record)
        if error:
            responses.note_failure(error, record)
        if record.error_type and record.error_type != "invalid_response" and not record.calls:
            _ask_cut_calls(context, flight.started_calls, record)
    finally:
        context.got_nothing = not record.calls and bool(record.error_type or not (record.text or "").strip())
        context.run.end_request(flight.attempt, ended)


def _read_message(context: RunContext, response: Any, record: ModelRequest) -> None:
    """Hermes' own transport reads the response, so every `api_mode` looks the same."""
    agent = context.agent
    normalize = agent._get_transport().normalize_response
    options = {"strip_tool_prefix": True} if getattr(agent, "_is_anthropic_oauth", False) else {}
    if responses.is_stand_in(response) or responses.is_unfinished(response):
        record.error_type, record.error = "broken_stream", "the stream ended before the response did"
    try:
        message = normalize(response, **options)
    except Exception as error:  # the provider's fault: Hermes is about to find the same, and ask again
        if not record.error_type:
            record.error_type, record.error = "invalid_response", guard.describe(error)
        return
    record.text = text.of_content(message.content)
    if record.error_type:
        record.text = record.text.partition(_STALL_WARNING)[0]
    else:
        record.finish_reason = text.attribute(message, "finish_reason")
    turn = requests.begin_turn(context, record.text, record.finish_reason)
    record.turn, record.calls = context.run.turns, turn.as_sent
    for call in message.tool_calls or ():
        turn.ask(call.id, call.function.name, call.function.arguments)
    record.reasoning = _reasoning(message)


def _reasoning(message: Any) -> str | None:
    """Providers have three places for it, and some fill two. What is in `<think>` tags stays in the text."""
    for name in ("reasoning", "reasoning_content", "reasoning_details"):
        if found := wire.text_of(getattr(message, name, None)):
            return found
    return None


def _ask_cut_calls(context: RunContext, names: list[str], record: ModelRequest) -> None:
    """Calls that the model had begun when its stream broke off. Hermes keeps only their names."""
    if names:
        turn = context.turn or requests.begin_turn(context, "", None)
        record.turn, record.calls = context.run.turns, turn.as_sent
        context.cut_calls += [turn.ask("", name, None, cut_off=True).call for name in names]
