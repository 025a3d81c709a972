"""Export through the host's own provider."""

from __future__ import annotations

import contextlib

from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor
from opentelemetry.trace import TracerProvider

from otel_hermes.base import compat
from otel_hermes.otel.finished_span import FinishedSpan


class HostSpanProcessor(SpanProcessor):
    """Fills in and ends the span that the host's tracer began."""

    def __init__(self, provider: TracerProvider) -> None:
        self._value_limit = None
        with contextlib.suppress(ValueError):  # a malformed variable, which the SDK itself reports
            self._value_limit = (compat.span_limits(provider) or SpanLimits()).max_span_attribute_length

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if (host_span := span.opened.host_span) is None or not host_span.is_recording():
            return
        name, attributes, status = span.for_export(self._value_limit)
        host_span.update_name(name)
        host_span.set_attributes(attributes)
        if not status.is_ok:
            host_span.set_status(status)
        # The host may keep another start than the one that it was given. The length stays the record's.
        start_ns = getattr(host_span, "start_time", None) or span.start_time
        host_span.end(start_ns + span.end_time - span.start_time)
