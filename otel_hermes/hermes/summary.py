"""The summary that Hermes asks for at the iteration limit, in releases where it bypasses the request points.

It calls the client itself and swallows the error, but hands each response to the agent's transport.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from otel_hermes.hermes import attempts, patching, sent, state
from otel_hermes.hermes.patching import After, Before
from otel_hermes.hermes.turn import CloseReason

_ERROR_MARK = "couldn't summarize. Error: "
#: The agent's methods that are given the request, by `api_mode`.
_SENDERS = {"anthropic_messages": "_anthropic_messages_create", "codex_responses": "_run_codex_stream"}
#: In any other mode, the request is the messages that this one returns.
_LAST_TO_CHANGE_MESSAGES = "_drop_thinking_only_and_merge_users"


class SummaryError(Exception):
    """Stands for an error of which Hermes gives only the words."""


def summary(agent: Any, _args: tuple[Any, ...], _kwargs: dict[str, Any]) -> After | None:
    if (context := state.context_of(agent)) is None or context.request:
        return None
    tries_left, sender = 2, _SENDERS.get(agent.api_mode)

    def note_request(body: Any) -> None:
        if (flight := context.request) and flight.sent is None:
            sent.record(context, flight, body)

    def sending(_instance: Any, args: tuple[Any, ...], _kwargs: dict[str, Any]) -> After | None:
        if not sender:
            return lambda messages, _error: note_request({"messages": messages})
        note_request(args[0])
        return None

    def received(_instance: Any, args: tuple[Any, ...], _kwargs: dict[str, Any]) -> None:
        nonlocal tries_left
        if flight := context.request:  # else it is we who are reading it
            attempts.end(context, flight, args[0], None)
            tries_left -= 1
            record = flight.attempt.record
            if tries_left and not record.error_type and not (record.text or "").strip():
                attempts.begin(context, flight.sent, CloseReason.LIMIT)

    def after(answer: Any, error: BaseException | None) -> None:
        for undo in undos:
            undo()
        if flight := context.request:
            attempts.end(context, flight, None, error or SummaryError(str(answer).rpartition(_ERROR_MARK)[2]))

    transport = agent._get_transport()
    attempts.begin(context, None, CloseReason.LIMIT)
    undos = [
        _observe(transport, "normalize_response", received),
        _observe(agent, sender or _LAST_TO_CHANGE_MESSAGES, sending),
    ]
    return after


def _observe(owner: Any, name: str, before: Before) -> Callable[[], Any]:
    """A method of this one object, if it has it. Returns how to stop."""
    if (method := getattr(owner, name, None)) is None:
        return lambda: None
    had_its_own = name in vars(owner)
    setattr(
        owner, name, lambda *args, **kwargs: patching.observe("summary", before, method, None, args, kwargs)
    )
    return lambda: setattr(owner, name, method) if had_its_own else delattr(owner, name)
