"""Text files as editors, shells and archivers leave them."""

from __future__ import annotations

import codecs
import gzip
import io
from typing import IO, Any


def is_gzip(head: bytes) -> bool:
    return head[:2] == b"\x1f\x8b"


def encoding_of(head: bytes) -> str:
    """PowerShell writes UTF-16, usually with a byte order mark."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(head) >= 4 and head[0] and head[2] and not head[1] and not head[3]:
        return "utf-16-le"
    if len(head) >= 4 and head[1] and head[3] and not head[0] and not head[2]:
        return "utf-16-be"
    return "utf-8-sig"


def decode_file(data: bytes, errors: str = "strict") -> str:
    return data.decode(encoding_of(data[:4]), errors)


def as_utf8(file: Any) -> IO[bytes]:
    """The content of a buffered binary file, unpacked and in UTF-8."""
    stream: Any = gzip.GzipFile(fileobj=file) if is_gzip(file.peek(2)) else file
    encoding = encoding_of(stream.peek(4)[:4])
    if encoding != "utf-8-sig":
        return io.BufferedReader(_Recoded(stream, encoding))
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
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
