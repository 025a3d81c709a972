"""Text files as editors, shells and archivers leave them."""

from __future__ import annotations

import codecs
import gzip
import io
import json
from typing import IO, Any


def is_gzip(head: bytes) -> bool:
    return head[:2] == b"\x1f\x8b"


def encoding_of(head: bytes) -> str:
    """PowerShell writes UTF-16. Four zeros are what a power cut left of a line, and tell nothing."""
    return json.detect_encoding(head[:4].removeprefix(bytes(4)))


def is_plain(head: bytes) -> bool:
    """Whether a file's bytes are the lines themselves."""
    return not is_gzip(head) and encoding_of(head).startswith("utf-8")


def as_utf8(file: Any) -> IO[bytes]:
    """The content of a buffered binary file, unpacked and in UTF-8."""
    stream: Any = gzip.GzipFile(fileobj=file) if is_gzip(file.peek(2)) else file
    encoding = encoding_of(stream.peek(4))
    if encoding == "utf-8-sig":
        stream.read(len(codecs.BOM_UTF8))
    elif encoding != "utf-8":
        return io.BufferedReader(_Recoded(stream, encoding))
    return stream  # type: ignore[no-any-return]


class _Recoded(io.RawIOBase):
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, "replace")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(max(1, len(buffer) // 4)).encode()
        buffer[: len(data)] = data
        return len(data)
