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
_ENTRY_BYTES = 64
_FLAT = frozenset((str, int, float, bool, type(None)))


def weigh(span: FinishedSpan, most: int) -> int:
    """Text and flat arguments, which is all that most spans have, take no call."""
    record, opened, size = span.record, span.opened, _SPAN_BYTES
    for value in _texts_of(type(record))(record):
        if type(value) is str:
            size += value.__sizeof__()
        elif type(value) is dict:
            for key, item in value.items():
                if type(item) in _FLAT:
                    size += _ENTRY_BYTES + key.__sizeof__() + item.__sizeof__()
                else:
                    size += _deep_size((key, item), most - size)
        elif value is not None:
            size += _deep_size(value, most)
    if opened.added_attributes or opened.added_events or opened.added_links:
        events = [(event.name, event.attributes) for event in opened.added_events]
        links = [link.attributes for link in opened.added_links]
        size += _deep_size([opened.added_attributes, events, links], most)
    return size


def _deep_size(root: Any, most: int) -> int:
    """Stops once it is past `most`, which also ends a cycle."""
    values, size = [root], 0
    for value in values:  # the list grows as containers are opened
        if (size := size + sys.getsizeof(value)) > most:
            break
        if (kind := type(value)) is dict:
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
