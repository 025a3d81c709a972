"""Sends records that are over to OTLP, through the same code as live ones, and waits for the answer."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable
from typing import Any

from opentelemetry.trace import SpanContext, TraceFlags

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.config import standard
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Target
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.kinds import Operation
from otel_hermes.model.requests import Request
from otel_hermes.model.runs import FinishedRun
from otel_hermes.otel.answers import ITEMS
from otel_hermes.otel.building import SpanBuilder
from otel_hermes.otel.exporters import Exporter
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.otel.outbox import Batch, Outbox


def send(
    records: Iterable[Operation], target: Target, environment: Environment, timeout_s: float | None = None
) -> int:
    """Returns the number of spans, all of which the endpoint has accepted."""
    spans = [
        FinishedSpan(_logged_ids(record), record, environment)
        for record in records
        if environment.settings.model_spans or not isinstance(record, Request)
    ]
    batches = SpanBuilder(environment).batches(spans)
    deliver(batches, len(spans), target, standard.tracing(environment).connection, environment, timeout_s)
    return len(spans)


def deliver(
    batches: Iterable[Batch],
    count: int,
    target: Target,
    connection: standard.Connection,
    environment: Environment,
    timeout_s: float | None,
) -> None:
    """Each batch is retried for as long as the timeout. One that fails as a whole ends it."""
    connection = dataclasses.replace(connection, timeout_s=timeout_s or connection.timeout_s)
    outbox = Outbox(Exporter(target, connection, environment))
    for batch in batches:
        before, deadline = outbox.delivered, time.monotonic() + connection.timeout_s
        outbox.put(batch)
        while time.monotonic() + (pause_s := outbox.send_due()) < deadline:
            time.sleep(pause_s)
        if outbox.delivered == before:
            break
    if outbox.delivered < count:
        items = ITEMS[target.signal]
        took = f"took only {outbox.delivered} of {count}" if outbox.delivered else "did not take the"
        raise Failure(
            f"{target} {took} {items}: {outbox.failure or outbox.refusal or 'they could not be encoded'}"
        )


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
