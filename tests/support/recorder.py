"""The layers below `hermes/`, driven directly."""

from pathlib import Path

from opentelemetry.context import Context
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.trace import SpanContext

from otel_hermes.config.environment import Environment
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.log import writing
from otel_hermes.model.runs import FinishedRun, RunStart
from otel_hermes.otel.building import SpanBuilder
from otel_hermes.otel.destinations import Destination
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.recording.run import Run
from support.homes import read_lines


class Recorder(SpanProcessor):
    """Starts runs that log to a scratch folder, and keeps the spans that they hand over."""

    def __init__(self, folder):
        self.log, self.spans = folder / "log", []

    def on_end(self, span):
        self.spans.append(span)

    def start(self, session="first session", history_length=0, **variables):
        environment = Environment(self.log, {"OTEL_HERMES_LOG": str(self.log), **variables})
        start = RunStart(
            run_id="", started_at=0, prompt="the prompt", session_id=session, history_length=history_length
        )
        return Run(start, environment, Destination(processors=(("the test", self),)), Context())

    def lines(self, kind):
        return read_lines(self.log, kind)


def outlets(record, capture, **variables):
    """A record's log line, and its span as our own exporter gets it."""
    environment = Environment(Path("/"), {"OTEL_HERMES_CAPTURE": capture, **variables})
    cleaner = Cleaner(environment.redactor, LOG_VALUE_BYTES)
    line = writing.encode(record.end if isinstance(record, FinishedRun) else record, cleaner, capture)
    span = FinishedSpan(OpenSpan(SpanContext(1, 1, False), None), record, environment)
    return line, SpanBuilder().build(span)
