"""Writing and reading the log."""

import dataclasses
import gzip
import json
import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.servers import call, reply

from otel_hermes import ToolCallLogger, load_tool_log
from otel_hermes.log import layout, parsing, reading

FIXTURE = Path(__file__).parent / "fixtures" / "log-v1"
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def path(tmp_path):
    """A log of three calls."""
    log = ToolCallLogger(tmp_path / "logs" / "tools.jsonl")
    for n in range(3):
        log.log("lookup", {"q": f"café {n}"}, result="line\u2028break\r\n")
    return tmp_path / "logs" / "tools.jsonl"


def queries(path):
    return [each.args["q"][-1] for each in load_tool_log(path)]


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


def test_the_public_logger(tmp_path):
    log = ToolCallLogger(tmp_path / "a" / "b.jsonl", meta={"run_id": "r1", "turn": 1})
    log.log("lookup", {"password": "kept"}, result=[1], meta={"turn": 7})
    with log.record("lookup", {"q": "x"}) as running:
        time.sleep(0.02)
        running.result = running.args.pop("q")
    with pytest.raises(KeyError), log.record("lookup", {}):
        raise KeyError
    ToolCallLogger(tmp_path / "a" / "b.jsonl", redact=True).log("lookup", {"password": "lost"}, error="no")
    plain, timed, raised, redacted = load_tool_log(tmp_path / "a")
    assert (plain.args, plain.result, plain.meta, plain.ok) == (
        {"password": "kept"},
        [1],
        {"run_id": "r1", "turn": 7},
        True,
    )
    assert (timed.args, timed.result) == ({"q": "x"}, "x") and timed.duration_ms >= 20
    assert (raised.ok, raised.error) == (False, "KeyError")
    assert (redacted.ok, redacted.args, redacted.redacted) == (False, {"password": "[REDACTED]"}, ["args"])


def test_any_value_can_be_logged(tmp_path):
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    cycle = []
    cycle.append(cycle)
    point = dataclasses.make_dataclass("Point", ["x"])(1)
    values = [b"\xffa", float("nan"), cycle, "\ud800", Hostile(), {(1, 2): {3}}, point, 10**30, Path("a")]
    ToolCallLogger(tmp_path / "t.jsonl").log("x", values, meta={1: b"b"})
    (record,) = load_tool_log(tmp_path / "t.jsonl")
    assert record.args == [
        "\\xffa",
        "NaN",
        ["…[truncated: a cycle]"],
        "\ufffd",
        "<Hostile>",
        {"(1, 2)": [3]},
        {"x": 1},
        10**30,
        "a",
    ]


def test_four_processes_lose_and_tear_nothing_even_under_prune(tmp_path, command):
    script = """
import sys
from otel_hermes import ToolCallLogger
log = ToolCallLogger(sys.argv[1])
for n in range(400):
    log.log("x", {"writer": sys.argv[2], "n": n}, result="r" * (n * 997 % 40_000))
    log.log("x", {}, meta={"session_id": "doomed"})
"""
    path = tmp_path / "shared.jsonl"
    path.touch()
    writers = [subprocess.Popen([sys.executable, "-c", script, path, str(n)]) for n in range(4)]
    while any(writer.poll() is None for writer in writers):
        command("prune", "--session", "doomed", "--log", path)
    command("prune", "--session", "doomed", "--log", path)
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert sorted((line["args"]["writer"], line["args"]["n"]) for line in lines) == [
        (str(w), n) for w in range(4) for n in range(400)
    ]


