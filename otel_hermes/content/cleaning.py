"""Makes a copy of any Python value that is strict JSON, redacted, and then bounded.

Redaction comes first and sees the whole value, so a cut cannot leave part of a secret behind.
"""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import json
import math
import os
import uuid
from collections import deque
from collections.abc import Mapping
from typing import Any

import msgspec

from otel_hermes.content import bounds, members
from otel_hermes.content.names import secrecy
from otel_hermes.content.redaction import Redactor

MAX_DEPTH = 64
#: More values than this cannot fit in a log value. Shared references can multiply without end.
_MAX_VALUES = 500_000
_SHORTEST_SECRET = 6
#: Far below any log limit, however much escaping adds.
_QUICK_CHARACTERS = 16_384
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def needs_nothing(values: list[Any], redactor: Redactor) -> bool:
    """Whether a `Cleaner` would leave all of these as they are, judged in one scan. False if in doubt.

    The strings are joined by line breaks, which no rule tells from the start or the end of a text.
    """
    texts: list[str] = []
    most = len(values) + MAX_DEPTH
    for value in values:  # the list grows as containers are opened
        kind = type(value)
        if kind is str:
            texts.append(value)
        elif kind is dict or kind is list:
            if kind is dict:
                for key in value:
                    if type(key) is not str or secrecy(key) or key in members.TELLING_KEYS:
                        return False
                texts += value
            values += value.values() if kind is dict else value
            if len(values) >= most:  # which also rules out depth and cycles
                return False
        elif not (value is None or kind is bool or ((kind is int or kind is float) and abs(value) < 1e300)):
            return False
    if len(joined := "\n".join(texts)) >= _QUICK_CHARACTERS:
        return False
    try:
        data = joined.encode()
    except UnicodeEncodeError:
        return False
    return len(data) < _SHORTEST_SECRET or not redactor.suspects(data)


class Cleaner:
    """Cleans the fields of one line or span, and lists those that it had to change."""

    __slots__ = ("_budget", "_field", "_limit", "redacted", "redactor", "truncated")

    def __init__(self, redactor: Redactor, limit: int) -> None:
        self.redactor = redactor
        self._limit = limit
        self.redacted: list[str] = []
        self.truncated: list[str] = []

    def field(self, name: str, value: Any, limit: int = 0) -> Any:
        if value is None:
            return None
        self._field, self._budget, limit = name, _MAX_VALUES, limit or self._limit
        plain = self._text(value) if type(value) is str else self._plain(value, ())
        if type(plain) is str:
            return plain if len(plain) * 4 <= limit else self._bounded_text(plain, limit)
        if bounds.json_size(plain) <= limit:
            return plain
        self._note(self.truncated)
        return bounds.fit(plain, _with_headroom(limit))

    def _note(self, fields: list[str]) -> None:
        if self._field not in fields:
            fields.append(self._field)

    def _bounded_text(self, text: str, limit: int) -> str:
        if (len(text) if text.isascii() else len(text.encode())) <= limit:
            return text
        self._note(self.truncated)
        if (parsed := _json_container(text)) is None:
            return bounds.cut_text(text.encode(), _with_headroom(limit))
        # Decoding can bring out lone surrogates and deep nesting, so the value is cleaned again.
        fitted = bounds.fit(self._plain(_roughly_fitted(parsed, limit), ()), _with_headroom(limit))
        return msgspec.json.encode(fitted).decode()

    def _text(self, text: str) -> str:
        try:
            data = text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            data = text.encode()
        if len(data) < _SHORTEST_SECRET or not (suspects := self.redactor.suspects(data)):
            return text
        cleaned, had_secret, had_image = self.redactor.replace(data, suspects)
        if had_secret:
            self._note(self.redacted)
        if had_image:
            self._note(self.truncated)
        if not had_secret and not had_image:
            return text
        if _is_json(data) and not _is_json(cleaned) and (parsed := _json_container(text)) is not None:
            # A rule reached across the end of a string. Going string by string is slower, but cannot.
            return json.dumps(self._plain(parsed, ()), ensure_ascii=False)
        return cleaned.decode("utf-8", "replace")

    def _plain(self, value: Any, path: tuple[int, ...]) -> Any:
        self._budget -= 1
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool:
            return value
        if kind is int:
            return value if value.bit_length() < 8192 else hex(value)
        if kind is float:
            return value if math.isfinite(value) else json.dumps(value)
        if kind is not dict and kind is not list:
            simpler = _simpler(value)
            if type(simpler) is not dict and type(simpler) is not list:
                return self._plain(simpler, path)
        else:
            simpler = value
        if id(value) in path or len(path) >= MAX_DEPTH or self._budget < 0:
            self._note(self.truncated)
            return f"{bounds.CUT}: {'a cycle' if id(value) in path else 'too deep or too large'}]"
        path = (*path, id(value))
        if type(simpler) is list:
            return [self._plain(item, path) for item in simpler]
        return self._plain_dict(simpler, path)

    def _plain_dict(self, mapping: dict[Any, Any], path: tuple[int, ...]) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        for key, item in list(mapping.items()):
            key = key if type(key) is str else _key_text(key)
            # A string is judged whole, before any rule has taken a part of it.
            is_text = type(item) is str
            item = item if is_text else self._plain(item, path)
            if self.redactor.finds_secrets and (hidden := members.hide(mapping, key, item)) is not item:
                self._note(self.redacted)
                item = hidden
            elif is_text:
                item = self._plain(item, path)
            key = self._text(key)
            while key in plain:
                key = f"{key} ({len(plain)})"
            plain[key] = item
        return plain


def _with_headroom(limit: int) -> int:
    """A cut value also fits where a kilobyte is taken to be 1,000 bytes."""
    return limit * 95 // 100


def _roughly_fitted(parsed: Any, limit: int) -> Any:
    """Saves cleaning all of a huge value that is already redacted."""
    try:
        return bounds.fit(parsed, limit)
    except (UnicodeEncodeError, RecursionError):
        return parsed


def _is_json(data: bytes) -> bool:
    try:
        _check_json(data)
    except (ValueError, RecursionError):
        return False
    return True


def _json_container(text: str) -> Any:
    if text[:64].lstrip()[:1] not in ("{", "["):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _key_text(key: Any) -> str:
    simpler = _simpler(key)
    return simpler if type(simpler) is str else _represent(key)


def _simpler(value: Any) -> Any:
    """One step from any object towards JSON's own types."""
    try:
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int):
            return int(value)
        if isinstance(value, float):
            return float(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value).decode("utf-8", "backslashreplace")
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, list | tuple | set | frozenset | deque):
            return list(value)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, os.PathLike | decimal.Decimal | uuid.UUID):
            return str.__str__(str(value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if each.repr}
    except Exception:  # the value's own code failed, which is no reason to lose the line
        pass
    return _represent(value)


def _represent(value: Any) -> str:
    try:
        return str.__str__(repr(value))
    except Exception:
        return f"<{type(value).__name__}>"
