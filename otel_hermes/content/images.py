"""Images are recorded as their type and size."""

from __future__ import annotations

from typing import Any

from otel_hermes.content.secrets import Found, Rule

_MAGIC = {b"iVBORw0KGgo": "image/png", b"/9j/4": "image/jpeg", b"/9j/2": "image/jpeg", b"R0lGOD": "image/gif"}
_BASE64 = "[A-Za-z0-9+/]"


def placeholder(media_type: str, base64_length: int) -> str:
    return f"[{media_type}, {base64_length * 3 // 4} bytes]"


def _found(text: bytes, start: int, payload: int, end: int, media_type: str) -> Found:
    padding = text.count(b"=", end - 2, end)
    return Found(start, end, placeholder(media_type, end - payload - padding).encode())


def _data_url(text: bytes, match: Any) -> Found:
    start, end = match.span()
    comma = text.index(b",", start)
    return _found(text, start, comma + 1, end, text[start + 5 : text.index(b";", start)].decode())


def _bare(text: bytes, match: Any) -> Found:
    start, end = match.span()
    media_type = next(kind for magic, kind in _MAGIC.items() if text.startswith(magic, start))
    return _found(text, start, start, end, media_type)


# No groups: RE2 is many times slower over a long match when it has to report one.
RULES = (
    Rule("data URL", rf"data:(?:image|audio|video)/[\w.+-]+;base64,{_BASE64}{{32,}}={{0,2}}", _data_url),
    Rule("bare base64 image", rf"(?:{b'|'.join(_MAGIC).decode()}){_BASE64}{{64,}}={{0,2}}", _bare),
)
