"""Writes a run's lines to the automatic log, as things happen."""

from __future__ import annotations

from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base import guard
from otel_hermes.config.environment import Environment
from otel_hermes.log import automatic, layout
from otel_hermes.model.runs import FinishedRun, RunStart
from otel_hermes.otel.finished_span import FinishedSpan


class LogSpanProcessor(SpanProcessor):
    """One for each run, because a run's lines stay in the day it began. It writes the first at once."""

    def __init__(self, folder: Path, start: RunStart, environment: Environment) -> None:
        self._log = automatic.day_log(folder, layout.day_of(start.started_at))
        with guard.Guard("the log's retention"):
            self._log.keep_within(environment.settings.log_max_bytes)
        with guard.Guard("the log"):
            self._log.write(start, environment)

    def on_end(self, span: ReadableSpan) -> None:
        if isinstance(span, FinishedSpan):
            record = span.record
            self._log.write(record.end if isinstance(record, FinishedRun) else record, span.environment)
