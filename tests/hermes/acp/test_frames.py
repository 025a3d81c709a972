"""Timing on ACP frames."""

import asyncio
import contextlib
import gzip
import json
import sqlite3

from support.editor import editor
from support.homes import FIXTURES
from support.servers import DONE, call, reply, wait_for

from otel_hermes.hermes.acp import store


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
