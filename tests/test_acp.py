"""Timing on ACP frames."""

import asyncio
import contextlib
import gzip
import json
import sqlite3
from pathlib import Path

import pytest
from support.editor import editor
from support.servers import DONE, call, reply, wait_for

from otel_hermes.hermes.acp import matching, store
from otel_hermes.hermes.acp.matching import Timed

FIXTURES = Path(__file__).parent / "fixtures"


def shell(command, id="call_0"):
    return call("terminal", id=id, command=command)


def durations(calls):
    return [(update or {}).get("durationMs") for _, update in calls]


def query(home, statement):
    with contextlib.closing(sqlite3.connect(home.path / "state.db")) as database:
        return database.execute(statement).fetchall()


def test_prompt_kill_restart_load_fork_and_delete(home, model):
    (home.work / "a.txt").write_text("a")
    prompt = model.script(
        reply(shell("sleep 0.3")),
        reply(shell("sleep 0.3")),
        reply(shell("echo veto"), shell("exit 3", "call_1")),
        reply(
            call("read_file", id="call_0", path="a.txt"), call("read_file", id="call_1", path="missing.txt")
        ),
        reply(call("write_file", id="call_0", path="b.txt", content="the user will refuse this")),
        DONE,
    )
    other_prompt = model.script(reply(shell("sleep 0.6")), DONE)

    async def scenario():
        async with editor(home, "hermes-acp") as first:
            session, other = await first.new(), await first.new()
            live, other_live = await asyncio.gather(
                first.prompt(session, prompt), first.prompt(other, other_prompt)
            )
        lines = sorted(
            (line for line in home.lines("tools") if line["meta"]["session_id"] == session),
            key=lambda line: line["meta"]["seq"],
        )
        assert (lines[-1]["outcome"], lines[-1]["approval_wait_ms"] >= 200) == ("blocked", True)
        assert durations(live)[:3] == [line["duration_ms"] for line in lines if line["duration_ms"]][:3]
        home.path = home.path.rename(home.root / "moved")
        async with editor(home, "hermes", "acp", OTEL_HERMES_LOG="off") as second:
            fork = await second.fork(session)
            replayed = await second.load(session)
            assert await second.load(fork) == replayed
            assert await second.load(other) == other_live
        assert durations(replayed) == [line["duration_ms"] for line in lines]
        assert replayed.pop(2) == [{}, {}]  # the blocked call, which has no live frame
        for (start, end), (past_start, past_end) in zip(live, replayed, strict=True):
            assert start == past_start == {"startedAt": past_end["startedAt"]}
            assert end in (past_end, None)  # up to 0.19, Hermes sends no live update for file tools
            assert past_end["durationSource"] == "monotonic"
        return session

    session = asyncio.run(scenario())
    rows = json.dumps(query(home, f"SELECT * FROM {store.TABLE}"))
    assert session in rows and not any(word in rows for word in ("sleep", "a.txt", prompt))
    assert "startedAt" not in json.dumps(model.requests)
    home.plugins = ()
    home.configure()
    home.python("from hermes_state import SessionDB; assert SessionDB().delete_session(sys.argv[1])", session)
    assert query(home, f"SELECT count(DISTINCT session_id), count(*) FROM {store.TABLE}") == [(2, 8)]
    home.run("hermes", "backup", "-o", home.root / "backup.zip")
    prune = """
        from hermes_state import SessionDB
        database = SessionDB()
        for session in sys.argv[1:]:
            database.end_session(session, "done")
        database.prune_sessions(0)
    """
    home.python(prune, *(row[0] for row in query(home, "SELECT id FROM sessions")))
    assert query(home, f"SELECT count(*) FROM {store.TABLE}") == [(0,)]


def test_a_cancelled_call_and_a_kill_in_mid_tool(home, model):
    cancelled = model.script(reply(shell("touch started; sleep 30"), shell("echo never", "call_1")), DONE)
    killed = model.script(reply(shell("sleep 0.2"), shell("touch again; sleep 3", "call_1")), DONE)

    async def until(name):
        await asyncio.to_thread(wait_for, (home.work / name).exists)

    async def scenario():
        async with editor(home, "hermes-acp") as first:
            sessions = await first.new(), await first.new()
            turn = asyncio.ensure_future(first.prompt(sessions[0], cancelled))
            await until("started")
            await first.connection.cancel(session_id=sessions[0])
            with contextlib.suppress(
                Exception
            ):  # before 0.22 Hermes fails a cancelled prompt that has no text
                await turn
            turn = asyncio.ensure_future(first.prompt(sessions[1], killed))
            await until("again")
            turn.cancel()
        async with editor(home, "hermes-acp") as second:
            return [await second.load(session) for session in sessions]

    after_cancel, after_kill = asyncio.run(scenario())
    stopped, skipped, finished = home.lines("tools")
    assert (stopped["error_type"], skipped["outcome"]) == ("cancelled", "skipped")
    assert durations(after_cancel) == [stopped["duration_ms"], None]
    if after_kill:  # 0.17 saves a turn's messages only when it ends
        assert durations(after_kill)[0] == finished["duration_ms"] and not any(durations(after_kill)[1:])


