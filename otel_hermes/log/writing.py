"""Turns a record into a line."""

from __future__ import annotations

from typing import Any

import msgspec

from otel_hermes.config.settings import Capture
from otel_hermes.content.cleaning import Cleaner, needs_nothing
from otel_hermes.log.layout import VERSION
from otel_hermes.records import Record

_ALL_CALLS_BYTES = 8 << 20
_SHORT = 2048
_encode = msgspec.json.Encoder().encode
_WITHHELD = {
    "all": (),
    "arguments": ("result", "prompt", "text", "final_response"),
    "none": ("args", "raw_arguments", "result", "prompt", "text", "final_response"),
}
# Fields that hold what a user, a model or a tool wrote. The others are ours: ids, times and counts.
_FREE_TEXT = {
    None: ("name", "args", "result", "call_id", "error", "raw_arguments"),
    "run_start": ("prompt", "cwd", "model"),
    "model": ("text", "error"),
    "run_end": ("final_response", "error"),
}


def encode(record: Record, cleaner: Cleaner, capture: Capture = "all") -> bytes:
    """One record as one line, less what `capture` withholds."""
    line = {"v": VERSION, **record}
    if capture != "all":
        _withhold(line, capture)
    # Nearly every line is clean, and one scan of all its short values says so.
    names = _FREE_TEXT[line.get("type")]
    short, long = [], []
    for name in names:
        if type(value := line[name]) is str and len(value) > _SHORT:
            long.append(name)
        elif value is not None:
            short.append(value)
    for name in long if needs_nothing(short, cleaner.redactor) else names:
        line[name] = cleaner.field(name, line[name])
    if (calls := line.get("calls")) and (capture == "none" or not _calls_need_nothing(calls, cleaner)):
        room = max(256, min(1 << 20, _ALL_CALLS_BYTES // len(calls)))
        line["calls"] = [_asked_call(call, cleaner, room, capture) for call in calls]
    if cleaner.redacted:
        line["redacted"] = cleaner.redacted
    if cleaner.truncated:
        line["truncated"] = cleaner.truncated
    try:
        return _encode(line) + b"\n"
    except (
        UnicodeEncodeError,
        TypeError,
    ):  # Hermes or a provider gave an odd value for one of our own fields
        return _encode({name: cleaner.field(name, value) for name, value in line.items()}) + b"\n"


def _withhold(line: Record, capture: Capture) -> None:
    omitted = [name for name in _WITHHELD[capture] if line.get(name) is not None]
    line.update(dict.fromkeys(omitted))
    if line.get("error"):
        line["error"] = line["error_type"]
    if capture == "none" and line.get("calls"):
        omitted.append("calls")
    if omitted:
        line["omitted"] = omitted


def _calls_need_nothing(calls: list[dict[str, Any]], cleaner: Cleaner) -> bool:
    return needs_nothing(
        [call[key] for call in calls for key in ("id", "name", "arguments")], cleaner.redactor
    )


def _asked_call(call: dict[str, Any], cleaner: Cleaner, room: int, capture: Capture) -> dict[str, Any]:
    return {
        "seq": call["seq"],
        "id": cleaner.field("calls", call["id"], room),
        "name": cleaner.field("calls", call["name"], room),
        "arguments": None if capture == "none" else cleaner.field("calls", call["arguments"], room),
    }
