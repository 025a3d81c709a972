"""Turns what a request holds into the lines of its pieces, leaving out those that are stored already."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from otel_hermes.content import wire
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner, needs_nothing
from otel_hermes.content.redaction import Redactor
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.context import Piece, ResultPlace
from otel_hermes.model.kinds import ContextLine
from otel_hermes.model.lines import as_logged

#: A result shorter than this takes no more room than a reference to it.
SHORTEST_REFERENCE = 128
#: Whole paragraphs. A new memory or date then costs one part of a system prompt, and not all of it.
_PROMPT_PART = re.compile(r".{1024,}?\n\n|.+", re.DOTALL)
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def encode(line: ContextLine) -> bytes:
    """Its content is redacted and bounded already."""
    keys = as_logged(line)
    for name in ("results", "stems", "boxed"):
        if keys.get(name) == []:
            del keys[name]
    return _encode(keys) + b"\n"


def with_text_at(holder: Any, path: Sequence[str | int], text: str) -> Any:
    """A copy, with another string at the end of that path."""
    if not path:
        return text
    copy = holder.copy()
    copy[path[0]] = with_text_at(holder[path[0]], path[1:], text)
    return copy


class NewPieces:
    """`calls` are those whose own lines hold their results unchanged, by their ids."""

    def __init__(self, stored: set[str], redactor: Redactor, calls: Mapping[str, LoggedCall]) -> None:
        self.stored, self.redactor, self._calls = stored, redactor, calls
        self.lines: dict[str, bytes] = {}

    def add_system(self, text: str) -> list[str]:
        """The id of the whole, and then those of its parts."""
        whole = self._cleaned(text)
        ids = [self._add(Piece(id="", value=part)) for part in _PROMPT_PART.findall(whole.value)]
        whole.value = ids
        return [self._add(whole), *ids]

    def add_tools(self, schemas: list[Any]) -> list[str]:
        """The same."""
        ids = [self._add(self._cleaned(wire.bare(schema))) for schema in schemas]
        return [self._add(Piece(id="", value=ids)), *ids]

    def add_message(self, message: Any) -> str:
        return self._add(self._cleaned(wire.bare(message)))

    def _cleaned(self, value: Any) -> Piece:
        if needs_nothing([value], self.redactor):
            return Piece(id="", value=value)
        cleaner = Cleaner(self.redactor, LOG_VALUE_BYTES)
        value = cleaner.field("value", value)
        return Piece(id="", value=value, redacted=cleaner.redacted, truncated=cleaner.truncated)

    def _add(self, piece: Piece) -> str:
        piece.id = digest(_encode_sorted(piece.value))
        if piece.id not in self.stored and piece.id not in self.lines:
            if self._calls:
                self._cut_out_results(piece)
            self.lines[piece.id] = encode(piece)
        return piece.id

    def _cut_out_results(self, piece: Piece) -> None:
        for call_id, path, text in list(wire.results_in(piece.value)):
            call = self._calls.get(call_id)
            if call and isinstance(text, str) and (at := text.find(call.result)) >= 0:
                piece.value = with_text_at(piece.value, path, text[:at] + text[at + len(call.result) :])
                piece.results.append(ResultPlace(call.meta["run_id"], call.meta["seq"], list(path), at))
