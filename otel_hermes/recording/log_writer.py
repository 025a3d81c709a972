"""Writes a run's lines to the automatic log, as things happen."""

from __future__ import annotations

from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base import guard
from otel_hermes.config.environment import Environment
from otel_hermes.content import wire
from otel_hermes.log import automatic, context_writing, layout, pieces
from otel_hermes.log.context_writing import History
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.context import SentContext
from otel_hermes.model.lines import Line
from otel_hermes.model.runs import FinishedRun, RunStart
from otel_hermes.otel.finished_span import FinishedSpan


class LogSpanProcessor(SpanProcessor):
    """One for each run, because a run's lines stay in the day it began. It writes the first at once."""

    def __init__(self, folder: Path, start: RunStart, environment: Environment) -> None:
        day = layout.day_of(start.started_at)
        self._log = automatic.day_log(folder, day)
        self._context = context_writing.context_file(folder, day)
        #: The calls since the last request whose results the next one need not store again, by their ids.
        self._unsent: dict[str, LoggedCall] = {}
        with guard.Guard("the log's retention"):
            self._log.keep_within(environment.settings.log_max_bytes)
        with guard.Guard("the log"):
            self.write(start, environment)

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if isinstance(record := span.record, FinishedRun):
            self._unsent = {}
            self.write(record.end, span.environment)
        elif self._log.write(record, span.environment) and isinstance(record, LoggedCall):
            is_long = type(record.result) is str and len(record.result) >= pieces.SHORTEST_REFERENCE
            if is_long and record.call_id and span.environment.settings.log_capture == "all":
                self._unsent[str(record.call_id)] = record

    def write(self, line: Line, environment: Environment) -> None:
        self._log.write(line, environment)

    def write_context(
        self, line: SentContext, sent: wire.Input, history: History, environment: Environment
    ) -> History:
        calls, self._unsent = self._unsent, {}
        history, size = self._context.write(line, sent, history, calls, environment.redactor)
        self._log.count(size)
        return history
