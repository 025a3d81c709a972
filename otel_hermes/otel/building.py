"""Turns shapes into the SDK's spans, in batches that a collector will take."""

from __future__ import annotations

from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.trace import Event, ReadableSpan, SpanLimits
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, Status, StatusCode

from otel_hermes import __version__
from otel_hermes.base import guard
from otel_hermes.config.environment import Environment
from otel_hermes.content.bounds import SPAN_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.otel.attributes import shape_of
from otel_hermes.otel.exporters import resource
from otel_hermes.otel.spans import OpenSpan
from otel_hermes.records import Record

#: gRPC servers refuse messages over 4 MB by default.
BATCH_BYTES = 2 << 20
_SCOPE = InstrumentationScope("otel_hermes", __version__)
_UNSET = Status()


class SpanBuilder:
    def __init__(self) -> None:
        self._resource = resource()
        try:
            self._limits = SpanLimits()
        except ValueError as error:
            guard.warn_once("limits", f"{error}; using the default span limits")
            self._limits = SpanLimits(*[128] * 6, *[SpanLimits.UNSET] * 2)

    def build(self, span: OpenSpan, record: Record, environment: Environment) -> ReadableSpan:
        limits, length = self._limits, self._limits.max_span_attribute_length
        shape = shape_of(record, environment.settings.capture, environment.redactor, length)
        cleaner = Cleaner(environment.redactor, SPAN_VALUE_BYTES)
        attributes = {**_added(span.added_attributes, cleaner), **shape.attributes}
        events = [
            Event(cleaner.field("", event.name), _added(event.attributes, cleaner), event.timestamp)
            for event in span.added_events[: limits.max_events]
        ]
        links = [Link(link.context, _added(link.attributes, cleaner)) for link in span.added_links]
        return ReadableSpan(
            shape.name,
            span.ids,
            span.parent,
            self._resource,
            BoundedAttributes(limits.max_span_attributes, attributes, max_value_len=length),
            events,
            links[: limits.max_links],
            shape.kind,
            status=_UNSET if shape.failure is None else Status(StatusCode.ERROR, shape.failure),
            start_time=shape.start_ns,
            end_time=shape.end_ns,
            instrumentation_scope=_SCOPE,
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
