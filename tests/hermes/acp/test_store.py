"""Our table in Hermes' database."""

import contextlib
import sqlite3

import pytest
from support.servers import wait_for

from otel_hermes.hermes.acp import store
from otel_hermes.hermes.acp.matching import Timed


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(
        sqlite3.connect(tmp_path / "state.db", isolation_level=None, check_same_thread=False)
    ) as connection:
        connection.executescript(
            "CREATE TABLE sessions (id TEXT PRIMARY KEY); INSERT INTO sessions VALUES ('s')"
        )
        yield connection


def test_a_write_that_finds_the_database_busy_is_made_later(database, tmp_path, caplog):
    timings = store.Store(tmp_path / "state.db")
    database.execute("BEGIN EXCLUSIVE")
    for seq in (1, 0):  # these return while the lock is held, or the test hangs
        timings.add("s", "run", seq, Timed(f"call {seq}", "p"))
    database.execute("COMMIT")
    assert [row.call for row in wait_for(lambda: timings.rows("s"))] in (["call 0", "call 1"], ["call 1"])
    wait_for(lambda: len(timings.rows("s")) == 2)
    assert not caplog.messages


@pytest.mark.parametrize("trouble", ["locked", "readonly", "not a database"])
def test_a_database_that_cannot_be_used_costs_one_warning(database, tmp_path, caplog, monkeypatch, trouble):
    monkeypatch.setattr(store, "_BUSY_WAIT_S", 0.05)
    path = tmp_path / "state.db"
    if trouble == "locked":
        database.execute("BEGIN EXCLUSIVE")
    else:  # a write version above 2 makes SQLite open a file read-only, even for root
        path.write_bytes(
            path.read_bytes()[:18] + b"\x03" + path.read_bytes()[19:]
            if trouble == "readonly"
            else b"x" * 4096
        )
    timings = store.Store(path)
    for seq in range(3):
        timings.add("s", "run", seq, Timed("call", "p"))
    assert timings.rows("s") == []
    (warning,) = wait_for(lambda: caplog.messages)
    assert trouble in warning