def test_a_version_1_database_still_replays(home):
    """The fixture is never regenerated: every later release must open it."""
    (home.path / "state.db").write_bytes(gzip.decompress((FIXTURES / "state-v1.db.gz").read_bytes()))
    expected = json.loads((FIXTURES / "state-v1.json").read_text())

    async def scenario():
        async with editor(home, "hermes-acp") as client:
            return {session: await client.load(session) for session in expected}

    assert asyncio.run(scenario()) == expected
    assert [durations(calls).count(None) for calls in expected.values()] == [
        1,
        2,
    ]  # the second began without the plugin


# ---- Matching


def history(*turns):
    """Each turn is a prompt, or the arguments and the result of one call with the id `call_0`."""
    rows = []
    for turn in turns:
        if isinstance(turn, str):
            rows.append({"role": "user", "content": turn})
        else:
            function = {"name": "tool", "arguments": json.dumps({"a": turn[0]})}
            rows.append({"role": "assistant", "tool_calls": [{"id": "call_0", "function": function}]})
            rows.append({"role": "tool", "tool_call_id": "call_0", "content": turn[1]})
    return rows


def matched(then, now):
    """For each call in the history `now`, its place in the history `then`."""
    stored = [each.keys for each in matching.read_history(history(*then))[0]]
    calls, _ = matching.read_history(history(*now))
    matching.match(calls, stored)
    return [call.timing and stored.index(call.timing) for call in calls]


TWIN, LONG = ("x", "same"), "y" * 300


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (["p", TWIN, TWIN], ["p", TWIN, TWIN], [0, 1]),
        (["p", TWIN, "q", TWIN], ["q", TWIN], [1]),
        (["q", TWIN], ["from before the plugin", TWIN, "q", TWIN], [None, 0]),
        (["p", TWIN, TWIN], ["p", TWIN], [None]),
        (["p", (LONG, "long result")], ["p", (LONG[:200] + "...[truncated]", "[pruned]")], [0]),
        (["p", ("x", "1"), ("x", "2")], ["[CONTEXT COMPACTION] summary", ("x", "2")], [1]),
        (["p", ("x", "1")], ["[CONTEXT COMPACTION] summary", ("x", "[pruned]")], [0]),
        (["undone", ("x", "1")], ["from before the plugin", ("x", "2")], [None]),
    ],
)
def test_a_call_has_its_own_timing_or_none(then, now, expected):
    assert matched(then, now) == expected


def test_calls_that_share_an_id_in_one_message_have_none():
    rows = history("p", ("x", "1"), ("y", "2"))
    rows[1]["tool_calls"] += rows.pop(3)["tool_calls"]
    calls, ends = matching.read_history(rows)
    matching.match(calls, [each.keys for each in calls])
    assert len(ends) == 2 and [each.timing for each in calls] == [None, None]


def test_timing_survives_real_compression(stage):
    from hermes_state import SessionDB

    stage.home.configure(compression={"enabled": True, "protect_last_n": 4, "protect_first_n": 3})
    database = SessionDB(stage.log.with_name("state.db"))
    database.create_session("acp-id", "acp")
    agent = stage.agent(platform="acp", session_id="acp-id", session_db=database)
    agent.context_compressor.tail_token_budget = 1000
    replies = [reply(call("probe", id=f"call_{n % 2}", say=f"{n} words " * 100, times=9)) for n in range(10)]
    replies[8]["usage"] = {"prompt_tokens": 1_900_000, "completion_tokens": 1}
    result = agent.run_conversation(stage.model.script(*replies, DONE), task_id="acp-id")
    calls, _ = matching.read_history(result["messages"])
    stored = store.store_for(database).rows("acp-id")
    matching.match(calls, stored)
    asked = [
        json.loads(each["function"]["arguments"])["say"][0]
        for row in result["messages"]
        for each in row.get("tool_calls") or ()
    ]
    assert 0 < len(calls) < 10 and [str(stored.index(each.timing)) for each in calls] == asked


# ---- The store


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
