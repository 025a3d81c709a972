"""Keeps the log folder within its size."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from pathlib import Path

import msgspec

from otel_hermes.base import guard
from otel_hermes.log import layout

#: A day with no line for this long has no run that is still going, and is deleted unread.
_LONGEST_SILENCE_S = 7 * 86400
#: The same for yesterday, if the run's process cannot be seen, as in another container.
_UNSEEN_SILENCE_S = 3600
#: A process's start time moves with the wall clock.
_CLOCK_SLACK_S = 60


class _RunLine(msgspec.Struct):
    type: str
    run_id: str
    pid: int | None = None


def enforce(folder: Path, max_bytes: float, day_in_use: str) -> None:
    """Delete the oldest whole days of our own files, never today's, until the rest fit.

    A day with a run that is still going is left for later, and no newer one goes in its place.
    """
    days: defaultdict[str, dict[Path, int]] = defaultdict(dict)
    with contextlib.suppress(OSError):  # no folder yet, or one that the writer will warn about
        for path in folder.iterdir():
            if (name := layout.DAY_FILE.fullmatch(path.name)) and not name["gz"] and path.is_file():
                days[name["day"]][path] = path.stat().st_size
    total = sum(size for files in days.values() for size in files.values())
    for day in sorted(days):
        if total <= max_bytes or day >= min(day_in_use, layout.day_of(time.time())):
            return
        total -= sum(days[day].values())
        try:
            _delete_unless_in_use(folder, day, list(days[day]))
        except FileNotFoundError:
            pass  # another process was faster
        except OSError as error:
            message = f"cannot delete the old log {error.filename or folder}: {error.strerror}"
            guard.warn_once(f"retention {folder}", message)
            return


def _delete_unless_in_use(folder: Path, day: str, paths: list[Path]) -> None:
    runs = folder / layout.file_name("runs", day)
    if runs in paths and _has_live_run(runs, day, max(path.stat().st_mtime for path in paths)):
        return
    names = {path.name for path in paths}
    for path in (*(draft for draft, name in layout.drafts(folder) if name in names), *paths):
        layout.delete(path)
    for index in (path for path, its_day, _ in layout.indexes(folder) if its_day == day):
        layout.delete(index)


def _has_live_run(runs: Path, day: str, last_written: float) -> bool:
    """Told from the log itself, so that it costs a run nothing and holds for runs of any release."""
    now = time.time()
    if now - last_written > _LONGEST_SILENCE_S or not (pids := _pids_of_unfinished_runs(runs)):
        return False
    if day == layout.day_of(now - 86400) and now - last_written < _UNSEEN_SILENCE_S:
        return True
    return any(_has_lived_since(last_written, pid) for pid in pids if pid)


def _pids_of_unfinished_runs(path: Path) -> set[int | None]:
    """This runs on the agent's thread, so it builds no whole records."""
    started: dict[str, int | None] = {}
    ended = set()
    decode = msgspec.json.Decoder(_RunLine).decode
    with path.open("rb", buffering=1 << 18) as file:
        for text in file:
            try:
                line = decode(text)
            except (ValueError, RecursionError):
                continue
            if line.type == "run_start":
                started[line.run_id] = line.pid
            elif line.type == "run_end":
                ended.add(line.run_id)
    return {pid for run_id, pid in started.items() if run_id not in ended}


def _has_lived_since(moment: float, pid: int) -> bool:
    """A process that began later only has the same number."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.create_time() <= moment + _CLOCK_SLACK_S and process.status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except (psutil.Error, ValueError, OverflowError):
        return False
