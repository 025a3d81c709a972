"""Reads `state.db`. Each query is over before its rows are used, so that Hermes never waits for long."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct

from otel_hermes.base.errors import Failure, UsageError

FILE_NAME = "state.db"
#: Epoch seconds, in a year that has four digits.
_Time = Annotated[float, msgspec.Meta(ge=0, lt=253402300800)]


class Session(Struct, kw_only=True):
    """A field with no default is a column that every release has."""

    id: str
    started_at: _Time
    source: str | None = None
    parent_session_id: str | None = None
    ended_at: float | None = None
    end_reason: str | None = None
    model: str | None = None
    model_config: str | None = None
    billing_provider: str | None = None
    cwd: str | None = None
    title: str | None = None
    profile_name: str | None = None
    user_id: str | None = None
    chat_id: str | None = None
    chat_type: str | None = None
    origin_json: str | None = None
    #: Without the cached ones.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    estimated_cost_usd: float | None = None
    actual_cost_usd: float | None = None
    cost_status: str | None = None


class Row(Struct, kw_only=True):
    id: int
    session_id: str
    role: str
    content: Any
    tool_calls: str | None
    tool_call_id: str | None
    #: When it was written, which for a copy can be long after it was said.
    timestamp: _Time
    finish_reason: str | None = None
    reasoning: str | None = None
    #: 0 once it was compressed away or undone.
    active: int | None = 1
    #: What others said in a group, with no run.
    observed: int | None = 0
    display_kind: str | None = None
    message_uid: str | None = None


class OddRow(ValueError):
    """A value is not of the kind that Hermes is known to write."""


_Stored = TypeVar("_Stored", Session, Row)


class Database:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection
        self._session_columns = self._columns("sessions", Session)
        self._row_columns = self._columns("messages", Row)

    def sessions(self) -> list[Session]:
        """The oldest first."""
        query = f"SELECT {self._session_columns} FROM sessions ORDER BY started_at"
        try:
            return [_typed(row, Session, "session") for row in self._connection.execute(query).fetchall()]
        except OddRow as error:
            raise UsageError(f"{self._path} is not as Hermes is known to write it: {error}") from None

    def rows(self, session: Session) -> list[Row]:
        query = f"SELECT {self._row_columns} FROM messages WHERE session_id = ? ORDER BY id"
        return [
            _typed(row, Row, "message") for row in self._connection.execute(query, [session.id]).fetchall()
        ]

    def sessions_with_messages(self, since: float = 0.0) -> set[str]:
        query = """SELECT id FROM sessions WHERE EXISTS
                   (SELECT 1 FROM messages WHERE session_id = sessions.id AND timestamp >= ?)"""
        return {session_id for (session_id,) in self._connection.execute(query, [since]).fetchall()}

    def _columns(self, table: str, kind: type[Struct]) -> str:
        present = {row["name"] for row in self._connection.execute(f"PRAGMA table_info({table})").fetchall()}
        if not present:
            # Hermes makes such a file when it is used as a library.
            raise UsageError(f"{self._path} holds no sessions of Hermes': it has no table `{table}`")
        fields = msgspec.structs.fields(kind)
        if missing := [field.name for field in fields if field.required and field.name not in present]:
            raise UsageError(
                f"{self._path} has a layout that this release does not know: the table `{table}` has no "
                f"column `{missing[0]}`. If a newer Hermes wrote it, upgrade otel-hermes"
            )
        return ", ".join(field.name for field in fields if field.name in present)


def _typed(row: sqlite3.Row, kind: type[_Stored], name: str) -> _Stored:
    try:
        return msgspec.convert(dict(row), kind, strict=False)
    except msgspec.ValidationError as error:
        raise OddRow(f"{name} {row['id']}: {str(error).replace('`$.', 'column `')}") from None


@contextlib.contextmanager
def reading(path: Path, wait_s: float = 20.0) -> Iterator[Database]:
    with path.open("rb"):  # SQLite's own message does not say why a file cannot be opened
        path = path.resolve()
    # Even a reader makes two files beside a database in WAL mode. Where it cannot, and they are not
    # there, no Hermes has it open.
    is_at_rest = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro{'&immutable=1' * is_at_rest}"
    try:
        with contextlib.closing(sqlite3.connect(address, timeout=wait_s, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode("utf-8", "replace")
            yield Database(path, connection)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise UsageError(f"{path} is not an SQLite database; Hermes' is named {FILE_NAME}") from None
        if code == sqlite3.SQLITE_CORRUPT:
            raise UsageError(f"{path} is damaged: {error}") from None
        raise Failure(f"cannot read {path}: {error}") from None
