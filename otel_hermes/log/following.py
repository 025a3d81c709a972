"""Follows a log as it grows."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from otel_hermes.log import encodings, parsing, reading
from otel_hermes.log.source import Numbering, Source
from otel_hermes.model.calls import LoggedCall

_POLL_S = 0.2


@dataclass
class _Place:
    inode: int
    offset: int
    numbering: Numbering


class Follower:
    """Watches every day's file: a run that began before midnight goes on writing to the old one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places = {file: _end_of(file) for file in self._files()}

    def _files(self) -> list[Path]:
        try:
            return Source(self._path).tool_files()
        except FileNotFoundError:
            return []

    def earlier(self) -> Iterator[Iterator[LoggedCall]]:
        """What each file held when following began, the newest file first."""
        for file, place in reversed(list(self._places.items())):
            calls = Source(self._path).calls_in(file, end=place.offset if _is_plain(file) else None)
            yield map(place.numbering.complete, calls)

    def follow(self) -> Iterator[LoggedCall]:
        while True:
            for file in self._files():
                with contextlib.suppress(FileNotFoundError):
                    yield from self._news(file)
            time.sleep(_POLL_S)

    def _news(self, path: Path) -> Iterator[LoggedCall]:
        status = path.stat()
        place = self._places.setdefault(path, _Place(status.st_ino, 0, Numbering(path)))
        if status.st_ino != place.inode:  # `prune` rewrote it
            place = self._places[path] = _end_of(path)
        elif status.st_size < place.offset:
            place.offset = 0
        if status.st_size == place.offset or not _is_plain(path):
            return
        with path.open("rb") as file:
            file.seek(place.offset)
            for line in reading.raw_lines(file):
                if line is not None and not line.endswith((b"\n", b"\r")):
                    return  # it is still being written
                records, problem = parsing.parse(line or b"")
                if problem or line is None:
                    reading.warn(
                        f"{path}: the line at byte {place.offset} was skipped: {problem or 'it is too long'}"
                    )
                place.offset = file.tell()
                yield from (
                    place.numbering.complete(each) for each in records if isinstance(each, LoggedCall)
                )


def _is_plain(path: Path) -> bool:
    with path.open("rb") as file:
        return encodings.is_plain(file.read(4))


def _end_of(path: Path) -> _Place:
    """The end of the last whole line."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        end = status.st_size
        while end:
            start = file.seek(max(0, end - 65536))
            if (found := file.read(end - start).rfind(b"\n")) >= 0:
                return _Place(status.st_ino, start + found + 1, Numbering(path))
            end = start
    return _Place(status.st_ino, 0, Numbering(path))
