"""A finished operation as the run's span processors get it, and what of it may be exported."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode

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
_FIELDS = (
    "name",
    "context",
    "parent",
    "resource",
    "attributes",
    "events",
    "links",
    "kind",
    "status",
    "start_time",
    "end_time",
)
_UNSET = Status()
_DESCRIPTION_BYTES = 1024


class Exported(NamedTuple):
    name: str
    attributes: dict[str, Any]
    status: Status


def kind_of(span_type: SpanType) -> SpanKind:
    return SpanKind.CLIENT if span_type.is_client else SpanKind.INTERNAL


def _name(span_type: SpanType, values: Mapping[str, Any]) -> str:
    return f"{span_type.operation} {values.get(span_type.subject, '')}"


class FinishedSpan(ReadableSpan):
    """Whole: no sampler, limit, capture setting or redaction has touched it.

    Each field is read from the record when it is asked for, so that ending a span costs the agent next
    to nothing. The record must not change any more.
    """

    resource = Resource.get_empty()
    instrumentation_scope = SCOPE
    dropped_attributes = dropped_events = dropped_links = 0

    def __init__(
        self,
        opened: OpenSpan,
        record: Operation,
        environment: Environment,
        invented_name: bool = False,
        agent_name: str = "",
    ) -> None:
        self.opened = opened
        self.record = record
        #: The settings and secrets in force when it ended.
        self.environment = environment
        #: Whether the model made up the name in it.
        self.invented_name = invented_name
        #: That of the run which it belongs to.
        self.agent_name = agent_name

    @property
    def name(self) -> str:
        return _name(self.record.span_type, self.attributes)

    @property
    def kind(self) -> SpanKind:
        return kind_of(self.record.span_type)

    @property
    def context(self) -> SpanContext:
        return self.opened.ids

    def get_span_context(self) -> SpanContext:
        return self.opened.ids

    @property
    def parent(self) -> SpanContext | None:
        return self.opened.parent

    @property
    def start_time(self) -> int:
        return nanoseconds(self.record.started_at or self.record.ended_at or 0)

    @property
    def end_time(self) -> int:
        return self.start_time + round((self.record.duration_ms or 0) * 1e6)

    @property
    def attributes(self) -> Mapping[str, Any]:
        return attributes.whole(self.record)

    @property
    def status(self) -> Status:
        error_type = self.attributes.get(ERROR_TYPE)
        return Status(StatusCode.ERROR, self.record.error or error_type) if error_type else _UNSET

    @property
    def events(self) -> Sequence[Event]:
        return self.opened.added_events

    @property
    def links(self) -> Sequence[Link]:
        return self.opened.added_links

    def to_json(self, indent: int | None = 4) -> str:
        fields = {name: getattr(self, name) for name in _FIELDS}
        return str(ReadableSpan(**fields).to_json(indent))

    def for_export(self, value_limit: int | None) -> Exported:
        """`value_limit` is the SDK's. It would cut JSON in the middle, so we cut first."""
        capture = self.environment.settings.capture
        cleaner = Cleaner(self.environment.redactor, min(value_limit or SPAN_VALUE_BYTES, SPAN_VALUE_BYTES))
        values = attributes.exported(self.record, capture, cleaner)
        status = _UNSET
        if error_type := values.get(ERROR_TYPE):
            description = (self.record.error if capture == "all" else None) or error_type
            status = Status(StatusCode.ERROR, cleaner.field("", description, _DESCRIPTION_BYTES))
        return Exported(_name(self.record.span_type, values), values, status)
