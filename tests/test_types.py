"""What a type checker makes of a user's program."""

import re
import subprocess
import sys

import pytest

PROGRAM = """
import otel_hermes
from otel_hermes import ToolCallResult, last_run, load_tool_log, replay
from otel_hermes import nonsense  # error

def use(call: ToolCallResult) -> None:
    duration: float | None = call.duration_ms
    outcome: str = call["outcome"]
    version: str = otel_hermes.__version__
    call.outcom  # error
    call.duration_ms + 1  # error
    otel_hermes.replai  # error
    if keys := last_run(object()):
        turns: int = keys["metadata"].turns
        keys["metadata"].turnz  # error
        keys["content_segments"][0].contents  # error
    ok: bool = load_tool_log("log")[0].ok
    load_tool_log("log")[0].outcom  # error
    same: bool = replay().same
"""


@pytest.mark.slow
def test_mistakes_are_errors_and_the_rest_is_not(tmp_path):
    pytest.importorskip("mypy", reason="mypy is in the lint group")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert {int(number) for number in re.findall(r"^program.py:(\d+): error", printed, re.M)} == {
        number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# error")
    }, printed
