"""The log that every run writes."""

import shutil
import stat
import time
from pathlib import Path

import pytest
from support.servers import call, reply

from otel_hermes.log import layout
from otel_hermes.model.calls import LoggedCall
from otel_hermes.recording.calls import Verdict

SECRET = "ghp_" + "a1B2" * 9


def test_the_automatic_log(stage):
    result = stage.run(reply(call("probe", id="a", say=f"token {SECRET}"), text="Looking."))
    (line,), (start, first, _, end) = stage.lines("tools"), stage.lines("runs")
    assert list(line)[1:14] == [
        *("name", "args", "result", "started_at", "ended_at", "call_id", "error", "meta", "duration_ms"),
        *("outcome", "error_type", "raw_arguments", "approval_wait_ms"),
    ]
    assert (line["args"], line["redacted"]) == ({"say": "token [REDACTED]"}, ["args", "result"])
    assert (start["type"], start["kind"], start["history_length"], start["profile"]) == (
        "run_start",
        "user",
        0,
        "default",
    )
    assert (first["turn"], first["text"], first["calls"][0]["id"], first["redacted"]) == (
        1,
        "Looking.",
        "a",
        ["calls"],
    )
    assert (end["metadata"], end["final_response"]) == (result["metadata"], "done")
    for file in stage.log.iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600 and SECRET not in file.read_text()


@pytest.mark.parametrize("capture", ["none", "arguments"])
def test_log_capture(stage, monkeypatch, capture):
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", capture)
    stage.run(
        reply(
            call("probe", x="the-argument", say="re", times=2), call("read_file", path="/no"), text="the-text"
        )
    )
    written = "".join(file.read_text() for file in stage.log.iterdir())
    assert ("the-argument" in written) == (capture == "arguments")
    assert not any(word in written for word in ("rere", "the-text", "prompt-", "not found", '"done"'))


def test_a_call_is_on_disk_before_the_next_starts(stage, tool):
    @tool
    def counting(_):
        return str(len(stage.lines("tools")))

    result = stage.run(reply(*(call("counting", n=n) for n in range(3))))
    assert [entry.response for entry in result["tool_call_log"]] == ["0", "1", "2"]


def log_call(run, name):
    run.ask(LoggedCall(name=name, args={})).settle(Verdict("success"), "")


@pytest.mark.parametrize("upkeep", ["delete", "move", "move the folder", "replace", "prune"])
def test_upkeep_in_the_middle_of_a_run_costs_no_later_line(recorder, command, upkeep):
    other = recorder.start(session="to be pruned")
    log_call(other, "pruned")
    run = recorder.start()
    log_call(run, "before")
    (path,) = recorder.log.glob("tools-*")
    if upkeep == "delete":
        shutil.rmtree(recorder.log)
    elif upkeep == "move":
        path.rename(path.with_name("archived"))
    elif upkeep == "move the folder":
        recorder.log.rename(recorder.log.with_name("archived"))
    elif upkeep == "replace":
        Path(shutil.copy(path, path.with_name("edited"))).replace(path)
    else:
        command("prune", "--session", "to be pruned", "--log", recorder.log)
    log_call(run, "after")
    kept = {"replace": ["pruned", "before"], "prune": ["before"]}.get(upkeep, [])
    assert [line["name"] for line in recorder.lines("tools")] == [*kept, "after"]


def test_retention_deletes_the_oldest_whole_days_of_our_own_files(stage, monkeypatch):
    stage.log.mkdir()
    today = layout.day_of(time.time())
    names = [f"{kind}-2020-01-0{day}.jsonl" for day in (1, 2, 3) for kind in ("tools", "runs")]
    for name in (*names, "notes.jsonl", "tools-2019-01-01.jsonl.gz"):
        (stage.log / name).write_bytes(b"\n" * 400_000)
    monkeypatch.setenv("OTEL_HERMES_LOG_MAX_MB", "1")
    stage.agent().run_conversation("hello")
    assert {file.name for file in stage.log.iterdir()} == {
        *names[4:],
        "notes.jsonl",
        "tools-2019-01-01.jsonl.gz",
        f"runs-{today}.jsonl",
        f"context-{today}.jsonl",
    }
    monkeypatch.setenv("OTEL_HERMES_LOG_MAX_MB", "0.0001")
    stage.agent().run_conversation("hello")
    assert len(stage.lines("runs")) == 6 and not (stage.log / names[-1]).exists()


def test_a_runs_lines_stay_in_the_day_it_began(stage, monkeypatch):
    agent, real = stage.agent(), time.time_ns
    shift = 86_400 * 10**9 - real() % (86_400 * 10**9) - 5 * 10**8
    monkeypatch.setattr(time, "time_ns", lambda: real() + shift)
    stage.run(reply(call("probe", sleep=0.6)), agent=agent)
    days = {
        layout.day_of(stage.lines("runs")[0]["started_at"]),
        layout.day_of(stage.lines("tools")[0]["ended_at"]),
    }
    assert len(days) == 2 and {file.name[-16:-6] for file in stage.log.iterdir()} == {min(days)}
