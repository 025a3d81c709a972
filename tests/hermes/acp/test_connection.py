"""Frames on a real connection of the ACP SDK, in this process."""

import asyncio
import contextlib
import gzip
import json
import socket
import sqlite3
import time
import uuid

import pytest
from support.faults import ours
from support.homes import FIXTURES
from support.servers import DONE, call, reply

from otel_hermes import HermesInstrumentor
from otel_hermes.hermes import reporting
from otel_hermes.hermes.acp import live, silence
from otel_hermes.hermes.acp.matching import Timed
from otel_hermes.hermes.acp.store import Announcement, CallKey, store_in

with contextlib.suppress(ImportError):  # it comes with Hermes, which the fast tier lacks
    import acp


@pytest.fixture
def session(stage):
    from hermes_state import SessionDB

    with contextlib.closing(SessionDB(stage.home.path / "state.db")) as database:
        database.create_session(session := uuid.uuid4().hex, "acp")
    return session


def on_a_connection(scenario, count):
    """The first `count` updates on the wire."""

    async def main():
        near, far = socket.socketpair()
        (reader, writer), (wire, far_writer) = [
            await asyncio.open_connection(sock=each) for each in (near, far)
        ]
        connection = acp.AgentSideConnection(lambda _: object(), writer, reader)
        try:
            await scenario(connection)
            return [json.loads(await wire.readline())["params"]["update"] for _ in range(count)]
        finally:
            await connection.close()
            writer.close()
            far_writer.close()

    return asyncio.run(main())


def timing_on_the_wire(session, *frames):
    async def scenario(connection):
        for frame in frames:
            await connection.session_update(session, frame)

    return [each.get("_meta", {}).get("hermes") for each in on_a_connection(scenario, len(frames))]


def both_frames(call_id):
    return acp.start_tool_call(call_id, "a title"), acp.update_tool_call(call_id, status="completed")


def run_before_the_connection(stage, session, *ids, **options):
    replies = [reply(call("probe", id=each, say=str(n))) for n, each in enumerate(ids)]
    agent = stage.agent(platform="acp", **options)
    result = agent.run_conversation(stage.model.script(*replies, DONE), task_id=session)
    HermesInstrumentor().uninstrument()
    HermesInstrumentor().instrument()
    return [entry.duration_ms for entry in result["tool_call_log"]]


def test_a_frame_waits_for_its_row_and_nothing_overtakes_it(stage, session, monkeypatch):
    monkeypatch.setattr(live, "_WAIT_S", 60)
    store, reads = store_in(stage.home.path), []
    monkeypatch.setattr(
        store, "announcements", lambda *args, read=store.announcements: reads.append(1) or read(*args)
    )
    announcement = Announcement(time.time(), time.time(), Timed("", "", None, "then", "later", 1.5))
    start, end = both_frames("c")
    end.field_meta = {"other": 1, "hermes": {"kept": True}}

    async def scenario(connection):
        frames = start, acp.update_agent_message_text("hello"), end
        sent = asyncio.gather(*(connection.session_update(session, each) for each in frames))
        while len(reads) < 3:  # the loop runs while the frame waits
            await asyncio.sleep(0.01)
        store.put_announced(CallKey(session, "run", 0), "c", announcement)
        await sent

    whole = {"startedAt": "then", "completedAt": "later", "durationMs": 1.5, "durationSource": "monotonic"}
    assert [each.get("_meta") for each in on_a_connection(scenario, 3)] == [
        {"hermes": {"startedAt": "then"}},
        None,
        {"other": 1, "hermes": {"kept": True, **whole}},
    ]


def test_frames_that_can_have_no_timing_do_not_wait(stage, session, monkeypatch, caplog):
    """A permission card's, and those of a call that Hermes announces but never puts in the history."""
    monkeypatch.setattr(live, "_WAIT_S", 1000)
    events = []
    agent = stage.agent(platform="acp", tool_start_callback=lambda *event: events.append(event))
    answer = lambda _request: agent.tool_start_callback("item_1", "shell", {}) or DONE  # noqa: E731
    agent.run_conversation(stage.model.script(answer), task_id=session)
    frames = acp.update_tool_call("perm-check-1", status="completed"), *both_frames("item_1")
    assert timing_on_the_wire(session, *frames) == [None] * 3
    assert events == [("item_1", "shell", {})] and not ours(caplog)


