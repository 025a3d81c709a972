"""Sums up a run as it goes, for its last line and its own span."""

from __future__ import annotations

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.model.calls import LoggedCall, outcome_of
from otel_hermes.model.requests import ModelRequest
from otel_hermes.model.runs import Totals
from otel_hermes.model.usage import Usage
from otel_hermes.otel.finished_span import FinishedSpan


class TallySpanProcessor(SpanProcessor):
    def __init__(self) -> None:
        #: Its finish reason is the model's latest.
        self.totals = Totals()
        self.outcomes: dict[str, int] = {}

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if isinstance(record := span.record, LoggedCall):
            if record.meta["parent_seq"] is None:
                outcome = outcome_of(record)
                self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1
        elif isinstance(record, ModelRequest):
            self.add_usage(record.usage)
            if record.turn is not None:
                self.totals.finish_reason = record.finish_reason

    def add_usage(self, usage: Usage) -> None:
        for name in Usage.__struct_fields__:
            if (count := getattr(usage, name)) is not None:
                setattr(self.totals, name, (getattr(self.totals, name) or 0) + count)
