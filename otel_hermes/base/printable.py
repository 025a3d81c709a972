"""Makes untrusted text safe for a terminal: whatever it would obey is spelled out."""

from __future__ import annotations

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0))
_REORDERING = (0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_SPELLED = {code: ascii(chr(code))[1:-1] for code in (*_CONTROLS, *_REORDERING)}
_SPELLED_BUT_LAYOUT = {code: text for code, text in _SPELLED.items() if chr(code) not in "\n\t"}


def one_line(text: str) -> str:
    return _encodable(text.translate(_SPELLED))


def block(text: str) -> str:
    """Like `one_line`, but keeps line breaks and tabs."""
    return _encodable(text.translate(_SPELLED_BUT_LAYOUT))


def _encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
