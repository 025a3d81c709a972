"""Takes lines out of one file, while agents may be appending to it.

What stays is copied to a draft, which then takes the file's place in one step. So the file is whole
at any moment, and no copy is ever made of a line that goes.
"""

from __future__ import annotations

import contextlib
import gzip
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import IO

from otel_hermes.base.errors import Failure
from otel_hermes.log import append, encodings, layout, locks

#: Gives what stays of a line, and how many calls go with the rest. It may be asked about a line twice.
Sieve = Callable[[bytes], tuple[bytes, int]]

_WRITERS_WAIT_S, _READERS_WAIT_S = 2.0, 1.0


def count_calls(path: Path, sieve: Sieve) -> int:
    """What `sift` would return."""
    with path.open("rb") as file:
        return sum(sieve(line)[1] for line in _lines(encodings.as_utf8(file)))


def sift(path: Path, sieve: Sieve) -> int:
    """Returns the number of calls that went. A file that stays or goes whole needs no room on the disk."""
    with path.open("rb") as old:
        lines = enumerate(_lines(encodings.as_utf8(old)))
        untouched = next((number for number, line in lines if sieve(line)[0] != line), None)
        status = os.fstat(old.fileno())
    if untouched is None:
        return 0
    with path.open("rb") as old, contextlib.closing(_Rewrite(path, old, status, sieve)) as rewrite:
        rewrite.carry_out(untouched)
    return rewrite.calls


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    for line in stream:
        if b"\r" in line:
            yield from line.splitlines(keepends=True)
        else:
            yield line


class _Rewrite:
    def __init__(self, path: Path, old: BufferedReader, status: os.stat_result, sieve: Sieve) -> None:
        self._path, self._old, self._status, self._sieve = path, old, status, sieve
        self._target = path.resolve()  # replacing a link would leave the lines where they are
        self._draft = layout.draft_of(self._target)
        self._is_packed = encodings.is_gzip(old.peek(2))
        self._stream = encodings.as_utf8(old)
        #: Whether it is a file that writers append to.
        self._may_grow = self._stream is old
        self._open = contextlib.ExitStack()
        self._new: IO[bytes] | gzip.GzipFile | None = None
        self._has_draft = False
        self.calls = 0

    def carry_out(self, untouched: int) -> None:
        lines = self._finished_lines()
        self._copy(islice(lines, untouched))
        self._copy(self._survivors(lines))
        if self._new:
            self._new.flush()
            os.fsync(self._new.fileno())
        if locks.WRITERS_TAKE_TURNS:
            self._swap_in_turn()
        elif self._may_grow:
            self._swap_under_writers()
        else:
            self._swap()

    def close(self) -> None:
        try:
            self._open.close()
        finally:
            self._draft.unlink(missing_ok=True)

    def _swap_in_turn(self) -> None:
        position = self._old.tell()
        self._old.close()
        deadline = time.monotonic() + _READERS_WAIT_S
        while True:
            with locks.turn(self._path, 5 * append.TURN_WAIT_S) as came:
                if not came:
                    raise Failure(f"{self._path} is held by a writer and was left as it is")
                if self._may_grow:
                    with self._path.open("rb") as file:
                        file.seek(position)
                        self._copy(self._survivors(_lines(file)))
                        position = file.tell()
                try:
                    return self._swap()
                except PermissionError:  # a reader has it open
                    if time.monotonic() >= deadline:
                        raise
            time.sleep(0.02)

    def _swap_under_writers(self) -> None:
        """A writer checks that its file still has a name while it holds the shared lock. So once the name
        is gone and the lock is free, the old file has got its last line."""
        self._copy(self._survivors(self._finished_lines()))
        self._swap()
        locks.flock_within(_WRITERS_WAIT_S, self._old.fileno(), alone=True)
        late = list(self._survivors(_lines(self._old)))
        self._old.close()  # this frees its room
        for line in filter(bytes.strip, late):
            append.LineFile(str(self._path)).write(line.rstrip() + b"\n")

    def _swap(self) -> None:
        self._open.close()
        self._new = None
        if not os.path.samestat(self._status, self._target.stat()):
            raise Failure(f"{self._path} was replaced by another program meanwhile; run prune again")
        if self._has_draft:
            self._draft.replace(self._target)
        else:
            self._target.unlink()
            if self._path.is_symlink():
                self._path.unlink()

    def _finished_lines(self) -> Iterator[bytes]:
        for line in _lines(self._stream):
            if self._may_grow and not line.endswith((b"\n", b"\r")):  # it may still be being written
                self._old.seek(-len(line), os.SEEK_CUR)
                return
            yield line

    def _survivors(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        for line in lines:
            kept, calls = self._sieve(line)
            self.calls += calls
            yield kept

    def _copy(self, lines: Iterable[bytes]) -> None:
        for line in filter(bytes.strip, lines):
            self._new = self._new or self._open_draft()
            self._new.write(line)

    def _open_draft(self) -> IO[bytes] | gzip.GzipFile:
        if not self._has_draft:
            self._draft.unlink(missing_ok=True)
            self._draft.touch(0o600, exist_ok=False)
            if sys.platform != "win32" and os.geteuid() == 0:
                os.chown(self._draft, self._status.st_uid, self._status.st_gid, follow_symlinks=False)
            self._has_draft = True
        file = self._open.enter_context(self._draft.open("ab"))
        if self._is_packed:
            return self._open.enter_context(gzip.GzipFile(self._path.name, "wb", fileobj=file))
        return file
