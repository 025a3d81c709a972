"""Which ids a day's context file holds, whoever wrote them. It follows appends, and notices a `prune`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

import msgspec

#: So many bytes before the place where reading stopped tell whether the file is still the same.
_TAIL_BYTES = 256


class _Identified(msgspec.Struct, gc=False):
    id: str


_decode = msgspec.json.Decoder(_Identified).decode


class StoredIds:
    def __init__(self, path: str) -> None:
        self._path = path
        #: A new set takes its place when the file is no longer the same.
        self.ids: set[str] = set()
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
                        self.ids.add(_decode(line).id)
                    self._advance(line)
        except OSError:  # no file yet, or one that the writer will warn about
            self._forget()

    def note_appended(self, data: bytes, ids: Iterable[str], end: int) -> None:
        """Saves reading our own lines back, unless something else has happened to the file."""
        if end == self._end + len(data):
            self.ids.update(ids)
            self._advance(data)
        else:
            self.catch_up()

    def _advance(self, data: bytes) -> None:
        self._end, self._tail = self._end + len(data), (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def _forget(self) -> None:
        self.ids, self._end, self._tail = set(), 0, b""