def test_calls_from_before_the_connection_are_told_by_a_unique_id_only(stage, session):
    took = run_before_the_connection(stage, session, "once", "twice")
    run_before_the_connection(stage, session, "twice")
    found = timing_on_the_wire(session, *both_frames("twice"), *both_frames("once"), *both_frames("once"))
    assert found[3]["durationMs"] == took[0] and found[2] == {"startedAt": found[3]["startedAt"]}
    assert found[:2] == found[4:] == [None, None]


def test_an_earlier_call_does_not_stand_in_for_one_whose_row_is_held_up(stage, session):
    run_before_the_connection(stage, session, "call_0")
    with contextlib.closing(sqlite3.connect(stage.home.path / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert timing_on_the_wire(session, *both_frames("call_0")) == [None, None]
    assert all(timing_on_the_wire(session, *both_frames("call_0")))


def test_nor_does_a_call_whose_frames_were_lost(stage, session):
    stage.agent(platform="acp").run_conversation(
        stage.model.script(reply(call("probe", id="call_0")), DONE), task_id=session
    )
    with contextlib.closing(sqlite3.connect(stage.home.path / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert timing_on_the_wire(session, *both_frames("call_0")) == [None, None]
    assert all(timing_on_the_wire(session, *both_frames("call_0")))


def test_a_version_1_table_of_announcements_is_still_read(stage, tmp_path, monkeypatch):
    """The fixture is never regenerated: every later release must open it."""
    (tmp_path / "state.db").write_bytes(gzip.decompress((FIXTURES / "announced-v1.db.gz").read_bytes()))
    expected = json.loads((FIXTURES / "announced-v1.json").read_text())
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    assert timing_on_the_wire("editor-1", *both_frames("call_1")) == expected and all(expected)


def test_frames_that_go_around_the_connection_are_one_warning(stage, session, caplog):
    async def scenario(connection):
        for frame in (acp.update_agent_message_text("hello"), *both_frames("c")):
            update = frame.model_dump(by_alias=True, exclude_none=True)
            await connection._conn.send_notification(
                "session/update", {"sessionId": session, "update": update}
            )
            assert bool(ours(caplog)) == ("toolCallId" in update)

    assert len(on_a_connection(scenario, 3)) == 3
    (warning,) = ours(caplog)
    assert "do not pass through" in warning and list(reporting.problems) == ["frames"]


def test_a_server_whose_connection_is_not_the_sdks_is_one_warning(stage, session, caplog, monkeypatch):
    from acp_adapter import events, server  # noqa: F401

    monkeypatch.setattr(silence, "_is_reached", False)
    sent = []

    class OtherConnection:
        async def session_update(self, session_id, update):
            sent.append(update)

    async def scenario():
        progress = events.make_tool_progress_cb(
            OtherConnection(), session, asyncio.get_running_loop(), {}, {}
        )
        agent = stage.agent(platform="acp", tool_progress_callback=progress)
        for _ in range(2):
            prompt = stage.model.script(reply(call("probe")), DONE)
            await asyncio.to_thread(agent.run_conversation, prompt, task_id=session)

    asyncio.run(scenario())
    assert [each.session_update for each in sent].count("tool_call") == 2
    (warning,) = ours(caplog)
    assert "do not pass through" in warning and list(reporting.problems) == ["frames"]


def test_a_fault_in_the_start_event(stage, session, monkeypatch, faults):
    from otel_hermes.hermes.acp.timing import RunTiming

    monkeypatch.setattr(RunTiming, "_start_event", lambda *_: 1 / 0)
    events = []
    took = run_before_the_connection(
        stage, session, "c", tool_start_callback=lambda *event: events.append(event)
    )
    assert faults.pop("the ACP start event wrapper").startswith("ZeroDivisionError")
    assert events == [("c", "probe", {"say": "0"})]
    assert timing_on_the_wire(session, *both_frames("c"))[1]["durationMs"] == took[0]
