"""File names, and the lines of format version 1."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from otel_hermes.content.cleaning import Cleaner
    from otel_hermes.records import Record
    from otel_hermes.settings import Capture

VERSION = 1
#: One of our own files. Users may have compressed it since.
DAY_FILE = re.compile(r"(?P<kind>tools|runs)-(?P<day>\d{4}-\d\d-\d\d)\.jsonl(?P<gz>\.gz)?")
#: Calls made from inside a tool are numbered from here, so that the model's own calls have no gaps.
FIRST_NESTED_SEQ = 1_000_000

_ALL_CALLS_BYTES = 8 << 20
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


def day_of(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(epoch_seconds))


def file_name(kind: str, day: str) -> str:
    return f"{kind}-{day}.jsonl"


def encode(record: Record, cleaner: Cleaner, capture: Capture = "all") -> bytes:
    """One record as one line, less what `capture` withholds."""
    line = {"v": VERSION, **record}
    if capture != "all":
        _withhold(line, capture)
    for name in _FREE_TEXT[line.get("type")]:
        if (value := line[name]) is not None:
            line[name] = cleaner.field(name, value)
    if calls := line.get("calls"):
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


def _asked_call(call: dict[str, Any], cleaner: Cleaner, room: int, capture: Capture) -> dict[str, Any]:
    return {
        "seq": call["seq"],
        "id": cleaner.field("calls", call["id"], room),
        "name": cleaner.field("calls", call["name"], room),
        "arguments": None if capture == "none" else cleaner.field("calls", call["arguments"], room),
    }
