"""Hermes' `state.db`, used without making anyone wait.

Hermes' own connection is not used: its write helper can block for 15 s.
"""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from otel_hermes.base import guard

_READ_WAIT_S = 0.25
#: How long a write can find the database busy before that is worth a warning.
_BUSY_WAIT_S = 5.0
_LONGEST_BACKLOG = 10_000

#: A statement, and each set of values to run it with.
Write = tuple[str, Sequence[Mapping[str, Any]]]


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


class Database:
    def __init__(self, path: Path, schema: Sequence[str]) -> None:
        self.path, self._schema = path, schema
        self._lock = threading.Lock()
        #: Writes that found the database busy. A thread makes them, in order.
        self._backlog: deque[Write] = deque()

    def read(self, table: str, query: str, values: Mapping[str, Any]) -> list[Any]:
        """No rows while the table is yet to be made."""
        deadline = time.monotonic() + _READ_WAIT_S
        while self._backlog and time.monotonic() < deadline:
            time.sleep(0.005)
        if not self.path.exists():
            return []
        try:
            with self._connect(_READ_WAIT_S) as connection:
                if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone():
                    return []
                return connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            self._warn(error)
            return []

    def is_busy(self) -> bool:
        """Whether another process may have writes waiting."""
        try:
            with self._connect(0.02) as connection:
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            return _is_busy(error)
        return False

    def write(self, *writes: Write) -> None:
        """At once if the database is free, so that `kill -9` loses nothing. The tool never waits for it."""
        with self._lock:
            if len(self._backlog) >= _LONGEST_BACKLOG:
                self._warn("it has been busy for too long")
            elif self._backlog:
                self._backlog += writes
            elif not self._attempt(writes, 0.0):
                self._backlog += writes
                threading.Thread(target=self._catch_up, name="otel-hermes-acp", daemon=True).start()

    def _catch_up(self) -> None:
        while True:
            with self._lock:
                writes = list(self._backlog)
            with guard.Guard("ACP timing"):
                if not self._attempt(writes, _BUSY_WAIT_S):
                    self._warn("database is locked")
                    continue
            with self._lock:
                for _ in writes:
                    self._backlog.popleft()
                if not self._backlog:
                    return

    def _attempt(self, writes: Sequence[Write], wait_s: float) -> bool:
        """False if it is worth trying again."""
        try:
            with self._connect(wait_s) as connection:
                for pragma in ("foreign_keys = ON", "synchronous = NORMAL", "wal_autocheckpoint = 0"):
                    connection.execute(f"PRAGMA {pragma}")
                connection.execute("BEGIN IMMEDIATE")
                for statement in self._schema:
                    connection.execute(statement)
                for statement, values in writes:
                    with contextlib.suppress(sqlite3.IntegrityError):  # the session is gone
                        connection.executemany(statement, values)
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            if _is_busy(error):
                return False
            self._warn(error)
        return True

    @contextlib.contextmanager
    def _connect(self, wait_s: float) -> Iterator[sqlite3.Connection]:
        """A connection for each use, so that Hermes is free to move, repair or replace the file."""
        connection = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode=rw", timeout=wait_s, uri=True, isolation_level=None
        )
        try:
            yield connection
        finally:
            connection.close()

    def _warn(self, cause: object) -> None:
        guard.warn_once(
            f"ACP {self.path}", f"ACP timing is incomplete because {self.path} cannot be used: {cause}"
        )
