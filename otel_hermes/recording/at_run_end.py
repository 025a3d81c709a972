"""Batches the spans of a run's own calls for a processor that needs them only at the end."""

from __future__ import annotations

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.runs import FinishedRun
from otel_hermes.otel.finished_span import FinishedSpan


class AtRunEnd(SpanProcessor):
    """One pass costs far less than a step after each call, when Hermes has just emptied the CPU's caches."""

    def __init__(self, processor: SpanProcessor) -> None:
        self._processor = processor
        self._calls: list[ReadableSpan] = []

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if isinstance(span.record, LoggedCall):
            if span.record.meta["parent_seq"] is None:  # an inner call's result need not be kept
                self._calls.append(span)
        elif isinstance(span.record, FinishedRun):
            calls, self._calls = self._calls, []
            for each in (*calls, span):
                self._processor.on_end(each)
