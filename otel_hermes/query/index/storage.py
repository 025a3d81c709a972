"""An index as a file in the log folder.

It is written whole under another name and never changed, so readers need no lock. It ends with a checksum
of itself and of the release that wrote it, since SQLite notices only some damage.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import tempfile
import zlib
from pathlib import Path

from otel_hermes.base.version import __version__
from otel_hermes.log.reading import checksum
from otel_hermes.query.index import schema
from otel_hermes.query.index.schema import Database

_SEED = zlib.crc32(f"{__version__} {schema.REVISION} {schema.TABLES}".encode())


def read(path: Path) -> Database | None:
    """None if it is missing, damaged or another release's."""
    with contextlib.suppress(OSError, sqlite3.Error):
        if path.is_file():
            with path.open("rb") as file:
                size = file.seek(-4, os.SEEK_END)
                if checksum(file, 0, size, _SEED).to_bytes(4) == file.read():
                    return schema.connect(f"{path.absolute().as_uri()}?immutable=1")
    return None


def write(database: Database, path: Path) -> bool:
    """False if the folder does not take it."""
    try:
        descriptor, name = tempfile.mkstemp(prefix=f"{path.name}.draft-", dir=path.parent)
    except OSError:
        return False
    try:
        with open(descriptor, "r+b") as file:
            with contextlib.closing(schema.connect(f"{Path(name).as_uri()}?mode=rw")) as copy:
                database.backup(copy)
            file.write(checksum(file, 0, file.seek(0, os.SEEK_END), _SEED).to_bytes(4))
        os.replace(name, path)
        return True
    except (OSError, sqlite3.Error):
        return False
    finally:
        discard(Path(name))


def discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
