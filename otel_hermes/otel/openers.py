"""Gives an operation its ids when it begins: untraced, for our own queue, or from the host's tracer."""

from __future__ import annotations

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import (
    ALWAYS_OFF,
    ALWAYS_ON,
    Decision,
    ParentBased,
    Sampler,
    TraceIdRatioBased,
)
from opentelemetry.trace import SpanContext, TraceFlags

from otel_hermes.base.times import nanoseconds
from otel_hermes.config.standard import Tracing
from otel_hermes.model.fields import NAME_BYTES, SpanType
from otel_hermes.otel.attributes import OPERATION, encodable
from otel_hermes.otel.finished_span import SCOPE, kind_of
from otel_hermes.otel.open_span import OpenSpan, new_id

_UNSAMPLED, _SAMPLED = TraceFlags(TraceFlags.DEFAULT), TraceFlags(TraceFlags.SAMPLED)


def _ids_in(context: Context | None) -> SpanContext | None:
    ids = trace.get_current_span(context).get_span_context()
    return ids if ids.is_valid else None


def _ids_under(parent: SpanContext | None) -> SpanContext:
    if parent is None:
        return SpanContext(new_id(128), new_id(64), False, _UNSAMPLED)
    return SpanContext(parent.trace_id, new_id(64), False, parent.trace_flags, parent.trace_state)


class SpanOpener:
    """No tracing. Spans still get ids, so that a logged run can be exported later."""

    def open_root(self, span_type: SpanType, subject: str, started_at: float, caller: Context) -> OpenSpan:
        parent = _ids_in(caller)
        return OpenSpan(_ids_under(parent), parent)

    def open(self, span_type: SpanType, subject: str, started_at: float, parent: OpenSpan) -> OpenSpan:
        return parent.child()


UNTRACED = SpanOpener()


def sampler_for(settings: Tracing) -> Sampler:
    name = settings.sampler.removeprefix("parentbased_")
    root = {"always_on": ALWAYS_ON, "always_off": ALWAYS_OFF}.get(name) or TraceIdRatioBased(
        settings.sampled_share
    )
    return root if name == settings.sampler else ParentBased(root)


class OwnSpanOpener(SpanOpener):
    """The SDK's sampler decides once a trace. The export thread makes the SDK's spans."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def open_root(self, span_type: SpanType, subject: str, started_at: float, caller: Context) -> OpenSpan:
        name, parent = f"{span_type.operation} {subject}", _ids_in(caller)
        trace_id = parent.trace_id if parent else new_id(128)
        verdict = self._sampler.should_sample(caller, trace_id, name, kind_of(span_type))
        flags = _SAMPLED if verdict.decision is Decision.RECORD_AND_SAMPLE else _UNSAMPLED
        span = OpenSpan(SpanContext(trace_id, new_id(64), False, flags, verdict.trace_state), parent)
        span.context = trace.set_span_in_context(span, caller)
        return span

    def open(self, span_type: SpanType, subject: str, started_at: float, parent: OpenSpan) -> OpenSpan:
        span = parent.child()
        span.context = trace.set_span_in_context(span)
        return span


class HostSpanOpener(SpanOpener):
    """Spans of the host's own tracer, under its sampler, limits and processors."""

    def __init__(self, provider: trace.TracerProvider) -> None:
        self._tracer = provider.get_tracer(SCOPE.name, SCOPE.version)

    def open_root(self, span_type: SpanType, subject: str, started_at: float, caller: Context) -> OpenSpan:
        return self._start(span_type, subject, started_at, caller, _ids_in(caller))

    def open(self, span_type: SpanType, subject: str, started_at: float, parent: OpenSpan) -> OpenSpan:
        under = trace.set_span_in_context(parent.host_span or trace.NonRecordingSpan(parent.ids))
        return self._start(span_type, subject, started_at, under, parent.ids)

    def _start(
        self, span_type: SpanType, subject: str, started_at: float, under: Context, parent: SpanContext | None
    ) -> OpenSpan:
        host_span = self._tracer.start_span(
            f"{span_type.operation} {encodable(subject[:NAME_BYTES])}",
            under,
            kind_of(span_type),
            {OPERATION: span_type.operation},
            start_time=nanoseconds(started_at),
        )
        ids = host_span.get_span_context()
        if not ids.is_valid or (parent and ids.span_id == parent.span_id):  # a disabled SDK makes no ids
            return OpenSpan(_ids_under(parent), parent)
        span = OpenSpan(ids, parent)
        span.host_span, span.context = host_span, trace.set_span_in_context(host_span, under)
        return span
