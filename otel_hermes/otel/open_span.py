"""An open span that costs the agent's thread almost nothing."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Mapping
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, Span, SpanContext, Status, StatusCode

from otel_hermes.base import guard

# Not the shared generator: a host that seeds it would get other numbers, and we would repeat ids.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


def new_id(bits: int) -> int:
    return _random.getrandbits(bits) or 1


class OpenSpan(Span):
    """The ids of a run, request or call in progress.

    With our own provider this is the current span itself. The rest of it is made from the record
    later, on the export thread; what a tool adds to it in the meantime is kept here until then.
    With a host's provider, `host_span` is the span, and this only carries its ids.
    """

    host_span: Span | None = None
    added_attributes: Mapping[str, Any] = {}
    added_events: tuple[Event, ...] = ()
    added_links: tuple[Link, ...] = ()
    _ended = False

    def __init__(self, ids: SpanContext, parent: SpanContext | None) -> None:
        self.ids = ids
        self.parent = parent
        self.span_id = ids.span_id.to_bytes(8).hex()
        self.parent_id = parent.span_id.to_bytes(8).hex() if parent else None
        #: Whether it is to be exported.
        self.sampled = ids.trace_flags.sampled
        #: The context in which this span is current, if it is traced.
        self.context: Context | None = None
        self.for_children = ids.trace_id, ids.trace_flags, ids.trace_state, self.sampled

    def child(self) -> OpenSpan:
        """It takes what it can from this span, since each field of a `SpanContext` costs a call to read."""
        trace_id, flags, state, sampled = self.for_children
        child, span_id = object.__new__(OpenSpan), _random.getrandbits(64) or 1
        child.ids, child.parent = SpanContext(trace_id, span_id, False, flags, state), self.ids
        child.span_id, child.parent_id = span_id.to_bytes(8).hex(), self.span_id
        child.sampled, child.context, child.for_children = sampled, None, self.for_children
        return child

    def close(self) -> None:
        self._ended = True
        self.context = None  # it refers back to this span

    def get_span_context(self) -> SpanContext:
        return self.ids

    def is_recording(self) -> bool:
        return self.sampled and not self._ended

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if self.is_recording():
            self.added_attributes = {**self.added_attributes, **attributes}

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        if self.is_recording():
            event = Event(name, dict(attributes or {}), timestamp or time.time_ns())
            self.added_events = (*self.added_events[-127:], event)

    def add_link(self, context: SpanContext, attributes: Any = None) -> None:
        if self.is_recording():
            self.added_links = (*self.added_links[-127:], Link(context, dict(attributes or {})))

    def record_exception(
        self,
        exception: BaseException,
        attributes: Any = None,
        timestamp: int | None = None,
        escaped: bool = False,
    ) -> None:
        described = {
            "exception.type": type(exception).__name__,
            "exception.message": guard.describe(exception),
        }
        self.add_event("exception", {**described, **(attributes or {})}, timestamp)

    # The name, the status and the end belong to the record, which is the same everywhere.

    def update_name(self, name: str) -> None:
        pass

    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        pass

    def end(self, end_time: int | None = None) -> None:
        pass
