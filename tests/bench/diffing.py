"""`diff` of long runs and of large results: the CPU time of the whole command."""

import json
import random
import resource
import subprocess
from statistics import median

from support.homes import BIN
from support.logged_runs import write_run

from bench import judge

MEGABYTE = 1_000_000


def command(text, output):
    return "terminal", {"command": text}, json.dumps({"output": output, "exit_code": 0, "error": None})


def long_runs(calls):
    chance = random.Random(1)
    distinct = [command(f"cat {n}.txt", f"line {n}\n" * 100) for n in range(calls)]
    loop = [command("./status.sh", "pending")] * calls
    extra, half = command("pwd", "/"), calls // 2

    def timed():
        return [command("./status.sh" if n % 2 else "date", str(chance.random())) for n in range(calls)]

    return {
        "one call inserted": (distinct, [extra, *distinct]),
        "a loop of equal calls": (loop, [*loop[:half], extra, *loop[half:]]),
        "a loop in which every result differs": (timed(), [extra, *timed()]),
        "in another order": (distinct, chance.sample(distinct, calls)),
    }


def large_results(size):
    chance = random.Random(1)

    def table(version):
        return "\n".join(f"{n},item-{n},{version * (n % 2)}" for n in range(size // 19))

    def rows(version):
        return [
            {"id": n, "name": f"item {n}", "seen": version, "tags": ["a", "b"]} for n in range(size // 66)
        ]

    def repeating():
        return "\n".join(chance.choices(["ping", "pong", "lost"], k=size // 5))

    def numbers():
        return json.dumps([chance.randrange(100_000) for _ in range(size // 7)])

    line, new = chance.randbytes(size // 2).hex(), {"id": -1, "name": "new", "seen": 1, "tags": []}
    results = {
        "many lines, every other one changed": (table(1), table(2)),
        "three lines in random order": (repeating(), repeating()),
        "one line": (line, f"{line[: size // 2]}!{line[size // 2 :]}"),
        "JSON, a row put in front": (json.dumps(rows(1)), json.dumps([new, *rows(1)])),
        "JSON, also every row changed": (json.dumps(rows(1)), json.dumps([new, *rows(2)])),
        "JSON, unrelated numbers": (numbers(), numbers()),
    }
    return {name: [[("export", {}, text)] for text in texts] for name, texts in results.items()}


def cpu_seconds(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([BIN / "otel-hermes", "diff", *arguments], capture_output=True)
    assert done.returncode == 1 and not done.stderr, done.stderr
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(scratch):
    for title, cases in (("2,000 calls", long_runs(2000)), ("1 MB", large_results(MEGABYTE))):
        for name, (a, b) in cases.items():
            log = scratch / name
            arguments = write_run(log, "a", a), write_run(log, "b", b), "--log", log
            seconds = {
                form: median(cpu_seconds(*arguments, *form) for _ in range(3))
                for form in ((), ("--all",), ("--json",))
            }
            whole = f"{seconds['--all',]:.2f} s with --all, {seconds['--json',]:.2f} s with --json"
            judge(f"{title}, {name} ({whole})", seconds[()], 2, " s")
