"""Turns a record into a line, as its fields declare: withheld, redacted and bounded."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner, needs_nothing
from otel_hermes.model.capture import CAPTURES, Capture, includes
from otel_hermes.model.fields import Field, fields_of
from otel_hermes.model.lines import Line, as_logged

#: The records in a list share this, for each of their fields.
_LIST_BYTES = 8 << 20
_SHORT = 2048
_encode = msgspec.json.Encoder().encode


class _Plan(NamedTuple):
    withheld: dict[Capture, list[Field]]
    redacted: list[str]
    #: Fields that hold records with text of their own.
    nested: list[tuple[Field, _Plan]]


#: Records of one type, its plan, and the line's own key under which they stand, if they are nested.
_Group = tuple[list[Any], _Plan, str]


@functools.cache
def _plan(record_type: type[Struct]) -> _Plan:
    fields = fields_of(record_type)
    by_name = sorted(fields, key=lambda field: field.name)
    nested = [(field, _plan(field.inner)) for field in fields if field.inner]
    return _Plan(
        {level: [each for each in by_name if not includes(level, each.text.capture)] for level in CAPTURES},
        [field.name for field in fields if field.text.redact_in_log],
        [(field, plan) for field, plan in nested if plan.redacted or plan.withheld["none"] or plan.nested],
    )


def encode(record: Line, cleaner: Cleaner, capture: Capture = "all", without: str = "") -> bytes:
    """One line, less the key `without`. The record itself is left as it is."""
    record, plan = replace(record), _plan(type(record))
    groups: list[_Group] = [([record], plan, "")]
    if plan.nested:
        _add_nested(groups)
    omitted = [] if capture == "all" else _withhold(groups, capture)
    _redact(groups, cleaner)
    line = as_logged(record)
    if without:
        del line[without]
    if omitted or cleaner.redacted or cleaner.truncated:
        marks = {"omitted": omitted, "redacted": cleaner.redacted, "truncated": cleaner.truncated}
        for mark, names in marks.items():
            if names := [*line.pop(mark, ()), *names]:
                line[mark] = list(dict.fromkeys(names))
    try:
        return _encode(line) + b"\n"
    except (UnicodeEncodeError, TypeError):  # Hermes gave an odd value for a field that is marked as ours
        line |= {
            each.name: msgspec.to_builtins(line[each.name], enc_hook=repr)
            for each in fields_of(type(record))
            if each.inner
        }
        return _encode({name: cleaner.field(name, value) for name, value in line.items()}) + b"\n"


def _add_nested(groups: list[_Group]) -> None:
    """Puts copies in the place of the records inside records, so that they can be changed."""
    for records, plan, key in groups:  # the list grows
        for field, inner_plan in plan.nested:
            for record in records:
                inner = getattr(record, field.name)
                copies = list(map(replace, inner)) if field.is_list else [replace(inner)]
                setattr(record, field.name, copies if field.is_list else copies[0])
                groups.append((copies, inner_plan, key or field.name))


def _withhold(groups: list[_Group], capture: Capture) -> list[str]:
    omitted = []
    for records, plan, key in groups:
        for field in plan.withheld[capture]:
            for record in records:
                if getattr(record, field.name) in (None, field.blank):
                    continue
                if field.text.stand_in:
                    setattr(record, field.name, getattr(record, field.text.stand_in))
                else:
                    setattr(record, field.name, field.blank)
                    omitted.append(key or field.name)
    return omitted


def _redact(groups: list[_Group], cleaner: Cleaner) -> None:
    # Nearly every line is clean, and one scan of all its short values says so.
    short, long = [], []
    for records, plan, key in groups:
        for record in records:
            for name in plan.redacted:
                if type(value := getattr(record, name)) is str and len(value) > _SHORT:
                    long.append((record, name, key, len(records)))
                elif value is not None:
                    short.append(value)
    for record, name, key, siblings in (
        long if needs_nothing(short, cleaner.redactor) else _every_field(groups)
    ):
        room = max(256, min(LOG_VALUE_BYTES, _LIST_BYTES // siblings))
        setattr(record, name, cleaner.field(key or name, getattr(record, name), room))


def _every_field(groups: list[_Group]) -> list[tuple[Any, str, str, int]]:
    return [
        (record, name, key, len(records))
        for records, plan, key in groups
        for record in records
        for name in plan.redacted
    ]
