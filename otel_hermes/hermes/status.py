"""What a gateway or an ACP server says of itself, in a small file that `doctor` reads. It holds no secret."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psutil

_FOLDER = "otel-hermes-status"


class Problem(msgspec.Struct, frozen=True):
    detail: str
    fix: str


class Setting(msgspec.Struct, frozen=True):
    shown: str
    #: Tells two masked values apart.
    fingerprint: str


class Export(msgspec.Struct):
    #: Where spans go, or None if nowhere.
    destination: str | None = None
    #: The counts are known only for our own queue, and only once a run has used it.
    delivered: int | None = None
    waiting: int = 0
    dropped: int = 0
    #: Why the latest attempt failed.
    failure: str | None = None


class Status(msgspec.Struct):
    """A process of another release may have written it, so a new field needs a default."""

    pid: int
    #: With the pid, this names one process: pids are reused.
    created_at: float
    role: str
    version: str
    #: The names of the patch points that took.
    patched: list[str] = []
    problems: dict[str, Problem] = {}
    settings: dict[str, Setting] = {}
    export: Export = msgspec.field(default_factory=Export)


def write(home: Path, status: Status) -> None:
    """Whole or not at all, with mode 0600. A home that was deleted stays so."""
    path, data = home / _FOLDER / f"{status.pid}.json", msgspec.json.encode(status)
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    path.parent.mkdir(0o700, exist_ok=True)
    draft = path.with_suffix(".new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
    draft.replace(path)


def remove(home: Path) -> None:
    (home / _FOLDER / f"{os.getpid()}.json").unlink(missing_ok=True)


def read_all(home: Path) -> list[Status]:
    """Of the processes that are alive."""
    return [status for _, status in _files(home) if status]


def remove_stale(home: Path) -> None:
    for path, status in _files(home):
        if status is None:
            path.unlink(missing_ok=True)


def _files(home: Path) -> Iterator[tuple[Path, Status | None]]:
    for path in sorted((home / _FOLDER).glob("*.json")):
        try:
            status = msgspec.json.decode(path.read_bytes(), type=Status)
            process = psutil.Process(status.pid)
            is_same = abs(process.create_time() - status.created_at) < 1.5  # it moves with the wall clock
            yield path, status if is_same and process.status() != psutil.STATUS_ZOMBIE else None
        except (OSError, ValueError, OverflowError, msgspec.MsgspecError, psutil.Error):
            yield path, None
