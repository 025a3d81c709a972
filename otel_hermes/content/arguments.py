"""A call's arguments as plain data that `json`, `copy` and `pickle` can all handle."""

from __future__ import annotations

import json
from typing import Any

_MAX_DEPTH = 128


def parse_arguments(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(parsed, dict):
        return None
    return parsed if len(text) < 2 * _MAX_DEPTH else snapshot(parsed)


def snapshot(value: Any, room: int = _MAX_DEPTH) -> Any:
    """A plain copy of any value. What nests too deeply becomes text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if room and isinstance(value, dict):
        return {str(key): snapshot(item, room - 1) for key, item in value.items()}
    if room and isinstance(value, list | tuple):
        return [snapshot(item, room - 1) for item in value]
    return as_json(value) if isinstance(value, dict | list | tuple) else str(value)


def clone(value: Any) -> Any:
    """A quick copy of what is plain already. It shares the strings."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else clone(item) for key, item in value.items()}
    return [clone(item) for item in value] if isinstance(value, list) else value


def as_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        return repr(value)
