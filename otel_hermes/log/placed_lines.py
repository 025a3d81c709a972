"""Reads a file once to learn where its lines are, and then single lines by their places."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from otel_hermes.log import encodings, locks, parsing, reading
from otel_hermes.model.lines import Line, as_logged


class Place(NamedTuple):
    file: PlacedLines
    offset: int

    def read(self) -> list[Line]:
        """More than one if a line break was lost."""
        with self.file.opened() as stream:
            stream.seek(self.offset)
            return parsing.parse(next(reading.raw_lines(stream), None) or b"")[0]


class PlacedLines:
    """The file stays open, so that the places outlast a `prune`; but not where that would hinder one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open = contextlib.ExitStack()
        weakref.finalize(self, self._open.close)
        self._held: IO[bytes] | None = None
        self._is_plain = True

    def scan(self, keys_type: type[Any], needle: bytes = b"") -> Iterator[tuple[Any, Place]]:
        """A few keys of each line that has them. Only a damaged line is parsed whole."""
        decode = msgspec.json.Decoder(keys_type).decode
        try:
            with contextlib.ExitStack() as scanning:
                file = scanning.enter_context(self._path.open("rb"))
                stream = encodings.as_utf8(file)
                self._is_plain = stream is file
                offset = file.tell() if self._is_plain else 0
                if self._is_plain and not locks.WRITERS_TAKE_TURNS:
                    self._held = file
                    self._open.push(scanning.pop_all())
                for line in reading.raw_lines(stream):
                    if line is None:
                        offset = stream.tell()
                        continue
                    if needle in line:
                        try:
                            yield decode(line), Place(self, offset)
                        except (ValueError, RecursionError):
                            for record in parsing.parse(line)[0]:
                                with contextlib.suppress(ValueError):
                                    yield msgspec.convert(as_logged(record), keys_type), Place(self, offset)
                    offset += len(line)
        except (EOFError, zlib.error, OSError) as error:
            reading.warn(f"{self._path} cannot be read to its end ({error})")

    def opened(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        if self._held is None and not self._is_plain:
            self._held = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with self._path.open("rb") as file, contextlib.suppress(EOFError, zlib.error):
                shutil.copyfileobj(encodings.as_utf8(file), self._held, 4096)
        return contextlib.nullcontext(self._held) if self._held else self._path.open("rb")
