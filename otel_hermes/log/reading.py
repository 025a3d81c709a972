"""Reads one log file, line by line, in constant memory."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from otel_hermes.base import guard
from otel_hermes.base.errors import UsageError
from otel_hermes.base.printable import one_line
from otel_hermes.log import encodings, parsing
from otel_hermes.log.parsing import MAX_LINE_BYTES, NewerFormat, Unreadable
from otel_hermes.model.lines import Line

#: Told how many more bytes of the files have been read.
Progress = Callable[[int], None]

_MOST_WARNINGS = 20
TOO_LONG = Unreadable(f"it is longer than {MAX_LINE_BYTES >> 20} MB")


def warn(message: str) -> None:
    guard.logger.warning("%s", one_line(message))


def raw_lines(stream: IO[bytes]) -> Iterator[bytes | None]:
    """None stands for a line that is too long to hold."""
    readline = stream.readline
    while line := readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = readline(1 << 20)
            yield None
        elif b"\r" in line:  # JSON escapes its own, so this one ends a line
            yield from line.splitlines(keepends=True)
        else:
            yield line


def checksum(file: IO[bytes], start: int, end: int, so_far: int) -> int:
    file.seek(start)
    while block := file.read(min(1 << 17, end - file.tell())):
        so_far = zlib.crc32(block, so_far)
    return so_far


def read(
    path: Path,
    *,
    needle: bytes = b"",
    alone: bool = False,
    progress: Progress | None = None,
    end: int | None = None,
) -> Iterator[Line]:
    """The file's records, up to byte `end`. Lines without `needle` are passed over unparsed.

    If nothing in a file can be read, that is an error when it was asked for `alone`, and else a warning.
    """
    damage = Damage(path)
    number = position = reported = 0
    try:
        with path.open("rb", buffering=1 << 18) as file:
            for number, line in enumerate(raw_lines(encodings.as_utf8(file)), 1):
                if line is None:
                    damage.note(number, TOO_LONG, b"")
                    continue
                if end is not None and (position := position + len(line)) > end:
                    break
                if progress and not number & 0xFFF:
                    progress(file.tell() - reported)
                    reported = file.tell()
                if needle and needle not in line:
                    damage.is_log = damage.is_log or parsing.LINE_START.match(line) is not None
                    continue
                records, problem = parsing.parse(line)
                if problem:
                    damage.note(number, problem, line)
                if records:
                    damage.any_read = True
                    yield from records
            if progress:
                progress(file.tell() - reported)
    except (EOFError, zlib.error, OSError) as error:
        if getattr(error, "errno", None) and alone:
            raise
        damage.note(number + 1, Unreadable(f"the file cannot be read from there on ({error})"), b"")
    damage.report(alone)


class Damage:
    """Holds warnings back until it is clear whether the file is a log at all."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._notes: list[tuple[int, Unreadable]] = []
        self._count = 0
        self._newer: Unreadable | None = None
        self.any_read = self.is_log = False

    def note(self, number: int, problem: Unreadable, line: bytes) -> None:
        self.is_log = self.is_log or (
            line.startswith(b'{"v":') or (line.startswith(b'{"name":') and b'"args"' in line)
        )
        if isinstance(problem, NewerFormat):
            if self._newer:
                return
            self._newer = problem
        self._count += 1
        if len(self._notes) < _MOST_WARNINGS or problem is self._newer:
            self._notes.append((number, problem))

    def report(self, alone: bool) -> None:
        if self._notes and not self.any_read and (self._newer or not self.is_log):
            number, problem = self._notes[0]
            message = (
                f"{self._path} is not a tool-call log (a JSON object on each line): line {number}: {problem}"
            )
            if self._newer:
                message = f"{self._path} cannot be read: {self._newer}"
            if alone:
                raise UsageError(one_line(message))
            warn(message)
            return
        for number, problem in self._notes:
            others = ", and any like it," if problem is self._newer else ""
            warn(f"{self._path}:{number}: line {number}{others} was skipped: {problem}")
        if self._count > len(self._notes):
            warn(f"{self._path}: {self._count - len(self._notes)} more damaged lines were skipped")
