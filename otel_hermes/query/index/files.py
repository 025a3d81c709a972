"""A log file, held open so that its index and its lines are of one and the same file."""

from __future__ import annotations

import functools
import os
import stat
import tempfile
import time
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import IO

import msgspec

from otel_hermes.log import encodings, parsing
from otel_hermes.log.reading import checksum
from otel_hermes.model.kinds import TYPED_LINES
from otel_hermes.model.lines import Line

_BLOCK = 1 << 17
_UNPACKED_IN_MEMORY = 32 << 20
#: A file that changed less long ago can change again and keep its times. FAT counts in steps of 2 s.
_SETTLED_AFTER_S = 3

#: How much of a line hints at its type.
_HEAD = len('{"v":1,"type":"model')
_DECODERS = {
    f'{{"v":1,"type":"{name}"'.encode()[:_HEAD]: (name, msgspec.json.Decoder(kind).decode)
    for name, kind in TYPED_LINES.items()
}


def parse(line: bytes) -> tuple[list[Line], parsing.Unreadable | None]:
    """What `parsing.parse` gives, but several times as fast for a run's line as we write it."""
    if hinted := _DECODERS.get(line[:_HEAD]):
        name, decode = hinted
        try:
            if (record := decode(line)).type == name:
                return [record], None
        except (ValueError, RecursionError):
            pass
    return parsing.parse(line)


class LogFile:
    """What is appended after it was opened is left for the next question."""

    def __init__(self, path: Path, alone: bool) -> None:
        self.path = path
        #: Why it cannot be read to its end.
        self.failure: str | None = None
        self.raw: IO[bytes] = BytesIO()
        self._status: os.stat_result | None = None
        self.size, self.is_plain, self.is_pipe = 0, True, False
        #: Differs after any change to the file. None if that is not certain.
        self.stamp: str | None = None
        try:
            self.raw = file = path.open("rb")
        except OSError as error:
            if alone:
                raise
            self.failure = str(error)
            return
        self._status = status = os.fstat(file.fileno())
        self.is_pipe = not stat.S_ISREG(status.st_mode)
        self.is_plain = not self.is_pipe and encodings.is_plain(file.peek(4)[:4])
        if self.is_pipe:
            self.stamp = "pipe"
            return
        self.size = status.st_size
        if abs(time.time() - max(status.st_mtime, status.st_ctime)) > _SETTLED_AFTER_S:
            self.stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def checksum(self, start: int, end: int, so_far: int = 0) -> int:
        return checksum(self.raw, start, end, so_far) if end > start else so_far

    def is_in_place(self) -> bool:
        """False once it has been deleted, or replaced as `prune` does."""
        try:
            return self._status is not None and os.path.samestat(self._status, self.path.stat())
        except OSError:
            return False

    @functools.cached_property
    def content(self) -> IO[bytes]:
        """In UTF-8, to be read at any offset. For that, a packed file is unpacked into one with no name."""
        if self.is_plain:
            return self.raw
        if not self.is_pipe:
            self.raw.seek(0)
        copy = tempfile.SpooledTemporaryFile(_UNPACKED_IN_MEMORY)  # noqa: SIM115 (closed by `close`)
        stream = None
        while True:
            try:
                stream = stream or encodings.as_utf8(self.raw)
                block = stream.read1(_BLOCK)  # type: ignore[attr-defined]
            except (EOFError, zlib.error, OSError) as error:
                self.failure, block = str(error), b""
            if not block:
                self._unpacker = stream  # on its deletion it would close the file
                return copy
            copy.write(block)

    @property
    def content_size(self) -> int:
        return self.size if self.is_plain else self.content.seek(0, os.SEEK_END)

    def blocks(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Many whole lines at a time, and their offset. One too long to hold comes in several blocks."""
        end = self.content_size
        while offset < end and (block := self.read(offset, _BLOCK)):
            if whole := block.rfind(b"\n", 0, end - offset) + 1:
                block = block[:whole]
            else:
                block = (block + self.content.readline(parsing.MAX_LINE_BYTES))[: end - offset]
            yield offset, block
            offset += len(block)

    def read(self, offset: int, length: int) -> bytes:
        self.content.seek(offset)
        return self.content.read(length)

    def close(self) -> None:
        self.__dict__.pop("content", self.raw).close()
        self.raw.close()

    __del__ = close
