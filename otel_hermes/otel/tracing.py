"""The three places that spans can go: nowhere, to the host's tracer, or to our own queue."""

from __future__ import annotations

import contextlib
from typing import Any

from opentelemetry import context as contexts
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import SpanLimits
from opentelemetry.sdk.trace.sampling import Decision, Sampler
from opentelemetry.trace import SpanContext, SpanKind, StatusCode, TraceFlags

from otel_hermes import __version__
from otel_hermes.config.environment import Environment
from otel_hermes.otel.attributes import nanoseconds, shape_of
from otel_hermes.otel.span_sender import SpanSender
from otel_hermes.otel.spans import OpenSpan, new_id
from otel_hermes.records import Record

_UNSAMPLED, _SAMPLED = TraceFlags(TraceFlags.DEFAULT), TraceFlags(TraceFlags.SAMPLED)


def _ids_in(context: Context | None) -> SpanContext | None:
    ids = trace.get_current_span(context).get_span_context()
    return ids if ids.is_valid else None


def _ids_under(parent: SpanContext | None) -> SpanContext:
    if parent is None:
        return SpanContext(new_id(128), new_id(64), False, _UNSAMPLED)
    return SpanContext(parent.trace_id, new_id(64), False, parent.trace_flags, parent.trace_state)


class Tracing:
    """No tracing. Spans still get ids, so that a logged run can be exported later."""

    def open_root(self, operation: str, subject: str, started_at: float, caller: Context) -> OpenSpan:
        parent = _ids_in(caller)
        return OpenSpan(f"{operation} {subject}", _ids_under(parent), parent)

    def open(self, operation: str, subject: str, started_at: float, parent: OpenSpan) -> OpenSpan:
        return OpenSpan(f"{operation} {subject}", _ids_under(parent.ids), parent.ids)

    def close(self, span: OpenSpan, record: Record, environment: Environment) -> None:
        span.close()

    def run_ended(self) -> None:
        pass


class OwnTracing(Tracing):
    """Our own provider: the SDK's sampler decides once a trace, and the export thread does the rest."""

    def __init__(self, sampler: Sampler, sender: SpanSender) -> None:
        self._sampler = sampler
        self._sender = sender

    def open_root(self, operation: str, subject: str, started_at: float, caller: Context) -> OpenSpan:
        name, parent = f"{operation} {subject}", _ids_in(caller)
        trace_id = parent.trace_id if parent else new_id(128)
        verdict = self._sampler.should_sample(caller, trace_id, name, SpanKind.INTERNAL)
        flags = _SAMPLED if verdict.decision is Decision.RECORD_AND_SAMPLE else _UNSAMPLED
        span = OpenSpan(name, SpanContext(trace_id, new_id(64), False, flags, verdict.trace_state), parent)
        span.context = trace.set_span_in_context(span, caller)
        return span

    def open(self, operation: str, subject: str, started_at: float, parent: OpenSpan) -> OpenSpan:
        span = OpenSpan(f"{operation} {subject}", _ids_under(parent.ids), parent.ids)
        span.context = trace.set_span_in_context(span, contexts.get_current())
        return span

    def close(self, span: OpenSpan, record: Record, environment: Environment) -> None:
        span.close()
        if span.ids.trace_flags.sampled:
            self._sender.submit(span, record, environment)

    def run_ended(self) -> None:
        self._sender.run_ended()


class HostTracing(Tracing):
    """Spans of the host's own tracer, under its sampler, limits and processors."""

    def __init__(self, provider: trace.TracerProvider) -> None:
        self._tracer = provider.get_tracer("otel_hermes", __version__)
        self._value_limit = None
        with contextlib.suppress(ValueError):  # a malformed variable, which the SDK itself reports
            limits: Any = getattr(provider, "_span_limits", None) or SpanLimits()
            self._value_limit = limits.max_span_attribute_length

    def open_root(self, operation: str, subject: str, started_at: float, caller: Context) -> OpenSpan:
        return self._start(operation, subject, started_at, caller, _ids_in(caller))

    def open(self, operation: str, subject: str, started_at: float, parent: OpenSpan) -> OpenSpan:
        under = trace.set_span_in_context(parent.host_span or trace.NonRecordingSpan(parent.ids))
        return self._start(operation, subject, started_at, under, parent.ids)

    def _start(
        self, operation: str, subject: str, started_at: float, under: Context, parent: SpanContext | None
    ) -> OpenSpan:
        name = f"{operation} {subject[:128].encode('utf-8', 'replace').decode()}"
        host_span = self._tracer.start_span(
            name,
            under,
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            {"gen_ai.operation.name": operation},
            start_time=nanoseconds(started_at),
        )
        ids = host_span.get_span_context()
        if not ids.is_valid or (parent and ids.span_id == parent.span_id):  # a disabled SDK makes no ids
            return OpenSpan(name, _ids_under(parent), parent)
        span = OpenSpan(name, ids, parent)
        span.host_span, span.context = host_span, trace.set_span_in_context(host_span, under)
        return span

    def close(self, span: OpenSpan, record: Record, environment: Environment) -> None:
        span.close()
        if span.host_span is None or not span.host_span.is_recording():
            return
        shape = shape_of(record, environment.settings.capture, environment.redactor, self._value_limit)
        span.host_span.update_name(shape.name)
        span.host_span.set_attributes(shape.attributes)
        if shape.failure is not None:
            span.host_span.set_status(StatusCode.ERROR, shape.failure)
        started_ns = getattr(span.host_span, "start_time", None) or shape.start_ns
        span.host_span.end(started_ns + shape.end_ns - shape.start_ns)
