"""Cuts a value down to size. The cut is marked, and JSON stays JSON."""

from __future__ import annotations

from typing import Any

import msgspec

SPAN_VALUE_BYTES = 16 * 1024
LOG_VALUE_BYTES = 1024 * 1024
CUT = "…[truncated"

_encode = msgspec.json.Encoder().encode
#: The least room in which any value can be shown, if only as a mark.
_LEAST = 48


def json_size(value: Any) -> int:
    return len(_encode(value))


def cut_text(data: bytes, limit: int) -> str:
    """The head of some UTF-8 text and a mark, in at most `limit` bytes."""
    mark = f"{CUT} from {len(data)} bytes]"
    return data[: max(0, limit - len(mark.encode()))].decode("utf-8", "ignore") + mark


def fit(value: Any, limit: int) -> Any:
    """A plain JSON value like `value`, whose text takes at most `limit` bytes."""
    limit = max(limit, _LEAST)
    if json_size(value) <= limit:
        return value
    if isinstance(value, dict):
        return _fit_dict(value, limit)
    if isinstance(value, list):
        return _fit_list(value, limit)
    data, room = str(value).encode(), limit - 2
    while (size := json_size(text := cut_text(data, room))) > limit:  # escapes take room too
        room = min(room - 1, room * limit // size)
    return text


def _fit_list(items: list[Any], limit: int) -> list[Any]:
    kept, room = [], limit - _LEAST
    for item in items:
        size = json_size(item) + 1
        if size > room:
            if room > _LEAST:
                kept.append(fit(item, room - 1))
            break
        kept.append(item)
        room -= size
    return kept if len(kept) == len(items) else [*kept, f"{CUT} from {len(items)} items]"]


def _fit_dict(mapping: dict[str, Any], limit: int) -> dict[str, Any]:
    """Keeps as many keys as there is room for. Short values stay whole; long ones share the rest."""
    sizes: dict[str, int] = {}
    room, promised = limit - _LEAST, 0
    for key, item in mapping.items():
        size, overhead = json_size(item), json_size(key) + 2
        if promised + min(size, _LEAST) + overhead > room:
            break
        sizes[key] = size
        room -= overhead
        promised += min(size, _LEAST)
    shares = {}
    for index, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
        shares[key] = min(sizes[key], max(_LEAST, room // (len(sizes) - index)))
        room -= shares[key]
    kept = {
        key: mapping[key] if shares[key] == sizes[key] else fit(mapping[key], shares[key]) for key in sizes
    }
    if len(kept) < len(mapping):
        kept["…"] = f"{CUT} from {len(mapping)} keys]"
    return kept
