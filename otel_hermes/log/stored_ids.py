"""Which ids a day's context file holds, whoever wrote them. It follows appends, and notices a `prune`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

import msgspec

from otel_hermes.model.context import SentContext

#: So many bytes before the place where reading stopped tell whether the file is still the same.
_TAIL_BYTES = 256


class _Identified(msgspec.Struct, gc=False):
    id: str
    stems: tuple[str, ...] = ()


_decode = msgspec.json.Decoder(_Identified).decode


class StoredIds:
    def __init__(self, path: str) -> None:
        self._path = path
        #: A new set takes its place when the file is no longer the same.
        self.ids: set[str] = set()
        #: The id of the first line that has each stem.
        self._stems: dict[str, str] = {}
        self._end, self._tail = 0, b""

    def catch_up(self) -> None:
        try:
            with open(self._path, "rb") as file:
                file.seek(self._end - len(self._tail))
                if file.read(len(self._tail)) != self._tail:
                    self._forget()
                    file.seek(0)
                for line in file:
                    if not line.endswith(b"\n"):  # it may still be being written
                        break
                    with contextlib.suppress(ValueError, RecursionError):  # so it gets written again
                        self._learn(_decode(line))
                    self._advance(line)
        except OSError:  # no file yet, or one that the writer will warn about
            self._forget()

    def line_with(self, head: str) -> str | None:
        """The id of a line whose messages begin with, or are, those of that digest."""
        return head if head in self.ids else self._stems.get(head)

    def note_appended(self, data: bytes, piece_ids: Iterable[str], line: SentContext, end: int) -> None:
        """Saves reading our own lines back, unless something else has happened to the file."""
        if end == self._end + len(data):
            self.ids.update(piece_ids)
            self._learn(line)
            self._advance(data)
        else:
            self.catch_up()

    def _learn(self, line: _Identified | SentContext) -> None:
        self.ids.add(line.id)
        for stem in line.stems:
            self._stems.setdefault(stem, line.id)

    def _advance(self, data: bytes) -> None:
        self._end, self._tail = self._end + len(data), (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def _forget(self) -> None:
        self.ids, self._stems, self._end, self._tail = set(), {}, 0, b""
