"""`ToolCallLogger`."""

import dataclasses
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from otel_hermes import ToolCallLogger, load_tool_log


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


@pytest.mark.slow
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
