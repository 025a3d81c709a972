"""Logs of any size, modelled on real lines, and what a command costs on them."""

import json
import random
import subprocess
import sys
from typing import NamedTuple

from support.homes import BIN, FIXTURES, read_lines

from otel_hermes.log import layout

#: 2020-01-01, 00:00 UTC.
FIRST_DAY = 1_577_836_800
DAYS = 10
NEEDLE = "needle-in-it"
#: The runs of the last session. The others have five.
TURNS = 100


def generate(folder, calls):
    """Ten days of runs with ten calls and five requests each. One call in twenty fails."""
    chance, lines = random.Random(1), read_lines(FIXTURES / "log-v1", "runs")
    call = read_lines(FIXTURES / "log-v1", "tools")[0]
    start, request, end = (
        next(line for line in lines if line["type"] == kind) for kind in ("run_start", "model", "run_end")
    )
    words = [f"word{n}" for n in range(5000)]
    results = [" ".join(chance.choices(words, k=chance.randint(10, 100))) for _ in range(999)]
    folder.mkdir()
    for number in range(count := calls // 10):
        at = FIRST_DAY + number * DAYS * 86400 / count
        earlier = number % (5 if number < count - TURNS else TURNS)
        ids = {"run_id": chance.randbytes(8).hex(), "trace_id": chance.randbytes(16).hex()}
        session, times = {"session_id": f"s{number - earlier}"}, {"started_at": at, "ended_at": at + 1}
        tools = [
            {
                **call,
                **times,
                "name": f"tool_{chance.randrange(12)}",
                "args": {"path": f"file{number}-{seq}.txt"},
                "result": NEEDLE.title() if chance.random() < 2e-5 else chance.choice(results),
                "duration_ms": round(chance.random() * 900, 3),
                **(
                    {"outcome": "error", "error": "boom"}
                    if chance.random() < 0.05
                    else {"outcome": "success"}
                ),
                "meta": call["meta"] | ids | session | {"seq": seq},
            }
            for seq in range(10)
        ]
        runs = [start | ids | session | {"started_at": at, "history_length": 17 * earlier}]
        for turn in range(5):
            asked = [
                {"seq": seq, "id": f"call{seq}", "name": each["name"], "arguments": json.dumps(each["args"])}
                for seq, each in enumerate(tools)
                if seq // 2 == turn
            ]
            runs.append(request | ids | times | {"turn": turn + 1, "calls": asked})
        totals = end["metadata"] | ids | session | {"total_tokens": chance.randrange(100_000)}
        runs.append(end | ids | {"ended_at": at + 1, "metadata": totals})
        for kind, new in (("runs", runs), ("tools", tools)):
            with open(folder / layout.file_name(kind, layout.day_of(at)), "a") as file:
                file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in new)
    return folder


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


# A child's peak memory starts at its parent's, so a small process does the launching.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def measure(*command, cwd=None):
    printed = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], cwd=cwd)
    return Cost(*map(float, printed.split()))


def ask(words, log):
    return measure(BIN / "otel-hermes", *words.split(), "--log", log)


def ask_unindexed(words, log):
    for path, _, _ in layout.indexes(log):
        path.unlink()
    return ask(words, log)


def middle_pair(ours, theirs, seconds="cpu_seconds"):
    """Of three pairs of costs, each taken back to back, the seconds of the one with the median ratio."""
    pairs = [(getattr(ours(), seconds), getattr(theirs(), seconds)) for _ in range(3)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[1]
