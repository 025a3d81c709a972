"""Follows a log as it grows, and as `prune` rewrites it."""

from __future__ import annotations

import contextlib
import os
import time
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from otel_hermes.log import encodings, parsing, reading
from otel_hermes.log.source import Numbering, Source
from otel_hermes.model.calls import LoggedCall

_POLL_S = 0.2
#: A file with no line for this long is not read when following begins.
_IDLE_S = 86400
_BLOCK = 1 << 16


class Follower:
    """Watches every day's file: a run that began before midnight goes on writing to the old one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._followed: dict[Path, _FollowedFile] = {}
        for file in self._files():
            with contextlib.suppress(FileNotFoundError):
                (followed := _FollowedFile(file)).skip_to_end()
                self._followed[file] = followed

    def _files(self) -> list[Path]:
        try:
            return Source(self._path).tool_files()
        except FileNotFoundError:
            return []

    def earlier(self) -> Iterator[Iterator[LoggedCall]]:
        """What each file held when following began, the newest file first."""
        for file, followed in reversed(list(self._followed.items())):
            calls = Source(self._path).calls_in(file, end=followed.offset if followed.is_plain else None)
            yield map(followed.numbering.complete, calls)

    def follow(self) -> Iterator[LoggedCall]:
        while True:
            yield from self.news()
            time.sleep(_POLL_S)

    def news(self) -> Iterator[LoggedCall]:
        for file in self._files():
            followed = self._followed.get(file) or self._followed.setdefault(file, _FollowedFile(file))
            with contextlib.suppress(FileNotFoundError):
                yield from followed.news()


class _FollowedFile:
    """It is open only while it is read: Windows cannot replace an open file, and elsewhere it would keep
    what was pruned. So a rewritten file is read anew, and its old lines are known by their hashes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.numbering = Numbering(path)
        self.is_plain = True
        self.offset = 0
        #: The file when it was last read to its end; and the inode and bytes in front of `offset`.
        self._version: tuple[int, ...] = ()
        self._mark: tuple[int, int] | None = None
        #: The lines before `offset`; and those that have not come up again since the file was rewritten.
        self._passed = array("q")
        self._awaited: Counter[int] = Counter()
        #: Set if lines were skipped unread. After a rewrite, calls that ended before this are no news.
        self._unread_until: float | None = None
        self._was_rewritten = False

    def skip_to_end(self) -> None:
        with self._path.open("rb") as file:
            self.is_plain = encodings.is_plain(file.read(4))
            if self.is_plain and time.time() - os.fstat(file.fileno()).st_mtime < _IDLE_S:
                self._passed.extend(_hash(line) for line in self._finished_lines(file))
            else:
                self._unread_until, self.offset = time.time(), _end_of_last_line(file)
            self._mark = _mark(file, self.offset)

    def news(self) -> Iterator[LoggedCall]:
        while (version := _version(self._path.stat())) != self._version:
            calls, is_at_end = self._read_some()
            if is_at_end:
                self._version = version
            yield from calls  # with the file closed, since the reader of our output may take its time
            if is_at_end:
                return

    def _read_some(self) -> tuple[list[LoggedCall], bool]:
        with self._path.open("rb") as file:
            if not encodings.is_plain(file.read(4)):
                return [], True
            if self._mark not in (None, _mark(file, self.offset)):  # an inode alone can be used again
                self._awaited = Counter(self._passed) + self._awaited
                self._passed, self.offset, self._was_rewritten = array("q"), 0, True
            calls, limit, began = [], self.offset + 16 * _BLOCK, self.offset
            for line in self._finished_lines(file):
                calls += self._new_calls(line, began)
                if (began := self.offset) >= limit:
                    break
            self._mark = _mark(file, self.offset)
            if self.offset < limit and self._was_rewritten:
                self._unread_until = None
            return calls, self.offset < limit

    def _finished_lines(self, file: IO[bytes]) -> Iterator[bytes | None]:
        file.seek(self.offset)
        for line in reading.raw_lines(file):
            if line is not None and not line.endswith((b"\n", b"\r")):
                return  # it is still being written
            self.offset = file.tell() if line is None else self.offset + len(line)
            yield line

    def _new_calls(self, line: bytes | None, position: int) -> list[LoggedCall]:
        self._passed.append(key := _hash(line))
        if self._awaited[key]:
            self._awaited[key] -= 1
            return []
        records, problem = parsing.parse(line or b"")
        if problem or line is None:
            reading.warn(
                f"{self._path}: the line at byte {position} was skipped: {problem or 'it is too long'}"
            )
        calls = [each for each in records if isinstance(each, LoggedCall)]
        if self._was_rewritten and self._unread_until:
            calls = [call for call in calls if (call.ended_at or 0) >= self._unread_until]
        return list(map(self.numbering.complete, calls))


def _hash(line: bytes | None) -> int:
    return hash(line and parsing.bare(line))


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _mark(file: IO[bytes], offset: int) -> tuple[int, int]:
    start = file.seek(max(0, offset - _BLOCK))
    return os.fstat(file.fileno()).st_ino, hash(file.read(offset - start))


def _end_of_last_line(file: IO[bytes]) -> int:
    end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK))
        if (found := file.read(end - start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
    return 0
