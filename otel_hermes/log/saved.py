"""The file that `save` writes: a line that names the saved run, and then lines of the log."""

from __future__ import annotations

import contextlib
import gzip
import os
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from otel_hermes.log import encodings, parsing
from otel_hermes.model.lines import VERSION

_LONGEST_HEAD = 4096


class _Head(msgspec.Struct, kw_only=True):
    v: int = VERSION
    type: str
    run_id: str


def write(path: Path, run_id: str, lines: Iterable[bytes]) -> None:
    """With mode 0600, and whole or not at all."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".saving-")
    try:
        with (
            open(descriptor, "wb") as file,
            gzip.open(file, "wb") if path.suffix == ".gz" else contextlib.nullcontext(file) as stream,
        ):
            stream.write(msgspec.json.encode(_Head(type="saved", run_id=run_id)) + b"\n")
            stream.writelines(lines)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def run_in(path: Path) -> str | None:
    """The id of the saved run, or None if this is any other file or a folder."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            first_lines = encodings.as_utf8(file).read(_LONGEST_HEAD).lstrip().splitlines()
        head = msgspec.json.decode(parsing.bare(first_lines[0]), type=_Head)
    except (ValueError, IndexError, EOFError, OSError, zlib.error):  # reading it as a log reports these
        return None
    return head.run_id if head.type == "saved" else None
