"""The reading commands on logs of 100,000 and 1,000,000 calls."""

import json
import random
import subprocess
import sys
from statistics import mean

from support.homes import BIN, PROJECT, read_lines

from bench import judge


def generate(folder, calls):
    """Ten days of runs with ten calls each, modelled on real lines. One call in twenty fails."""
    fixture, chance = PROJECT / "tests" / "fixtures" / "log-v1", random.Random(1)
    template, runs = read_lines(fixture, "tools")[0], read_lines(fixture, "runs")
    frame = [
        next(line for line in runs if line["type"] == kind) for kind in ("run_start", "model", "run_end")
    ]
    folder.mkdir()
    for day in range(10):
        with (
            open(folder / f"tools-2026-01-1{day}.jsonl", "w") as tools,
            open(folder / f"runs-2026-01-1{day}.jsonl", "w") as others,
        ):
            for _ in range(calls // 100):
                ids = {"run_id": chance.randbytes(8).hex(), "trace_id": chance.randbytes(16).hex()}
                others.writelines(json.dumps(line | ids, separators=(",", ":")) + "\n" for line in frame)
                for seq in range(10):
                    outcome = (
                        {"outcome": "error", "error": "boom"}
                        if chance.random() < 0.05
                        else {"outcome": "success", "error": ""}
                    )
                    fields = {
                        "name": f"tool_{seq}",
                        "result": "some text " * 20,
                        "duration_ms": chance.random() * 900,
                    }
                    line = template | outcome | fields | {"meta": template["meta"] | ids | {"seq": seq}}
                    tools.write(json.dumps(line, separators=(",", ":")) + "\n")


# A child's peak memory starts at its parent's, so a small process does the launching.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measure(*command):
    """Seconds, and peak megabytes."""
    return tuple(map(float, subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]).split()))


def main(scratch):
    small, large = scratch / "small", scratch / "large"
    generate(small, 100_000)
    generate(large, 1_000_000)
    for words in (
        "calls --outcome error --json",
        "calls --outcome error",
        "calls --grep absent",
        "calls --sort duration",
        "stats",
    ):
        command = (BIN / "otel-hermes", *words.split(), "--log")
        pairs = [
            (mean(measure(*command, small)[0] for _ in range(5)), *measure(*command, large)) for _ in range(3)
        ]
        short, long, megabytes = sorted(pairs, key=lambda pair: pair[1] / pair[0])[1]
        judge(f"{words}: 1,000,000 calls ({long:.1f} s) over 100,000 ({short:.1f} s)", long / short, 11)
        judge(f"{words}: peak memory", megabytes, 200, " MB")
        if words.endswith("--json"):
            for log, ours in ((small, short), (large, long)):
                jq, _ = measure("jq", "-c", 'select(.outcome == "error")', *sorted(log.glob("tools-*")))
                judge(f"{words}: over jq ({jq:.1f} s) on the {log.name} log", ours / jq, 1)
    seconds, _ = measure(BIN / "otel-hermes", "show", "last", "--log", large)
    print(f"     show last: {seconds:.2f} s on the large log")
