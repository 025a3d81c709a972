"""Turns a record into a line, as its fields declare: withheld, redacted and bounded."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import msgspec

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
    nested: list[tuple[Field, _Plan]]


@functools.cache
def _plan(record_type: type[msgspec.Struct]) -> _Plan:
    fields = fields_of(record_type)
    by_name = sorted(fields, key=lambda field: field.name)
    return _Plan(
        {level: [each for each in by_name if not includes(level, each.text.capture)] for level in CAPTURES},
        [field.name for field in fields if field.text.redact_in_log],
        [(field, _plan(field.inner)) for field in fields if field.inner],
    )


def prepare(record: Line, cleaner: Cleaner, capture: Capture = "all") -> dict[str, Any]:
    """The keys of the record's line. The record itself is left as it is."""
    line, plan = as_logged(record), _plan(type(record))
    for field, _ in plan.nested:
        line[field.name] = msgspec.to_builtins(line[field.name])
    omitted: list[str] = []
    _protect([line], plan, cleaner, capture, omitted)
    if omitted or cleaner.redacted or cleaner.truncated:
        marks = {"omitted": omitted, "redacted": cleaner.redacted, "truncated": cleaner.truncated}
        for mark, names in marks.items():
            if names := [*line.pop(mark, ()), *names]:
                line[mark] = list(dict.fromkeys(names))
    return line


def encode(line: dict[str, Any], cleaner: Cleaner) -> bytes:
    try:
        return _encode(line) + b"\n"
    except (UnicodeEncodeError, TypeError):  # Hermes gave an odd value for a field that is marked as ours
        return _encode({name: cleaner.field(name, value) for name, value in line.items()}) + b"\n"


def _protect(
    rows: list[dict[str, Any]],
    plan: _Plan,
    cleaner: Cleaner,
    capture: Capture,
    omitted: list[str],
    within: str = "",
) -> None:
    """`rows` are records of one type. A change inside a nested one is listed under the line's own key."""
    for field in plan.withheld[capture]:
        for row in rows:
            if (value := row.get(field.name, field.blank)) is None or value == field.blank:
                continue
            if field.text.stand_in:
                row[field.name] = row[field.text.stand_in]
            else:
                row[field.name] = field.blank
                omitted.append(within or field.name)
    if plan.redacted:
        _redact(rows, plan.redacted, cleaner, within)
    for field, inner_plan in plan.nested:
        inner = [row[field.name] for row in rows if field.name in row]
        if inner := [each for listed in inner for each in listed] if field.is_list else inner:
            _protect(inner, inner_plan, cleaner, capture, omitted, within or field.name)


def _redact(rows: list[dict[str, Any]], names: list[str], cleaner: Cleaner, within: str) -> None:
    # Nearly every line is clean, and one scan of all its short values says so.
    short, long = [], []
    for row in rows:
        for name in names:
            if type(value := row.get(name)) is str and len(value) > _SHORT:
                long.append((row, name))
            elif value is not None:
                short.append(value)
    if needs_nothing(short, cleaner.redactor):
        suspects = long
    else:
        suspects = [(row, name) for row in rows for name in names if name in row]
    for row, name in suspects:
        room = max(256, min(LOG_VALUE_BYTES, _LIST_BYTES // len(rows)))
        row[name] = cleaner.field(within or name, row[name], room)
