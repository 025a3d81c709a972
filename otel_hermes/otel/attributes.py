"""A record's span attributes, as its fields declare them: whole, and as they may be exported."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from otel_hermes.base import guard
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.model.capture import Capture, includes
from otel_hermes.model.fields import NAME_BYTES, OURS, Attribute, Field, Text, fields_of
from otel_hermes.model.kinds import Operation

OPERATION = "gen_ai.operation.name"
ERROR_TYPE = "error.type"
#: More could push a span's other attributes past OpenTelemetry's default limit of 128.
_MOST_ENTRIES = 64

_Getter = Callable[[Any], Any]


class Declared(NamedTuple):
    attribute: Attribute
    text: Text
    #: Gives its value, from the operation's record.
    get: _Getter


def _all_fields(record_type: type[msgspec.Struct], holder: str = "") -> Iterator[tuple[str, str, Field]]:
    """Those of the records inside it too. Each comes after the path to its record, and its own."""
    for field in fields_of(record_type):
        path = f"{holder}.{field.name}".lstrip(".")
        yield holder, path, field
        if field.inner and not field.is_list:
            yield from _all_fields(field.inner, path)


def _within(holder: str, compute: _Getter) -> _Getter:
    get_holder = attrgetter(holder)
    return (lambda record: compute(get_holder(record))) if holder else compute


@functools.cache
def declared(record_type: type[Operation]) -> dict[str, Declared]:
    found = {OPERATION: Declared(Attribute(OPERATION), OURS, attrgetter("span_type.operation"))}
    for holder, path, field in _all_fields(record_type):
        for attribute in field.attributes:
            get = _within(holder, attribute.compute) if attribute.compute else attrgetter(path)
            found[attribute.name] = Declared(attribute, field.text, get)
    return found


@functools.cache
def _getters(record_type: type[Operation]) -> list[tuple[str, _Getter]]:
    return [(name, each.get) for name, each in declared(record_type).items() if not each.attribute.is_prefix]


@functools.cache
def _prefixes(record_type: type[Operation]) -> list[tuple[str, _Getter]]:
    return [(name, each.get) for name, each in declared(record_type).items() if each.attribute.is_prefix]


def whole(record: Operation) -> dict[str, Any]:
    """Unredacted and unbounded. Structured values stay structured, and are shared with the record."""
    values = {}
    for name, get in _getters(type(record)):
        if (value := get(record)) is not None:
            values[name] = value
    for prefix, get in _prefixes(type(record)):
        for key, value in get(record).items():
            values[prefix + key] = value
    return values


def exported(record: Operation, capture: Capture, cleaner: Cleaner) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, (attribute, text, get) in declared(type(record)).items():
        if (value := get(record)) is None or not attribute.exported:
            continue
        if text.capture != "none" and not includes(capture, text.capture):
            continue
        if attribute.is_prefix:
            kept |= _entries(name, value, cleaner)
            continue
        if text.redact_in_spans:
            value = cleaner.field("", value, attribute.max_bytes)
        kept[name] = msgspec.json.encode(value).decode() if attribute.as_json else encodable(value)
    return kept


def _entries(prefix: str, mapping: dict[str, Any], cleaner: Cleaner) -> dict[str, Any]:
    """Redacted together, since a key can say that its value is secret, and then bounded each alone."""
    if len(mapping) > _MOST_ENTRIES:
        guard.warn_once(
            prefix, f"a span gets only the first {_MOST_ENTRIES} of {len(mapping)} {prefix}* values"
        )
    redacted = cleaner.field("", dict(islice(mapping.items(), _MOST_ENTRIES)), sys.maxsize)
    return {
        prefix + cleaner.field("", key, NAME_BYTES): cleaner.field("", value)
        for key, value in redacted.items()
    }


def encodable(value: Any) -> Any:
    """One lone surrogate would cost the whole batch."""
    return value.encode("utf-8", "replace").decode() if type(value) is str and not value.isascii() else value
