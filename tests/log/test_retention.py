"""Retention, and runs that are still going."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.servers import call, reply

from otel_hermes.log import layout, retention


def days_after_retention(written, max_bytes=1):
    retention.enforce(written.folder, max_bytes, layout.day_of(time.time()))
    return sorted({name.partition("-")[2][:10] for name in written.contents()})


def last_written(written, seconds_ago):
    for path in written.folder.iterdir():
        os.utime(path, (time.time() - seconds_ago,) * 2)


@pytest.fixture
def other_process():
    with subprocess.Popen(["sleep", "60"]) as process:
        yield process
        process.kill()


def test_a_run_of_another_process_keeps_its_day_until_that_dies(written, other_process):
    written.path("runs", 2).write_bytes(b'{"v":1,"type":"run_start","run_id":"to\xff\n[]\n')
    written.run("finished", "s", day=1, pid=other_process.pid)
    written.run("going", "s", day=2, pid=other_process.pid, ended=False, result="r" * 5000)
    written.run("newer", "s", day=3)
    assert days_after_retention(written, 2000) == ["2020-01-02", "2020-01-03"]
    assert days_after_retention(written) == ["2020-01-02"]
    other_process.kill()
    os.waitid(os.P_PID, other_process.pid, os.WEXITED | os.WNOWAIT)  # it stays a zombie
    assert days_after_retention(written) == []


def test_a_later_process_with_the_same_pid_keeps_nothing(written, other_process):
    written.run("killed", "s", pid=other_process.pid, ended=False)
    last_written(written, 600)
    assert days_after_retention(written) == []


@pytest.mark.parametrize("pid", [None, -1, 2**22 + 1, 2**70])
def test_a_process_that_cannot_be_seen_keeps_yesterday_for_an_hour(written, pid):
    yesterday = int((time.time() - written.noon(0.5)) // 86400)
    written.run("elsewhere", "s", day=yesterday, pid=pid, ended=False)
    assert days_after_retention(written) == [layout.day_of(time.time() - 86400)]
    last_written(written, 3700)
    assert days_after_retention(written) == []


def test_a_day_takes_its_drafts_with_it(written):
    written.run("a", "s")
    (hidden := written.folder / ".prune-x1y2z3ab").mkdir()
    for draft in (layout.draft_of(written.path("tools")), hidden / written.path("runs").name):
        draft.write_text("left over")
    assert days_after_retention(written) == [] and not hidden.exists()


def test_a_run_of_this_process_keeps_its_day_until_it_ends(stage, tool, monkeypatch):
    later_agent, real = stage.agent(), time.time_ns
    monkeypatch.setenv("OTEL_HERMES_LOG_MAX_MB", "0.0001")

    @tool
    def two_days_long(_):
        monkeypatch.setattr(time, "time_ns", real)
        with ThreadPoolExecutor() as another_chat:
            another_chat.submit(later_agent.run_conversation, "hello").result()
        return "done"

    monkeypatch.setattr(time, "time_ns", lambda: real() - 2 * 86_400 * 10**9)
    run_id = stage.run(reply(call("two_days_long")))["metadata"].run_id
    kinds = [line["type"] for line in stage.lines("runs") if line["run_id"] == run_id]
    assert kinds == ["run_start", "model", "model", "run_end"] and len(list(stage.log.iterdir())) == 5
    later_agent.run_conversation("hello")
    assert {path.name for path in stage.log.iterdir()} == {
        layout.file_name(kind, layout.day_of(time.time())) for kind in ("runs", "context")
    }
