"""Sends a logged run to OTLP, through the same code as a live one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import msgspec
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, TraceFlags

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Target
from otel_hermes.log.schema import LoggedCall, RunEnd, Totals, outcome_of
from otel_hermes.otel.attributes import whole_run
from otel_hermes.otel.building import BATCH_BYTES, SpanBuilder, wire_size
from otel_hermes.otel.exporters import Exporter
from otel_hermes.otel.spans import OpenSpan
from otel_hermes.query.runs import LoggedRun
from otel_hermes.records import Record


def send(run: LoggedRun, target: Target, environment: Environment, timeout_s: float | None = None) -> int:
    """Returns the number of spans, all of which the endpoint has accepted."""
    builder, exporter = SpanBuilder(), Exporter(target, timeout_s)
    batches: list[list[ReadableSpan]] = [[]]
    size = 0
    for each in run.with_subagents():
        for record in _records(each, environment.settings.model_spans):
            if size >= BATCH_BYTES or len(batches[-1]) >= 512:
                batches.append([])
                size = 0
            batches[-1].append(builder.build(_ids(record.get("meta", record), each), record, environment))
            size += wire_size(batches[-1][-1])
    for batch in batches:
        if not exporter.send(batch):
            raise Failure(f"{target} did not take the spans: {exporter.cause or 'no reason was given'}")
    return sum(map(len, batches))


def _ids(fields: Record, run: LoggedRun) -> OpenSpan:
    def context(span_id: str) -> SpanContext:
        ids = SpanContext(
            int(fields["trace_id"], 16), int(span_id, 16), False, TraceFlags(TraceFlags.SAMPLED)
        )
        if not ids.is_valid or ids.span_id >= 2**64:
            raise ValueError(span_id)
        return ids

    try:
        parent = fields.get("parent_span_id")
        return OpenSpan("", context(fields["span_id"]), context(parent) if parent else None)
    except (KeyError, TypeError, ValueError):
        raise UsageError(
            f"run {run.run_id} has no trace and span ids; only the automatic log has them"
        ) from None


def _records(run: LoggedRun, model_spans: bool) -> Iterator[Record]:
    last_seen = run.last_seen()
    end = run.end or RunEnd(
        run_id=run.run_id,
        trace_id=run.start.trace_id,
        ended_at=last_seen,
        duration_ms=(last_seen - run.start.started_at) * 1000,
        metadata=Totals(run.start.model, run.start.provider, finish_reason="unfinished"),
        outcomes=Counter(map(outcome_of, run.own_calls())),
        error_type="unfinished",
    )
    yield whole_run(msgspec.to_builtins(run.start), msgspec.to_builtins(end))
    if model_spans:
        yield from map(msgspec.to_builtins, run.requests)
    for call in [*run.calls, *_unfinished(run)]:
        yield {**msgspec.to_builtins(call), "type": "tool", "meta": {"turn": None, **call.meta}}


def _unfinished(run: LoggedRun) -> Iterator[LoggedCall]:
    """Calls with no line. Their span ids are on record only where a child names its parent."""
    named = {call.meta.get("parent_seq"): call.meta.get("parent_span_id") for call in run.calls}
    named |= {child.start.parent_seq: child.start.parent_span_id for child in run.subagents}
    for call in run.unfinished():
        seq = call.meta["seq"]
        span_id = named.get(seq) or f"{(int(run.start.span_id or '0', 16) + seq + 1) % 2**64:016x}"
        call.meta |= {"trace_id": run.start.trace_id, "span_id": span_id, "parent_span_id": run.start.span_id}
        call.outcome, call.error_type = "error", "unfinished"
        yield call
