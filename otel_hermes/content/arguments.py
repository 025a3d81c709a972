"""A call's arguments as plain data that `json`, `copy` and `pickle` can all handle."""

from __future__ import annotations

import json
from typing import Any

import msgspec

_MAX_DEPTH = 128
_decode = msgspec.json.Decoder().decode


def parse_arguments(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object."""
    try:
        try:
            parsed = _decode(text)
        except ValueError:  # Hermes also takes NaN and lone surrogates
            parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(parsed, dict):
        return None
    return parsed if len(text) < 2 * _MAX_DEPTH else snapshot(parsed)


def snapshot(value: Any, room: int = _MAX_DEPTH) -> Any:
    """A plain copy of any value. What nests too deeply becomes text."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if room and isinstance(value, dict):
        return {str(key): snapshot(item, room - 1) for key, item in value.items()}
    if room and isinstance(value, list | tuple):
        return [snapshot(item, room - 1) for item in value]
    return as_json(value) if isinstance(value, dict | list | tuple) else str(value)


#: A quick copy of what is plain already. It shares the strings.
clone = msgspec.to_builtins


def as_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        return repr(value)
