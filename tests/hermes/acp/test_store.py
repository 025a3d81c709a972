"""Our tables in Hermes' database."""

import contextlib
import json
import sqlite3

import pytest
from support.servers import wait_for

from otel_hermes.hermes.acp import database as databases
from otel_hermes.hermes.acp.matching import Timed
from otel_hermes.hermes.acp.store import Announcement, CallKey, Store


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(
        sqlite3.connect(tmp_path / "state.db", isolation_level=None, check_same_thread=False)
    ) as connection:
        columns = "id TEXT PRIMARY KEY, parent_session_id, started_at, end_reason, model_config"
        connection.executescript(f"CREATE TABLE sessions ({columns}); INSERT INTO sessions (id) VALUES ('s')")
        yield connection


@pytest.fixture
def timings(tmp_path):
    return Store(tmp_path / "state.db")


def test_a_write_that_finds_the_database_busy_is_made_later(database, timings, caplog):
    database.execute("BEGIN EXCLUSIVE")
    for seq in (1, 0):  # these return while the lock is held, or the test hangs
        timings.put(CallKey("s", "run", seq), Timed(f"call {seq}", "p"))
    assert timings.database.is_busy()
    database.execute("COMMIT")
    assert [row.call for row in wait_for(lambda: timings.rows("s"))] in (["call 0", "call 1"], ["call 1"])
    wait_for(lambda: len(timings.rows("s")) == 2 and not timings.database.is_busy())
    assert not caplog.messages


def test_a_long_lock_costs_a_warning_and_only_what_the_backlog_cannot_hold(
    database, timings, caplog, monkeypatch
):
    monkeypatch.setattr(databases, "_BUSY_WAIT_S", 0.05)
    monkeypatch.setattr(databases, "_LONGEST_BACKLOG", 3)
    database.execute("BEGIN EXCLUSIVE")
    timings.put(CallKey("s", "run", 0), Timed("call", "p"))
    wait_for(lambda: caplog.messages)
    for seq in range(1, 9):
        timings.put(CallKey("s", "run", seq), Timed("call", "p"))
    assert timings.rows("s") == []
    database.execute("COMMIT")
    wait_for(lambda: len(timings.rows("s")) == 3)
    (warning,) = caplog.messages
    assert "locked" in warning


@pytest.mark.parametrize("trouble", ["readonly", "not a database"])
def test_a_database_that_cannot_be_used_costs_one_warning(database, timings, caplog, trouble):
    path = timings.database.path
    # A write version above 2 makes SQLite open a file read-only, even for root.
    read_only = path.read_bytes()[:18] + b"\x03" + path.read_bytes()[19:]
    path.write_bytes(read_only if trouble == "readonly" else b"x" * 4096)
    for seq in range(3):
        timings.put(CallKey("s", "run", seq), Timed("call", "p"))
    assert timings.rows("s") == []
    (warning,) = caplog.messages
    assert trouble in warning


def test_which_sessions_share_their_timing(database, timings):
    """Each session has one call, made a second after it began."""

    def add(session, parent, began, ended=None, branched=False):
        config = json.dumps({"_branched_from": parent}) if branched else "not JSON"
        database.execute(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", (session, parent, began, ended, config)
        )
        timing = Timed(session, "p", started_at=f"1970-01-01T00:00:{began + 1}.000000Z")
        timings.put_announced(CallKey(session, session, 0), "call_0", Announcement(began + 1, None, timing))

    def calls(session):
        timings.inherit(session)
        return [row.call for row in timings.rows(session)], len(timings.announcements(session, "call_0", 0))

    add("root", None, 10, "compression")
    add("compressed", "root", 20, "session_reset")
    add("fork", "compressed", 25, branched=True)
    add("reset", "compressed", 30)
    add("fork of fork", "fork", 40, branched=True)
    add("circle", "circle", 50, "compression")
    assert calls("root") == calls("reset") == (["root", "compressed", "reset"], 3)
    assert (
        calls("fork of fork") == calls("fork of fork") == (["root", "compressed", "fork", "fork of fork"], 1)
    )
    assert calls("fork") == (["root", "compressed", "fork"], 1)
    assert (calls("circle"), calls("unknown")) == ((["circle"], 1), ([], 0))
