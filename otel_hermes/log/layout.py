"""The log's file names."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

#: One of our own files. Users may have compressed it since.
DAY_FILE = re.compile(r"(?P<kind>tools|runs|context)-(?P<day>\d{4}-\d\d-\d\d)\.jsonl(?P<gz>\.gz)?")
KINDS = ("tools", "runs", "context")
_DRAFT = ".pruning"
_INDEX = re.compile(r"index-(?P<day>\d{4}-\d\d-\d\d)\.sqlite(?P<draft>\.draft-\w+)?")


def day_of(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(epoch_seconds))


def end_of(day: str) -> float:
    """In epoch seconds. A name like a day's that is no date has no end."""
    try:
        return datetime.fromisoformat(f"{day}T00:00Z").timestamp() + 86400
    except ValueError:
        return math.inf


def file_name(kind: str, day: str) -> str:
    return f"{kind}-{day}.jsonl"


def index_name(day: str) -> str:
    return f"index-{day}.sqlite"


def indexes(folder: Path) -> Iterator[tuple[Path, str, bool]]:
    """Each index in a folder, with its day and whether it is a draft that a reader was writing."""
    for path in sorted(folder.glob("index-*")):
        if name := _INDEX.fullmatch(path.name):
            yield path, name["day"], bool(name["draft"])


def draft_of(path: Path) -> Path:
    """Where `prune` writes what is to stay of a file."""
    return path.with_name(path.name + _DRAFT)


def drafts(folder: Path) -> Iterator[tuple[Path, str]]:
    """Each draft in a folder, with the name of its file. Earlier releases kept theirs in hidden folders."""
    for path in (*folder.glob(f"*{_DRAFT}"), *folder.glob(".prune-*/*")):
        yield path, path.name.removesuffix(_DRAFT)


def delete(path: Path) -> None:
    """A file or a draft, with the hidden folder that it may be in."""
    path.unlink(missing_ok=True)
    if path.parent.name.startswith(".prune-"):
        with contextlib.suppress(OSError):
            path.parent.rmdir()
