"""How much memory a span keeps alive while it waits to be encoded. This runs on the agent's thread."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from otel_hermes.model.fields import fields_of
from otel_hermes.otel.finished_span import FinishedSpan

#: The span's own objects, with their ids and numbers.
_SPAN_BYTES = 2048


def weigh(span: FinishedSpan, most: int) -> int:
    """Stops once it is past `most`, which also ends a cycle."""
    record, opened = span.record, span.opened
    values, size = [*_texts_of(type(record))(record)], _SPAN_BYTES
    if opened.added_attributes or opened.added_events or opened.added_links:
        values.append(opened.added_attributes)
        values += ((event.name, event.attributes) for event in opened.added_events)
        values += (link.attributes for link in opened.added_links)
    for value in values:  # the list grows as containers are opened
        if value is None:
            continue
        if (kind := type(value)) is str:
            size += value.__sizeof__()
            continue
        if (size := size + sys.getsizeof(value)) > most:
            break
        if kind is dict:
            values += value
            values += value.values()
        elif kind is list or kind is tuple:
            values += value
        elif isinstance(value, Struct):
            values += astuple(value)
    return size


@functools.cache
def _texts_of(record_type: type[Struct]) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*_paths(record_type))


def _paths(record_type: type[Struct]) -> Iterator[str]:
    """To all that a user, a model or a tool wrote."""
    for field in fields_of(record_type):
        if field.inner and not field.is_list:
            yield from (f"{field.name}.{path}" for path in _paths(field.inner))
        elif field.inner or field.text.capture != "none":
            yield field.name
