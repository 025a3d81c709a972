"""Keeps the log folder within its size."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from pathlib import Path

from otel_hermes.base import guard
from otel_hermes.log import layout


def enforce(folder: Path, max_bytes: float, day_in_use: str) -> None:
    """Delete the oldest whole days of our own files, never today's, until the rest fit."""
    days: defaultdict[str, dict[Path, int]] = defaultdict(dict)
    with contextlib.suppress(OSError):  # no folder yet, or one that the writer will warn about
        for path in folder.iterdir():
            if (name := layout.DAY_FILE.fullmatch(path.name)) and not name["gz"] and path.is_file():
                days[name["day"]][path] = path.stat().st_size
    total = sum(size for files in days.values() for size in files.values())
    for day in sorted(days):
        if total <= max_bytes or day >= min(day_in_use, layout.day_of(time.time())):
            return
        for path, size in days[day].items():
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                guard.warn_once(f"log {folder}", f"cannot delete the old log {path}: {error.strerror}")
                return
            total -= size
