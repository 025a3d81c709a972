"""One line of a log, and whatever can be saved from a damaged one."""

from __future__ import annotations

import codecs
import json
import math
import re
from itertools import islice
from typing import Any

import msgspec

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.kinds import TYPED_LINES
from otel_hermes.model.lines import VERSION, Line

MAX_LINE_BYTES = 64 << 20
MAX_NESTING = 200

_decode_call = msgspec.json.Decoder(LoggedCall).decode
_decode = msgspec.json.Decoder().decode
#: How a line begins. Quotes are escaped inside strings, so this is never part of one.
LINE_START = re.compile(rb'\{\s*"(?:v|name)"\s*:')
_PADDING = b" \t\r\n\x1a"
_TOO_DEEP = f"it nests more than {MAX_NESTING} levels deep"


class Unreadable(ValueError):
    """The message names the cause."""


class NewerFormat(Unreadable):
    pass


def parse(line: bytes) -> tuple[list[Line], Unreadable | None]:
    """The records in a line, and what was wrong with it."""
    try:
        call = _decode_call(line)
        if call.v == VERSION and call.type is None and (len(line) < 2 * MAX_NESTING or _few_brackets(line)):
            return [call], None
    except (ValueError, RecursionError):
        pass
    line = bare(line)
    try:
        return _records(line) if line else [], None
    except Unreadable as damage:
        return _salvage(line, damage)


def bare(line: bytes) -> bytes:
    """Without its line break, and what `cat` or `copy` leave where they join files."""
    return line.removeprefix(codecs.BOM_UTF8).strip(_PADDING)


def whole_number(value: Any) -> int | None:
    try:
        return msgspec.convert(value, int, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError):
        return None


def _few_brackets(line: bytes) -> bool:
    return line.count(b"[") + line.count(b"{") <= MAX_NESTING


def _records(line: bytes) -> list[Line]:
    try:
        try:
            fields = _decode(line)
        except msgspec.DecodeError:  # other writers allow NaN and lone surrogates
            fields = json.loads(line.decode())
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8") from None
    except ValueError:
        raise Unreadable("it is not whole JSON") from None
    if not isinstance(fields, dict):
        raise Unreadable("it is not a JSON object")
    if (version := whole_number(fields.get("v"))) and version > VERSION:
        raise NewerFormat(
            f"it has format version {version}, newer than this release's {VERSION}; upgrade otel-hermes"
        )
    if not _few_brackets(line) and _depth(fields) > MAX_NESTING:
        raise Unreadable(_TOO_DEEP)
    kind = fields.get("type")
    if kind is not None and (not isinstance(kind, str) or kind not in TYPED_LINES):
        if "v" not in fields and "run_id" not in fields:
            raise Unreadable("it is not a tool call or a run")
        return []  # a type from a later release
    if kind is None and fields.get("meta") is None:
        fields["meta"] = {}
    try:  # not strictly: other tools write 1 as 1.0 or "1"
        record: Line = msgspec.convert(fields, TYPED_LINES[kind] if kind else LoggedCall, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Unreadable(f"it is not a {kind or 'tool call'} line ({error})") from None
    for name in ("started_at", "ended_at", "duration_ms"):
        if not math.isfinite(getattr(record, name, None) or 0):
            raise Unreadable(f"its {name} is no finite number")
    return [record]


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return depth


def pieces(line: bytes) -> list[bytes]:
    """A line in which a record follows a stump or another record, as those two. Any other as it is."""
    try:
        _records(bare(line))
    except Unreadable:
        if found := _last_whole(line.rstrip(_PADDING)):
            return [line[: found[0]], line[found[0] :]]
    return [line]


def _salvage(line: bytes, damage: Unreadable) -> tuple[list[Line], Unreadable | None]:
    if not (found := _last_whole(line)):
        return [], damage
    start, last = found
    try:
        return _records(line[:start]) + last, None  # only the line break was lost
    except Unreadable:
        return last, damage


def _last_whole(line: bytes) -> tuple[int, list[Line]] | None:
    """A writer that dies in mid-line leaves a stump, to which the next one may append a whole line."""
    for start in islice((found.start() for found in LINE_START.finditer(line, 1)), 256):
        try:
            last = _records(line[start:])
        except Unreadable:
            continue
        # One with no end is an object in the stump's own arguments.
        if not any(isinstance(each, LoggedCall) and each.ended_at is None for each in last):
            return start, last
    return None
