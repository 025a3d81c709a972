"""Sends records that are over to OTLP, through the same code as live ones, and waits for the answer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, TraceFlags

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Target
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.kinds import Operation
from otel_hermes.model.requests import Request
from otel_hermes.model.runs import FinishedRun
from otel_hermes.otel.building import BATCH_BYTES, SpanBuilder, wire_size
from otel_hermes.otel.exporters import Exporter
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.open_span import OpenSpan


def send(
    records: Iterable[Operation], target: Target, environment: Environment, timeout_s: float | None = None
) -> int:
    """Returns the number of spans, all of which the endpoint has accepted."""
    builder, exporter = SpanBuilder(), Exporter(target, timeout_s)
    batches: list[list[ReadableSpan]] = [[]]
    size = 0
    for record in records:
        if isinstance(record, Request) and not environment.settings.model_spans:
            continue
        if size >= BATCH_BYTES or len(batches[-1]) >= 512:
            batches.append([])
            size = 0
        batches[-1].append(builder.build(FinishedSpan(_logged_ids(record), record, environment)))
        size += wire_size(batches[-1][-1])
    for batch in batches:
        if not exporter.send(batch):
            raise Failure(f"{target} did not take the spans: {exporter.cause or 'no reason was given'}")
    return sum(map(len, batches))


def _logged_ids(record: Operation) -> OpenSpan:
    line = record.start if isinstance(record, FinishedRun) else record
    run_id, trace_id, span_id, parent_id = (
        line.meta.get(key) if isinstance(line, LoggedCall) else getattr(line, key)
        for key in ("run_id", "trace_id", "span_id", "parent_span_id")
    )
    try:
        return OpenSpan(_context(trace_id, span_id), _context(trace_id, parent_id) if parent_id else None)
    except (TypeError, ValueError):
        raise UsageError(f"run {run_id} has no trace and span ids; only the automatic log has them") from None


def _context(trace_id: Any, span_id: Any) -> SpanContext:
    ids = SpanContext(int(trace_id, 16), int(span_id, 16), False, TraceFlags(TraceFlags.SAMPLED))
    if not ids.is_valid or ids.span_id >= 2**64:
        raise ValueError(span_id)
    return ids
