"""A stored run as the log's records. What the database does not hold stays None."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from otel_hermes.base.version import __version__
from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes import verdicts
from otel_hermes.hermes.stored import origins, wording
from otel_hermes.hermes.stored.conversations import CUT_OFF, Conversation, StoredRun, derived_id, settings_of
from otel_hermes.hermes.stored.messages import Call, Message
from otel_hermes.model.calls import LoggedCall, outcome_of
from otel_hermes.model.requests import ModelRequest, SentCall
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.model.usage import Spending, Usage
from otel_hermes.query.runs import LoggedRun

_UNANSWERED = "Hermes stored no answer: the run failed or was interrupted"


def rebuild(stored: StoredRun, conversation: Conversation) -> LoggedRun:
    run = LoggedRun(start := _start(stored, conversation))
    seq = 0
    for response in stored.responses:
        if _ending(response):
            continue
        request = ModelRequest(
            run_id=start.run_id,
            started_at=response.time,
            ended_at=response.time,
            model=response.session.model,
            provider=response.session.billing_provider or None,
            finish_reason=response.row.finish_reason,
            text=response.text or None,
            reasoning=response.row.reasoning,
            turn=len(run.requests) + 1,
            trace_id=start.trace_id,
            span_id=derived_id(start.run_id, "turn", len(run.requests) + 1),
            parent_span_id=start.span_id,
        )
        run.requests.append(request)
        for call in response.calls:
            request.calls.append(SentCall(seq, call.id, call.name, call.arguments))
            if call.result is not None:
                run.calls.append(_call(call, call.result, seq, request, start))
            seq += 1
    known = {call.meta["seq"] for call in run.calls if call.error_type != "unknown_tool"}
    start.tools = (
        sorted({call.name for each in run.requests for call in each.calls if call.seq in known}) or None
    )
    run.end = _end(stored, run) if stored.is_over else None
    return run


def spent_in(conversation: Conversation) -> Spending:
    """Hermes counts by session, and stores 0 for what it was not told."""
    spent = Spending()
    for each in conversation.sessions:
        given = (each.input_tokens or 0) + (each.cache_read_tokens or 0) + (each.cache_write_tokens or 0)
        counts = Usage(
            total_tokens=given + (each.output_tokens or 0) or None,
            input_tokens=given or None,
            output_tokens=each.output_tokens or None,
            cache_read_tokens=each.cache_read_tokens or None,
            cache_write_tokens=each.cache_write_tokens or None,
            reasoning_tokens=each.reasoning_tokens or None,
        )
        is_priced = each.estimated_cost_usd or each.cost_status not in (None, "unknown")
        spent.add(counts, each.estimated_cost_usd if is_priced else None, each.actual_cost_usd or None)
    return spent


def _start(stored: StoredRun, conversation: Conversation) -> RunStart:
    session, limit = stored.first.session, settings_of(stored.first.session).get("max_iterations")
    start = RunStart(
        run_id=stored.run_id,
        started_at=stored.started_at,
        prompt=stored.prompt,
        history_length=stored.first.history_length,
        model=session.model,
        provider=session.billing_provider or None,
        platform=session.source,
        profile=session.profile_name,
        session_id=session.id,
        cwd=session.cwd,
        max_iterations=limit if type(limit) is int and limit < 2**63 else None,
        versions={"otel_hermes": __version__},
        kind="subagent" if conversation.is_subagent else "user",
        trace_id=stored.trace_id,
        span_id=derived_id(stored.run_id, "run"),
        imported=True,
    )
    origins.describe(start, conversation)
    if conversation.delegation:
        parent, seq = conversation.delegation
        start.parent_run_id, start.parent_seq = parent.run_id, seq
        if seq is not None:
            start.trace_id = stored.trace_id = parent.trace_id
            start.parent_span_id = derived_id(parent.run_id, "call", seq)
    return start


def _call(call: Call, result: str, seq: int, request: ModelRequest, start: RunStart) -> LoggedCall:
    name, arguments = call.name, parse_arguments(call.arguments)
    if name == "tool_call" and arguments and isinstance(inner := arguments.get("name"), str):  # Tool Search
        wrapped = arguments.get("arguments") or {}
        wrapped = parse_arguments(wrapped) if isinstance(wrapped, str) else wrapped
        if isinstance(wrapped, dict):
            name, arguments = inner, wrapped
    verdict = wording.why_not_run(call.name, result) or verdicts.judge_row(name, result, arguments)
    return LoggedCall(
        name=name,
        args=arguments or {},
        raw_arguments=call.arguments if arguments is None else None,
        result=result,
        ended_at=call.answered_at,
        call_id=call.id,
        outcome=verdict.outcome,
        error_type=verdict.error_type,
        error=verdict.message or verdict.error_type or "",
        meta={
            "run_id": start.run_id,
            "seq": seq,
            "session_id": start.session_id,
            "turn": request.turn,
            "trace_id": start.trace_id,
            "span_id": derived_id(start.run_id, "call", seq),
            "parent_span_id": start.span_id,
            "parent_seq": None,
            "replay_of": None,
        },
    )


def _ending(response: Message) -> str | None:
    """The run's finish reason, if these words are Hermes' own and not the model's."""
    if response.row.display_kind == "failed_turn":
        return "error"
    if response.calls or (response.row.finish_reason and response.text != "(empty)"):
        return None
    return wording.ending(response.text)


def _end(stored: StoredRun, run: LoggedRun) -> RunEnd:
    last = stored.responses[-1] if stored.responses else stored.first
    totals = Totals(
        model=last.session.model,
        provider=last.session.billing_provider or None,
        turns=len(run.requests),
        run_id=run.run_id,
        session_id=stored.last_session_id,
        trace_id=run.start.trace_id,
    )
    end = RunEnd(
        run_id=run.run_id,
        ended_at=stored.ended_at,
        metadata=totals,
        outcomes=dict(Counter(map(outcome_of, run.calls))),
        trace_id=run.start.trace_id,
    )
    if not stored.responses or last.calls:
        was_interrupted = any(call.error_type == "interrupted" for call in run.calls)
        totals.finish_reason = "interrupted" if was_interrupted else "error"
        if not was_interrupted:
            end.error_type, end.error = "unanswered", _UNANSWERED
    elif ending := _ending(last):
        totals.finish_reason, end.final_response = ending, last.text
        if ending in ("error", "empty"):
            end.error_type, end.error = ending, last.text if ending == "error" else None
    else:
        totals.finish_reason = (
            "max_iterations" if stored.hit_iteration_limit else last.row.finish_reason or "stop"
        )
        before = takewhile(lambda each: each.row.finish_reason in CUT_OFF, reversed(stored.responses[:-1]))
        end.final_response = "".join(each.text for each in [*reversed(list(before)), last])
    return end
