"""Makes the spans that our own exporter sends: redacted, bounded, and within the SDK's limits."""

from __future__ import annotations

from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.trace import Event, ReadableSpan, SpanLimits
from opentelemetry.trace import Link

from otel_hermes.base import guard
from otel_hermes.content.bounds import SPAN_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.otel.exporters import resource
from otel_hermes.otel.finished_span import FinishedSpan

#: gRPC servers refuse messages over 4 MB by default.
BATCH_BYTES = 2 << 20


class SpanBuilder:
    def __init__(self) -> None:
        self._resource = resource()
        try:
            self._limits = SpanLimits()
        except ValueError as error:
            guard.warn_once("limits", f"{error}; using the default span limits")
            self._limits = SpanLimits(*[128] * 6, *[SpanLimits.UNSET] * 2)

    def build(self, span: FinishedSpan) -> ReadableSpan:
        limits, length = self._limits, self._limits.max_span_attribute_length
        name, attributes, status = span.for_export(length)
        cleaner = Cleaner(span.environment.redactor, SPAN_VALUE_BYTES)
        attributes = {**_added(span.opened.added_attributes, cleaner), **attributes}
        events = [
            Event(cleaner.field("", event.name), _added(event.attributes, cleaner), event.timestamp)
            for event in span.events[: limits.max_events]
        ]
        links = [Link(link.context, _added(link.attributes, cleaner)) for link in span.links]
        return ReadableSpan(
            name,
            span.context,
            span.parent,
            self._resource,
            BoundedAttributes(limits.max_span_attributes, attributes, max_value_len=length),
            events,
            links[: limits.max_links],
            span.kind,
            status=status,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )


def _added(attributes: Any, cleaner: Cleaner) -> dict[str, Any]:
    """What a tool put on its span is redacted too, and made into something that OTLP can carry."""
    cleaned = (
        (cleaner.field("", str(key)), cleaner.field("", value)) for key, value in (attributes or {}).items()
    )
    return {key: value if _is_attribute(value) else str(value) for key, value in cleaned if value is not None}


def _is_attribute(value: Any) -> bool:
    if isinstance(value, list):
        return all(not isinstance(item, list) and _is_attribute(item) for item in value)
    return isinstance(value, str | float) or (isinstance(value, int) and value.bit_length() < 64)


def wire_size(span: ReadableSpan) -> int:
    """No less than the span takes in a batch."""
    groups = (span.attributes, *(event.attributes for event in span.events))
    values = [value for group in groups for value in (group or {}).values()]
    return 256 + sum(64 + (len(str(value)) * (1 if str(value).isascii() else 4)) for value in values)
