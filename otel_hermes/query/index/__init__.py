"""The index: one SQLite database for each day, which says where in the day's files everything is.

Readers bring it up to date before each question. Where it cannot be kept in the log folder, or is not worth
keeping, they build the same tables for themselves. So every question is answered in one way.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from otel_hermes.log import layout
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.query.index import schema, searching, storage
from otel_hermes.query.index.building import Builder, Mark, marks_that_hold
from otel_hermes.query.index.day import Day, changed_meanwhile
from otel_hermes.query.index.files import LogFile
from otel_hermes.query.index.schema import IS_LISTED, NEWEST_FIRST, OLDEST_FIRST, Database, storable

__all__ = [
    "IS_LISTED",
    "NEWEST_FIRST",
    "OLDEST_FIRST",
    "Day",
    "changed_meanwhile",
    "discard_outdated",
    "is_worth_using",
    "may_hold",
    "opened",
    "storable",
]

#: A smaller day is read in a few milliseconds, and its index would be over a quarter of its size.
KEPT_FROM_BYTES = 64 << 10
#: Each holds up to 2 MB of memory. In a log of more days than this, the small ones get a file too.
MOST_UNSAVED = 50
#: A draft of this age is one that a killed reader left.
_ABANDONED_AFTER_S = 3600


@dataclass
class _Reader:
    """What is remembered between the questions to one `Source`, by a day's first file."""

    unsaved: dict[Path, Database] = field(default_factory=dict)
    #: A pipe can be read only once.
    pipes: dict[Path, LogFile] = field(default_factory=dict)
    warned_about: set[Path] = field(default_factory=set)
    counted: set[Path] = field(default_factory=set)


_readers: WeakKeyDictionary[Source, _Reader] = WeakKeyDictionary()


@contextlib.contextmanager
def opened(source: Source, files: DayFiles, warn_about: Sequence[Path] | None = None) -> Iterator[Day]:
    """The day's index, up to date. Damaged lines are reported once, by default those of all its files."""
    if (reader := _readers.get(source)) is None:
        reader = _readers[source] = _Reader()
        _discard_leftovers(source)
    with contextlib.ExitStack() as held:
        logs = []
        for path in files.paths:
            logs.append(log := reader.pipes.get(path) or LogFile(path, alone=path == source.path))
            if log.is_pipe:
                reader.pipes[path] = log
            else:
                held.callback(log.close)
        day = Day(_up_to_date(source, files, logs, reader), logs)
        for log in logs:
            if log.path not in reader.warned_about and (
                warn_about is None or log.path in warn_about or files.day is None
            ):
                day.report_damage(log, alone=log.path == source.path)
                reader.warned_about.add(log.path)
        yield day


def is_worth_using(source: Source, files: DayFiles) -> bool:
    """False if a large index would have to be built for one question, and then thrown away."""
    if not files.paths or (source in _readers and files.paths[0] in _readers[source].unsaved):
        return True
    if files.day is None:
        return False
    return os.access(source.folder, os.W_OK) or (source.folder / layout.index_name(files.day)).exists()


def may_hold(source: Source, files: DayFiles, text: str) -> bool:
    """Spares a reader of a read-only folder the building of an index for a day that lacks the text."""
    if files.day is None or is_worth_using(source, files):
        return True
    logs = (LogFile(path, alone=False) for path in files.paths)
    return any(next(searching.stretches(log, text.casefold()), None) for log in logs)


def discard_outdated(folder: Path) -> None:
    """Deletes every index that may know of lines which are gone."""
    days = {files.day: files for files in Source(folder).days}
    for path, day, is_draft in layout.indexes(folder):
        database = storage.read(path) if day in days and not is_draft else None
        holds = database and marks_that_hold(database, [LogFile(each, False) for each in days[day].paths])
        del database  # Windows deletes no open file
        if not holds:
            path.unlink(missing_ok=True)


def _discard_leftovers(source: Source) -> None:
    """Those of days that were deleted by hand, or by a release that knows of no index."""
    if source.path.is_dir():
        days = {files.day for files in source.days if files.paths}
        for path, day, is_draft in layout.indexes(source.path):
            with contextlib.suppress(OSError):
                if day not in days or (is_draft and time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S):
                    path.unlink()


def _up_to_date(source: Source, files: DayFiles, logs: list[LogFile], reader: _Reader) -> Database:
    key = logs[0].path if logs else source.path
    path = source.folder / layout.index_name(files.day) if files.day else None
    old = reader.unsaved.get(key) or (storage.read(path) if path else None)
    marks = marks_that_hold(old, logs) if old else None
    if source.progress and key not in reader.counted:
        source.progress(sum(mark.size for mark in marks or ()))
    reader.counted.add(key)
    if old and marks and [(m.stamp, m.size) for m in marks] == [(log.stamp, log.size) for log in logs]:
        return old
    try:
        database = _build("", old, marks, source, files, logs)  # spills into a file with no name
    except sqlite3.OperationalError:  # there is no room for that
        database = _build(":memory:", old, marks, source, files, logs)
    del old
    if key in reader.unsaved or len(reader.unsaved) < MOST_UNSAVED:
        reader.unsaved[key] = database
    if path:
        is_wanted = len(source.days) > MOST_UNSAVED or sum(log.size for log in logs) >= KEPT_FROM_BYTES
        is_saved = is_wanted and storage.write(database, path)
        # `prune` and retention delete an index after its lines, which may have been before this was saved.
        if is_saved and all(log.is_in_place() for log in logs):
            reader.unsaved.pop(key, None)
        elif is_saved or not marks:
            storage.discard(path)
    return database


def _build(
    uri: str,
    old: Database | None,
    marks: list[Mark] | None,
    source: Source,
    files: DayFiles,
    logs: list[LogFile],
) -> Database:
    database = schema.connect(uri)
    if old and marks:
        old.backup(database)
    else:
        database.executescript(schema.TABLES)
        marks = [Mark(number, log.path.name) for number, log in enumerate(logs)]
    Builder(Day(database, logs), source.progress).catch_up(files, marks)
    return database
