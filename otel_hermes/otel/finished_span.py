"""A finished operation as the run's span processors get it, and what of it may be exported."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanKind, Status, StatusCode

from otel_hermes.base.times import nanoseconds
from otel_hermes.base.version import __version__
from otel_hermes.config.environment import Environment
from otel_hermes.content.bounds import SPAN_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.model.fields import SpanType
from otel_hermes.model.kinds import Operation
from otel_hermes.otel import attributes
from otel_hermes.otel.attributes import ERROR_TYPE
from otel_hermes.otel.open_span import OpenSpan

SCOPE = InstrumentationScope("otel_hermes", __version__)
_NO_RESOURCE = Resource.get_empty()  # without one, each span would run resource detection
_UNSET = Status()
_CLIENT, _INTERNAL = SpanKind.CLIENT, SpanKind.INTERNAL
_DESCRIPTION_BYTES = 1024


class Exported(NamedTuple):
    name: str
    attributes: dict[str, Any]
    status: Status


def kind_of(span_type: SpanType) -> SpanKind:
    return _CLIENT if span_type.is_client else _INTERNAL


def _name(span_type: SpanType, values: Mapping[str, Any]) -> str:
    return f"{span_type.operation} {values.get(span_type.subject, '')}"


class FinishedSpan(ReadableSpan):
    """Whole: no sampler, limit, capture setting or redaction has touched it."""

    #: In the place of the SDK's property, whose read-only view slows each lookup.
    attributes: Mapping[str, Any] = {}

    def __init__(
        self, opened: OpenSpan, record: Operation, environment: Environment, invented_name: bool = False
    ) -> None:
        values, span_type = attributes.whole(record), record.span_type
        error_type = values.get(ERROR_TYPE)
        start_ns = nanoseconds(record.started_at or record.ended_at or 0)
        super().__init__(
            _name(span_type, values),
            opened.ids,
            opened.parent,
            _NO_RESOURCE,
            values,
            opened.added_events,
            opened.added_links,
            kind_of(span_type),
            status=Status(StatusCode.ERROR, record.error or error_type) if error_type else _UNSET,
            start_time=start_ns,
            end_time=start_ns + round((record.duration_ms or 0) * 1e6),
            instrumentation_scope=SCOPE,
        )
        self.attributes = values
        self.opened = opened
        self.record = record
        #: The settings and secrets in force when it ended.
        self.environment = environment
        #: Whether the model made up the name in it.
        self.invented_name = invented_name

    def for_export(self, value_limit: int | None) -> Exported:
        """`value_limit` is the SDK's. It would cut JSON in the middle, so we cut first."""
        capture = self.environment.settings.capture
        cleaner = Cleaner(self.environment.redactor, min(value_limit or SPAN_VALUE_BYTES, SPAN_VALUE_BYTES))
        values = attributes.exported(self.record, capture, cleaner)
        status = self.status
        if not status.is_ok:
            description = status.description if capture == "all" else values[ERROR_TYPE]
            status = Status(StatusCode.ERROR, cleaner.field("", description, _DESCRIPTION_BYTES))
        return Exported(_name(self.record.span_type, values), values, status)
