"""Reading the log, whole or damaged."""

import gzip
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.homes import FIXTURES

from otel_hermes import ToolCallLogger, load_tool_log
from otel_hermes.log import parsing, reading

FIXTURE = FIXTURES / "log-v1"


@pytest.fixture
def path(tmp_path):
    """A log of three calls."""
    log = ToolCallLogger(tmp_path / "logs" / "tools.jsonl")
    for n in range(3):
        log.log("lookup", {"q": f"café {n}"}, result="line\u2028break\r\n")
    return tmp_path / "logs" / "tools.jsonl"


def queries(path):
    return [each.args["q"][-1] for each in load_tool_log(path)]


FORMS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "joined boms": lambda data: b"".join(b"\xef\xbb\xbf" + line for line in data.splitlines(True)),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \t\n"),
    "no last newline": bytes.rstrip,
    "powershell": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 be": lambda data: data.decode().encode("utf-16-be"),
    "utf-16 le": lambda data: data.decode().encode("utf-16-le"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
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


def test_zeros_that_a_power_cut_left_at_the_start_cost_one_line(path, caplog):
    path.write_bytes(bytes(40) + path.read_bytes()[40:])
    assert queries(path) == ["1", "2"] and len(caplog.messages) == 1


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
