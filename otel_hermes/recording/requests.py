"""An attempt at a request, in flight."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Generic, TypeVar

from msgspec.structs import replace

from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.otel.openers import UNTRACED
from otel_hermes.recording.clock import milliseconds
from otel_hermes.recording.scope import RunScope

Record = TypeVar("Record", ModelRequest, AuxiliaryRequest)


class OpenRequest(Generic[Record]):
    def __init__(
        self, kind: type[Record], scope: RunScope, parent: OpenSpan, model: str, started: int
    ) -> None:
        self._scope = scope
        self._started = started
        if scope.environment.settings.model_spans:
            self.span = scope.open(kind.span_type, model, started, parent)
        else:
            self.span = UNTRACED.open(kind.span_type, model, 0, parent)
            self.span.sampled = False
        #: The caller adds where it went, and what the provider's answer, or its failure, decides.
        self.record: Record = kind(
            run_id=scope.start.run_id,
            started_at=scope.clock.epoch(started),
            ended_at=0.0,
            model=model or None,
            trace_id=scope.start.trace_id,
            span_id=self.span.span_id,
            parent_span_id=parent.span_id,
        )

    def note_chunk(self: OpenRequest[ModelRequest]) -> None:
        if self.record.first_chunk_ms is None:
            self.record.first_chunk_ms = milliseconds(now() - self._started)

    def keep(self, ended: int) -> FinishedSpan:
        """As `RunScope.keep`."""
        scope, record = self._scope, replace(self.record)  # a stream's thread may still note a chunk
        record.started_at, record.ended_at, record.duration_ms = scope.clock.interval(self._started, ended)
        return scope.keep(self.span, record)
