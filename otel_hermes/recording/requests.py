"""A model request in flight."""

from __future__ import annotations

from time import perf_counter_ns as now

from msgspec.structs import replace

from otel_hermes.model.requests import ModelRequest
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.otel.openers import UNTRACED
from otel_hermes.recording.clock import milliseconds
from otel_hermes.recording.scope import RunScope


class OpenRequest:
    def __init__(self, scope: RunScope, parent: OpenSpan, model: str, provider: str | None) -> None:
        self._scope = scope
        self._started = now()
        if scope.environment.settings.model_spans:
            self.span = scope.open(ModelRequest.span_type, model, self._started, parent)
        else:
            self.span = UNTRACED.open(ModelRequest.span_type, model, 0, parent)
            self.span.sampled = False
        #: The caller adds what the provider's answer, or its failure, decides.
        self.record = ModelRequest(
            run_id=scope.start.run_id,
            started_at=0.0,
            ended_at=0.0,
            model=model,
            provider=provider,
            trace_id=scope.start.trace_id,
            span_id=self.span.span_id,
            parent_span_id=parent.span_id,
        )

    def note_chunk(self) -> None:
        if self.record.first_chunk_ms is None:
            self.record.first_chunk_ms = milliseconds(now() - self._started)

    def finish(self, ended: int) -> None:
        scope, record = self._scope, replace(self.record)  # a stream's thread may still note a chunk
        record.started_at, record.ended_at, record.duration_ms = scope.clock.interval(self._started, ended)
        with scope.lock:
            finished = scope.keep(self.span, record)
        scope.send(finished)
