"""The summary that Hermes asks for at the iteration limit, in releases where it bypasses the request points.

It calls the client itself and swallows the error, but hands each response to the agent's transport.
"""

from __future__ import annotations

from typing import Any

from otel_hermes.hermes import attempts, patching, state
from otel_hermes.hermes.patching import After
from otel_hermes.hermes.turn import CloseReason

_ERROR_MARK = "couldn't summarize. Error: "


class SummaryError(Exception):
    """Stands for an error of which Hermes gives only the words."""


def summary(agent: Any, _args: tuple[Any, ...], _kwargs: dict[str, Any]) -> After | None:
    if (context := state.context_of(agent)) is None or context.request:
        return None
    transport, tries_left = agent._get_transport(), 2
    normalize = transport.normalize_response

    def received(_instance: Any, args: tuple[Any, ...], _kwargs: dict[str, Any]) -> None:
        nonlocal tries_left
        if flight := context.request:  # else it is we who are reading it
            attempts.end(context, flight, args[0], None)
            tries_left -= 1
            record = flight.attempt.record
            if tries_left and not record.error_type and not (record.text or "").strip():
                attempts.begin(context, CloseReason.LIMIT)

    def after(answer: Any, error: BaseException | None) -> None:
        del transport.normalize_response
        if flight := context.request:
            attempts.end(context, flight, None, error or SummaryError(str(answer).rpartition(_ERROR_MARK)[2]))

    attempts.begin(context, CloseReason.LIMIT)
    transport.normalize_response = lambda *args, **kwargs: patching.observe(
        "summary", received, normalize, None, args, kwargs
    )
    return after
