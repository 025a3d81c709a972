"""Images are recorded as their type and size."""

from __future__ import annotations

from typing import Any

from otel_hermes.content.rules import Found, Rule

_MAGIC = {"iVBORw0KGgo": "image/png", "/9j/4": "image/jpeg", "/9j/2": "image/jpeg", "R0lGOD": "image/gif"}
_BASE64 = "[A-Za-z0-9+/]"


def placeholder(media_type: str, base64_length: int) -> str:
    return f"[{media_type}, {base64_length * 3 // 4} bytes]"


def _found(text: str, start: int, payload: int, end: int, media_type: str, least: int) -> list[Found]:
    if end - payload < least:
        return []
    padding = text.count("=", end - 2, end)
    return [Found(start, end, placeholder(media_type, end - payload - padding))]


def _data_url(text: str, match: Any) -> list[Found]:
    start, end = match.span()
    return _found(text, start, text.index(",", start) + 1, end, text[start + 5 : text.index(";", start)], 32)


def _bare(text: str, match: Any) -> list[Found]:
    start, end = match.span()
    media_type = next(kind for magic, kind in _MAGIC.items() if text.startswith(magic, start))
    return _found(text, start, start, end, media_type, 70)


# No groups: RE2 is many times slower over a long match when it has to report one.
RULES = (
    Rule("data URL", rf"data:(?:image|audio|video)/[\w.+-]+;base64,{_BASE64}{{8,}}={{0,2}}", _data_url),
    Rule("bare base64 image", rf"(?:{'|'.join(_MAGIC)}){_BASE64}{{8,}}={{0,2}}", _bare),
)
