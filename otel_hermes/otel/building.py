"""Makes the requests that our own exporter sends: spans redacted, bounded, and within the standard limits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import Link

from otel_hermes.base import guard
from otel_hermes.config import standard
from otel_hermes.config.environment import Environment
from otel_hermes.config.home import hermes_home
from otel_hermes.content.bounds import SPAN_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.outbox import BATCH_BYTES, Batch
from otel_hermes.otel.resources import resource


class SpanBuilder:
    def __init__(self, environment: Environment | None = None) -> None:
        environment = environment or Environment(hermes_home(), {})
        self._resource = resource(environment)
        self._limits = standard.tracing(environment)

    def batches(self, spans: Iterable[FinishedSpan]) -> Iterator[Batch]:
        """A span that cannot be built or encoded is left out, and costs no other."""
        built: list[ReadableSpan] = []
        size = 0
        for span in spans:
            with guard.Guard("building a span"):
                built.append(self.build(span))
                size += _wire_size(built[-1])
            if size >= BATCH_BYTES or len(built) >= self._limits.batch_size:
                yield from _encoded(built)
                built, size = [], 0
        if built:
            yield from _encoded(built)

    def build(self, span: FinishedSpan) -> ReadableSpan:
        limits, length = self._limits, self._limits.max_value_length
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
            BoundedAttributes(limits.max_attributes, attributes, max_value_len=length),
            events,
            links[: limits.max_links],
            span.kind,
            status=status,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )


def _encoded(spans: list[ReadableSpan]) -> list[Batch]:
    try:
        return [Batch(encode_spans(spans).SerializeToString(), len(spans))]
    except Exception as error:  # such as an event to which a tool gave a negative time
        if len(spans) == 1:
            guard.fault("encoding a span", error)
            return []
    return [batch for span in spans for batch in _encoded([span])]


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


def _wire_size(span: ReadableSpan) -> int:
    """No less than the span takes in a batch."""
    groups = (span.attributes, *(event.attributes for event in span.events))
    values = [value for group in groups for value in (group or {}).values()]
    return 256 + sum(64 + (len(str(value)) * (1 if str(value).isascii() else 4)) for value in values)
