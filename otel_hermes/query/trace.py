"""A logged run as the records that its spans are made from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from otel_hermes.model.calls import LoggedCall, outcome_of
from otel_hermes.model.kinds import Operation
from otel_hermes.model.runs import FinishedRun, RunEnd, Totals
from otel_hermes.query.runs import LoggedRun


def operations(root: LoggedRun) -> Iterator[Operation]:
    """Those of its subagents too. What never ended is given an end, as the error `unfinished`."""
    for run in root.with_subagents():
        yield FinishedRun(run.start, run.end or _unfinished_end(run))
        yield from run.requests
        yield from run.auxiliary
        yield from run.calls
        yield from _unfinished_calls(run)


def _unfinished_end(run: LoggedRun) -> RunEnd:
    last_seen = run.last_seen()
    return RunEnd(
        run_id=run.run_id,
        ended_at=last_seen,
        duration_ms=(last_seen - run.start.started_at) * 1000,
        metadata=Totals(model=run.start.model, provider=run.start.provider, finish_reason="unfinished"),
        outcomes=Counter(map(outcome_of, run.own_calls())),
        error_type="unfinished",
    )


def _unfinished_calls(run: LoggedRun) -> Iterator[LoggedCall]:
    """Calls with no line. Their span ids are on record only where a child names its parent."""
    named = {call.meta.get("parent_seq"): call.meta.get("parent_span_id") for call in run.calls}
    named |= {child.start.parent_seq: child.start.parent_span_id for child in run.subagents}
    named |= {request.parent_seq: request.parent_span_id for request in run.auxiliary}
    for call in run.unfinished():
        seq = call.meta["seq"]
        span_id = named.get(seq) or f"{(int(run.start.span_id or '0', 16) + seq + 1) % 2**64:016x}"
        call.meta |= {"trace_id": run.start.trace_id, "span_id": span_id, "parent_span_id": run.start.span_id}
        call.outcome, call.error_type = "error", "unfinished"
        yield call