FORMS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "joined boms": lambda data: b"".join(b"\xef\xbb\xbf" + line for line in data.splitlines(True)),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \t\n"),
    "no last newline": bytes.rstrip,
    "powershell": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 be": lambda data: data.decode().encode("utf-16-be"),
    "gzip": gzip.compress,
    "numbers with a point": lambda data: data.replace(b'"v":1,', b'"v":1.0,'),
    "gzip of utf-16": lambda data: gzip.compress(data.decode().encode("utf-16")),
    "unknown keys and types": lambda data: (
        b'{"v":1,"type":"later"}\n' + data.replace(b'{"v":1,', b'{"v":1,"new":[],')
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_editors_and_shells_leave_them(path, caplog, form):
    clean = load_tool_log(path)
    path.write_bytes(FORMS[form](path.read_bytes()))
    assert (load_tool_log(path), caplog.messages) == (clean, [])


def test_lines_with_only_the_first_nine_keys(tmp_path):
    line = {
        "name": "x",
        "args": {},
        "result": float("nan"),
        "started_at": 1,
        "ended_at": 2,
        "call_id": 7,
        "meta": {},
        "duration_ms": 1,
    }
    (tmp_path / "t.jsonl").write_text(
        "".join(json.dumps({**line, "error": error}) + "\n" for error in ("", "boom"))
    )
    assert [each.ok for each in load_tool_log(tmp_path / "t.jsonl")] == [True, False]


@given(st.data())
def test_a_torn_line_costs_only_itself(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("torn") / "t.jsonl"
    log = ToolCallLogger(path)
    for n in range(3):
        log.log("x", {"q": f"é{n}", "inner": {"name": "decoy", "args": {}}}, ended_at=1)
    first, second, third = path.read_bytes().splitlines(True)
    stump = second[: data.draw(st.integers(1, len(second) - 2))]
    path.write_bytes(first + stump + third + stump)
    log.log("x", {"q": "3"})
    assert queries(path) == ["0", "2", "3"]
    assert json.loads(path.read_bytes().splitlines()[-1])["args"] == {"q": "3"}


@given(
    st.binary()
    | st.dictionaries(
        st.sampled_from(["v", "type", "name", "args", "meta", "run_id"]),
        st.none() | st.integers() | st.text() | st.lists(st.none()),
    )
    .map(json.dumps)
    .map(str.encode)
)
def test_the_parser_takes_any_line(line):
    records, problem = parsing.parse(line)
    assert isinstance(records, list) and (problem is None or str(problem).startswith("it"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"garbage", "not whole JSON"),
        (b'{"v":1,"name":"\xff","args":1}', "not UTF-8"),
        (b'{"v":1,"name":"x","args":{},"duration_ms":"slow"}', "duration_ms"),
        (b'{"v":1,"name":"x","args":' + b"[" * 300 + b"]" * 300 + b"}", "200 levels"),
        (b'{"v":1,"name":"x","args":{},"duration_ms":NaN}', "no finite number"),
        (b"[" * 100_000, "200 levels"),
        (b'{"v":2,"name":"x","args":{}}', "format version 2"),
        (b"x" * 300_000, "longer than"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_named(path, caplog, monkeypatch, line, cause):
    monkeypatch.setattr(reading, "MAX_LINE_BYTES", 200_000)
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(b"\n".join((first, line, rest)))
    assert queries(path) == ["0", "1", "2"]
    (warning,) = caplog.messages
    assert f"{path}:2" in warning and cause in warning


def test_a_cut_gzip_gives_what_it_has(tmp_path, caplog):
    log = ToolCallLogger(tmp_path / "t.jsonl")
    for _ in range(500):
        log.log("x", os.urandom(200).hex())
    (tmp_path / "t.gz").write_bytes(gzip.compress((tmp_path / "t.jsonl").read_bytes())[:-5000])
    assert 300 < len(load_tool_log(tmp_path / "t.gz")) < 500 and "cannot be read from there on" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,total\n1,2\n", "not a tool-call log"),
        (b'{"level": "info"}\n', "not a tool-call log"),
        (b"\x89PNG\r\n\x1a\n\xff\x00", "not a tool-call log"),
        (b'{"v":9,"tool":"x"}\n', "format version 9"),
    ],
)
def test_a_file_that_cannot_be_read_at_all(tmp_path, command, content, cause):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_tool_log(tmp_path / "f")
    for name in ("calls", "runs", "stats"):
        (line,) = command(name, "--log", tmp_path / "f", status=2).err.splitlines()
        assert cause in line


def test_a_version_1_log_opens_whole(command, caplog):
    """The fixture is never regenerated: every later release must open it."""
    calls = load_tool_log(FIXTURE)
    assert sorted(each.outcome for each in calls) == [
        "blocked",
        "error",
        "error",
        "retry",
        "skipped",
        *["success"] * 6,
    ]
    runs = [json.loads(line) for line in command("runs", "--json", "--log", FIXTURE).out.splitlines()]
    assert [(run["kind"], run["finish_reason"]) for run in runs] == [
        ("user", "unfinished"),
        ("subagent", "stop"),
        ("user", "stop"),
    ]
    whole = json.loads(command("show", runs[-1]["run_id"], "--json", "--log", FIXTURE).out)
    assert (len(whole["subagents"]), whole["end"]["final_response"], whole["end"]["metadata"]["turns"]) == (
        1,
        "done",
        7,
    )
    assert "in flight" in command("show", "last", "--log", FIXTURE).out and not caplog.messages
