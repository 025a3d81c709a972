"""Timing, in tables of our own in Hermes' `state.db`.

Hermes deletes and reinserts a session's messages, so their row ids and any added column are lost,
and extra keys in a message reach the provider. A row here goes when its session does.
"""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import NamedTuple

from otel_hermes.base.times import nanoseconds, rfc3339
from otel_hermes.hermes.acp.database import Database, Write
from otel_hermes.hermes.acp.matching import Timed, id_digest

# A name carries its format's version. A later format gets a table of its own.
#: Each call in a session's history. A fork gets copies.
TABLE = "otel_hermes_acp_timing_v1"
#: Each call that Hermes announced, which is to say each live start frame. A fork has only its own.
ANNOUNCED = "otel_hermes_acp_announced_v1"

_KEY = """session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    seq INTEGER NOT NULL"""
_SCHEMA = (
    f"""CREATE TABLE IF NOT EXISTS {TABLE} (
    {_KEY},
    run_started INTEGER NOT NULL,
    call_digest TEXT NOT NULL,
    prompt_digest TEXT NOT NULL,
    result_digest TEXT,
    started_at TEXT,
    completed_at TEXT,
    duration_ms REAL,
    PRIMARY KEY (session_id, run_id, seq)
)""",
    f"""CREATE TABLE IF NOT EXISTS {ANNOUNCED} (
    {_KEY},
    id_digest TEXT NOT NULL,
    announced_at REAL NOT NULL,
    settled_at REAL,
    PRIMARY KEY (session_id, run_id, seq)
)""",
    f"CREATE INDEX IF NOT EXISTS {ANNOUNCED}_by_id ON {ANNOUNCED} (session_id, id_digest, announced_at)",
)
_TIMES = "started_at, completed_at, duration_ms"
_TIMED = f"call_digest, prompt_digest, result_digest, {_TIMES}"
_COLUMNS = f"run_id, seq, run_started, {_TIMED}"

#: The sessions that an editor takes for one. Compression and reset go on in a child session, which a
#: daemon then runs the agent under, while the editor keeps the id that it had.
_CONVERSATION = """WITH RECURSIVE conversation(id) AS (
    SELECT :session
    UNION
    SELECT CASE conversation.id WHEN child.id THEN parent.id ELSE child.id END
    FROM conversation
    JOIN sessions child ON child.id = conversation.id OR child.parent_session_id = conversation.id
    JOIN sessions parent ON parent.id = child.parent_session_id
    WHERE parent.end_reason IN ('compression', 'session_reset') AND parent.id IS NOT
        CASE WHEN json_valid(child.model_config) THEN json_extract(child.model_config, '$._branched_from') END
)"""


class CallKey(NamedTuple):
    session: str
    run: str
    seq: int


@dataclasses.dataclass(slots=True, eq=False)
class Announcement:
    """Its times are read from the wall clock, which the process that sends the frames reads too."""

    announced_at: float
    settled_at: float | None
    timing: Timed


class Store:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, _SCHEMA)

    def put(self, key: CallKey, timing: Timed) -> None:
        self.database.write(_timing_row(key, timing))

    def put_announced(self, key: CallKey, call_id: str, announcement: Announcement) -> None:
        """A `seq` below 0 stands for a call that is not in the history, and has no timing."""
        statement = f"""INSERT OR REPLACE INTO {ANNOUNCED}
            VALUES (:session, :run, :seq, :id, :announced_at, :settled_at)"""
        values = {
            **key._asdict(),
            "id": id_digest(call_id),
            "announced_at": announcement.announced_at,
            "settled_at": announcement.settled_at,
        }
        timing = [_timing_row(key, announcement.timing)] if key.seq >= 0 else []
        self.database.write(*timing, (statement, [values]))

    def add_results(self, session_id: str, run_id: str, digests: dict[int, str]) -> None:
        statement = f"""UPDATE {TABLE} SET result_digest = :result
            WHERE session_id = :session AND run_id = :run AND seq = :seq"""
        run = {"session": session_id, "run": run_id}
        self.database.write(
            (statement, [{**run, "seq": seq, "result": each} for seq, each in digests.items()])
        )

    def copy(self, session_id: str, fork_id: str, forked_at: float | None = None) -> None:
        statement = f"""INSERT OR IGNORE INTO {TABLE} (session_id, {_COLUMNS})
            {_CONVERSATION} SELECT :fork, {_COLUMNS} FROM {TABLE}
            WHERE session_id IN conversation AND coalesce(started_at <= :until, TRUE) ORDER BY rowid"""
        until = forked_at and rfc3339(nanoseconds(forked_at))
        self.database.write((statement, [{"session": session_id, "fork": fork_id, "until": until}]))

    def inherit(self, session_id: str) -> None:
        """Gives a fork that names its parent, as a daemon's do, the timing that it was forked with."""
        query = f"""{_CONVERSATION} SELECT id, parent_session_id, started_at FROM sessions
            WHERE id IN conversation AND parent_session_id NOT IN conversation"""
        forks: list[tuple[str, str, float]] = []
        while (found := self.database.read(TABLE, query, {"session": session_id})) and found[0] not in forks:
            forks.append(found[0])
            session_id = found[0][1]
        for fork_id, parent_id, forked_at in reversed(forks):
            self.copy(parent_id, fork_id, forked_at)

    def rows(self, session_id: str) -> list[Timed]:
        """In the order asked."""
        query = f"""{_CONVERSATION} SELECT {_TIMED} FROM {TABLE}
            WHERE session_id IN conversation ORDER BY run_started, seq"""
        return [Timed(*row) for row in self.database.read(TABLE, query, {"session": session_id})]

    def announcements(self, session_id: str, call_id: str, since: float) -> list[Announcement]:
        """Those of the calls with this id, in order."""
        query = f"""{_CONVERSATION} SELECT announced_at, settled_at, {_TIMES}
            FROM {ANNOUNCED} LEFT JOIN {TABLE} USING (session_id, run_id, seq)
            WHERE session_id IN conversation AND id_digest = :id AND announced_at >= :since
            ORDER BY announced_at"""
        values = {"session": session_id, "id": id_digest(call_id), "since": since}
        return [
            Announcement(announced_at, settled_at, Timed("", "", None, *times))
            for announced_at, settled_at, *times in self.database.read(ANNOUNCED, query, values)
        ]


def _timing_row(key: CallKey, timing: Timed) -> Write:
    # Runs are ordered by the row id at which each began: the wall clock can step back.
    statement = f"""INSERT OR REPLACE INTO {TABLE} (session_id, {_COLUMNS}) VALUES (:session, :run, :seq,
        coalesce(
            (SELECT run_started FROM {TABLE} WHERE session_id = :session AND run_id = :run LIMIT 1),
            (SELECT max(rowid) + 1 FROM {TABLE}), 0),
        :call, :prompt, :result, :started_at, :completed_at, :duration_ms)"""
    return statement, [{**key._asdict(), **dataclasses.asdict(timing)}]


_stores: dict[Path, Store] = {}


def store_in(home: Path) -> Store:
    return _stores.setdefault(home, Store(home / "state.db"))
