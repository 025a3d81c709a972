"""The turns of a run: where one ends, and which one a response's calls belong to."""

from __future__ import annotations

from typing import Any

from otel_hermes.hermes import state
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RunContext
from otel_hermes.hermes.turn import CloseReason, Turn
from otel_hermes.recording.calls import Verdict

_CUT_CALL_VERDICTS = {
    CloseReason.NEXT_REQUEST: Verdict("retry", "truncated"),
    CloseReason.INTERRUPT: Verdict("skipped", "interrupted"),
}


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
    turn = context.turn
    if turn is None or turn.batch_begun:
        close_turn(context, CloseReason.NEXT_REQUEST)
        turn = begin_turn(context, "", None)
    turn.keep(tool_calls)
    return turn


def begin_turn(context: RunContext, said: str, finish_reason: str | None) -> Turn:
    context.run.turns += 1
    context.run.add_message(said)
    context.turn = turn = Turn(context.run, context.agent, context.listener, finish_reason)
    return turn


def close_turn(context: RunContext, reason: CloseReason) -> None:
    turn, context.turn = context.turn, None
    while context.cut_calls:
        context.cut_calls.pop(0).settle(_CUT_CALL_VERDICTS.get(reason, Verdict("skipped", "truncated")), None)
    if turn is not None:
        turn.close(reason, context.messages, getattr(context.agent, "_session_messages", None))
