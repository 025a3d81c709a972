"""Timing, in a table of our own in Hermes' `state.db`.

Hermes deletes and reinserts a session's messages, so their row ids and any added column are lost,
and extra keys in a message reach the provider. A row here goes when its session does. Hermes' own
connection is not used: its write helper can block for 15 s.
"""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes.acp.matching import Timed

#: The name carries the format's version. A later format gets a table of its own.
TABLE = "otel_hermes_acp_timing_v1"
_TIMED = "call_digest, prompt_digest, result_digest, started_at, completed_at, duration_ms"
_COLUMNS = f"run_id, seq, run_started, {_TIMED}"
_CREATE = f"""CREATE TABLE IF NOT EXISTS {TABLE} (
    session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    run_started INTEGER NOT NULL,
    call_digest TEXT NOT NULL,
    prompt_digest TEXT NOT NULL,
    result_digest TEXT,
    started_at TEXT,
    completed_at TEXT,
    duration_ms REAL,
    PRIMARY KEY (session_id, run_id, seq)
)"""
_BUSY_WAIT_S = 5.0

Write = tuple[str, Sequence[Sequence[Any]]]


@contextlib.contextmanager
def _connect(path: Path, wait_s: float) -> Iterator[sqlite3.Connection]:
    """A connection for each use, so that Hermes is free to move, repair or replace the file."""
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw", timeout=wait_s, uri=True, isolation_level=None
    )
    try:
        yield connection
    finally:
        connection.close()


def _warn(path: Path, error: sqlite3.Error) -> None:
    guard.warn_once(f"ACP {path}", f"ACP timing is incomplete because {path} cannot be used: {error}")


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        #: Writes that found the database busy. A thread makes them, in order.
        self._backlog: deque[Write] = deque()

    def add(self, session_id: str, run_id: str, seq: int, row: Timed) -> None:
        # Runs are ordered by the row id at which each began: the wall clock can step back.
        self._write(
            f"""INSERT OR REPLACE INTO {TABLE} (session_id, {_COLUMNS}) VALUES (?1, ?2, ?3, coalesce(
                (SELECT run_started FROM {TABLE} WHERE session_id = ?1 AND run_id = ?2 LIMIT 1),
                (SELECT max(rowid) + 1 FROM {TABLE}), 0), ?4, ?5, NULL, ?6, ?7, ?8)""",
            [
                (
                    session_id,
                    run_id,
                    seq,
                    row.call,
                    row.prompt,
                    row.started_at,
                    row.completed_at,
                    row.duration_ms,
                )
            ],
        )

    def add_results(self, session_id: str, run_id: str, digests: dict[int, str]) -> None:
        self._write(
            f"UPDATE {TABLE} SET result_digest = ? WHERE session_id = ? AND run_id = ? AND seq = ?",
            [(result, session_id, run_id, seq) for seq, result in digests.items()],
        )

    def copy(self, session_id: str, fork_id: str) -> None:
        self._write(
            f"INSERT OR IGNORE INTO {TABLE} (session_id, {_COLUMNS}) "
            f"SELECT ?, {_COLUMNS} FROM {TABLE} WHERE session_id = ? ORDER BY rowid",
            [(fork_id, session_id)],
        )

    def rows(self, session_id: str) -> list[Timed]:
        """In the order asked."""
        deadline = time.monotonic() + 0.25
        while self._backlog and time.monotonic() < deadline:
            time.sleep(0.005)
        try:
            with _connect(self._path, 0.25) as connection:
                if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (TABLE,)).fetchone():
                    return []
                found = connection.execute(
                    f"SELECT {_TIMED} FROM {TABLE} WHERE session_id = ? ORDER BY run_started, seq",
                    (session_id,),
                )
                return [Timed(*row) for row in found]
        except sqlite3.Error as error:
            _warn(self._path, error)
            return []

    def _write(self, statement: str, values: Sequence[Sequence[Any]]) -> None:
        """At once if the database is free, so that `kill -9` loses nothing. The tool never waits for it."""
        with self._lock:
            if not self._backlog and self._attempt([(statement, values)], 0.0):
                return
            self._backlog.append((statement, values))
            if len(self._backlog) == 1:
                threading.Thread(target=self._catch_up, name="otel-hermes-acp", daemon=True).start()

    def _catch_up(self) -> None:
        while True:
            with self._lock:
                writes = list(self._backlog)
            with guard.Guard("ACP timing"):
                self._attempt(writes, _BUSY_WAIT_S)
            with self._lock:
                for _ in writes:
                    self._backlog.popleft()
                if not self._backlog:
                    return

    def _attempt(self, writes: list[Write], wait_s: float) -> bool:
        """False if it is worth trying again, with a wait."""
        try:
            with _connect(self._path, wait_s) as connection:
                for pragma in ("foreign_keys = ON", "synchronous = NORMAL", "wal_autocheckpoint = 0"):
                    connection.execute(f"PRAGMA {pragma}")
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(_CREATE)
                for statement, values in writes:
                    with contextlib.suppress(sqlite3.IntegrityError):  # the session is gone
                        connection.executemany(statement, values)
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            if not wait_s and getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                return False
            _warn(self._path, error)
        return True


_stores: dict[Path, Store] = {}


def store_for(database: Any) -> Store | None:
    """The store in one of Hermes' `SessionDB` objects."""
    if (path := getattr(database, "db_path", None)) is None:
        return None
    return _stores.setdefault(Path(path), Store(Path(path)))
