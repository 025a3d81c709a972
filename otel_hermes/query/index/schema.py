"""The tables of one day's index. They hold ids, names, numbers and where each line is, and no content."""

from __future__ import annotations

import sqlite3
from typing import Any

from otel_hermes.model.usage import Spending

#: Raise this when the tables stay the same but are filled differently.
REVISION = 1

SPENT = Spending.__struct_fields__
#: Those that every call is given. The others have a default, since binding values takes much of a build.
CALL_COLUMNS = ("place", "length", "run", "tool", "outcome", "session", "time", "duration", "sketch")

TABLES = f"""
-- Each table takes at least a page, which counts in a small day.
PRAGMA page_size = 1024;
-- How far each of the day's files has been read.
CREATE TABLE files (
    number INTEGER PRIMARY KEY, name, stamp, size, checksum, lines, can_go_on, any_read, failure
);
CREATE TABLE damaged (place INTEGER PRIMARY KEY, length, line_number);

-- With no start on record, `start_place` is that of the line that stands in for it.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, run_id UNIQUE, started_at, has_start, failed, tokens, cost, duration, kind,
    is_subagent, parent_run_id, session_id, last_session_id, history_length, trace_id, platform,
    user_id, user_name, job_id, job_name, tags, first_model, last_model,
    start_place, start_length, end_place, end_length, places
);
CREATE TABLE spending (
    run INTEGER, number, is_replay, model, task, requests, errors,
    {", ".join(f"{name} REAL" for name in SPENT)},
    PRIMARY KEY (run, number)
) WITHOUT ROWID;
-- Where compression gave a session a new id.
CREATE TABLE moves (old, new, PRIMARY KEY (old, new)) WITHOUT ROWID;

CREATE TABLE names (id INTEGER PRIMARY KEY, kind, name, UNIQUE (kind, name));
-- `tool`, `outcome` and `session` are numbers of names. `seq` is NULL where the line has its own.
-- Unless `run` has the type of `runs.id`, SQLite compares the two without the help of an index.
CREATE TABLE calls (
    place INTEGER PRIMARY KEY, length, run INTEGER, tool, outcome, session, time, duration, sketch,
    is_nested DEFAULT 0, is_replayed DEFAULT 0, seq
);
CREATE INDEX calls_by_run ON calls (run);
-- The calls that were not replayed, a batch at a time. `durations` is a sorted array of doubles.
CREATE TABLE tallies (tool, outcome, count, earliest, latest, durations);
"""

#: A request that ended after its run was pruned is no run.
IS_LISTED = "(has_start OR end_place NOT NULL OR EXISTS (SELECT 1 FROM calls WHERE run = runs.id))"
OLDEST_FIRST = "started_at, start_place"
NEWEST_FIRST = "started_at DESC, start_place DESC"

_OFFSET_BITS = 44


def place_of(file_number: int, offset: int) -> int:
    """Sorts in the order logged. A line that lost its line break has a second record, at the next place."""
    return (file_number << _OFFSET_BITS | offset) << 1


def split_place(place: int) -> tuple[int, int, int]:
    """The file's number, the line's offset, and which of the line's records it is."""
    return place >> _OFFSET_BITS + 1, place >> 1 & (1 << _OFFSET_BITS) - 1, place & 1


def storable(value: Any) -> Any:
    """SQLite takes no lone surrogate, and no integer of over 64 bits."""
    if type(value) is str and not value.isascii():
        return value.encode("utf-8", "backslashreplace").decode()
    if type(value) is int and value.bit_length() > 63:
        return max(-(2**63), min(value, 2**63 - 1))
    return value


class Database(sqlite3.Connection):
    """Open for as long as anything refers to it, be it only a cursor."""

    def __del__(self) -> None:
        self.close()


def connect(uri: str) -> Database:
    database = sqlite3.connect(uri, uri=True, factory=Database, check_same_thread=False, isolation_level=None)
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY")
    return database
