"""The reading commands on logs of 50,000 and 500,000 calls, beside DuckDB, jq and a plain scan."""

import subprocess
import sys
import time
from functools import partial
from statistics import median

from support.homes import PROJECT

from bench import judge
from bench.large_logs import NEEDLE, TURNS, ask, ask_unindexed, generate, measure, middle_pair
from otel_hermes.log.source import Source
from otel_hermes.query import runs
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.summaries import summarize_runs
from otel_hermes.replaying import plan

#: The last commit at which `stats` read every line for every question.
BEFORE_THE_INDEX = "9a8decf"

_CALLS = (
    "read_ndjson('tools-*.jsonl', columns={name: TEXT, outcome: TEXT, duration_ms: DOUBLE, result: TEXT})"
)
_RUNS = "read_ndjson('runs-*.jsonl', columns={type: TEXT, run_id: TEXT, metadata: JSON})"
IN_DUCKDB = {
    "stats": "SELECT name, count(*), count_if(outcome = 'error'), quantile_disc(duration_ms, [.5, .95])"
    f" FROM {_CALLS} GROUP BY 1",
    "calls --outcome error --limit 50": f"SELECT last(name), count(*) FROM {_CALLS} WHERE outcome = 'error'",
    "calls --sort duration": f"SELECT name, duration_ms FROM {_CALLS} ORDER BY 2 DESC LIMIT 50",
    f"calls --grep {NEEDLE}": f"SELECT name FROM {_CALLS} WHERE result ILIKE '%{NEEDLE}%'",
    "runs --sort tokens --limit 20": f"SELECT run_id FROM {_RUNS} WHERE type = 'run_end'"
    " ORDER BY (metadata->>'total_tokens')::INT DESC LIMIT 20",
}
OTHER_QUESTIONS = (
    "calls --outcome error",
    "runs --failed",
    "runs --grep absent",
    "sessions --limit 20",
    "stats --by day --tool tool_1",
    "stats --by session --json",
    "show last",
)


def growth(label, asking, small, large):
    costs = []
    long, short = middle_pair(lambda: costs.append(asking(large)) or costs[-1], partial(asking, small))
    judge(f"{label}: CPU for 500,000 calls ({long:.2f} s) over 50,000 ({short:.2f} s)", long / short, 10)
    judge(f"{label}: peak memory", max(cost.megabytes for cost in costs), 200, " MB")


def first_question(scratch, small, large):
    growth("stats with no index", partial(ask_unindexed, "stats"), small, large)
    index, log = (sum(path.stat().st_size for path in large.glob(each)) for each in ("index-*", "*.jsonl"))
    judge(f"the index ({index >> 20} MB) over the log ({log >> 20} MB)", index / log, 0.25)

    archive = scratch / "before.zip"
    subprocess.run(
        ["git", "archive", "-o", archive, BEFORE_THE_INDEX, "otel_hermes"], cwd=PROJECT, check=True
    )
    subprocess.run([sys.executable, "-m", "zipfile", "-e", archive, scratch], check=True)
    scan = partial(measure, sys.executable, "-m", "otel_hermes", "stats", "--log", large, cwd=scratch)
    ours, theirs = middle_pair(partial(ask_unindexed, "stats", large), scan)
    judge(f"stats with no index: CPU ({ours:.1f} s) over a plain scan's ({theirs:.1f} s)", ours / theirs, 1)


def other_tools(log):
    """By the clock, since DuckDB uses every core."""
    script = "import duckdb, sys; duckdb.sql(sys.argv[1]).fetchall()"
    rivals = [(words, "DuckDB", (sys.executable, "-c", script, sql)) for words, sql in IN_DUCKDB.items()]
    jq = ("jq", "-c", 'select(.outcome == "error")', *sorted(log.glob("tools-*")))
    for words, name, command in (*rivals, ("calls --outcome error", "jq", jq)):
        rival = partial(measure, *command, cwd=log)
        ours, theirs = middle_pair(partial(ask, f"{words} --json", log), rival, "wall_seconds")
        judge(f"{words}: {ours:.2f} s over {name}'s {theirs:.2f} s", ours / theirs, 1)


def planning_a_replay(log):
    """From a run's id as `runs` prints it to the job for Hermes, in this process."""
    last, *_, first = summarize_runs(Source(log), RunFilter(), limit=TURNS)

    def seconds(run, earlier_turns):
        began, source = time.process_time(), Source(log)
        job, _ = plan.draw_up(source, runs.load(source, run.run_id[:8]), False, {})
        assert sum(row["role"] == "user" for row in job["history"]) == earlier_turns
        return time.process_time() - began

    late, early = map(
        median, zip(*((seconds(last, TURNS - 1), seconds(first, 0)) for _ in range(9)), strict=True)
    )
    judge(
        f"planning a replay: CPU for turn {TURNS} ({late:.3f} s) over turn 1 ({early:.3f} s)", late / early, 3
    )


def main(scratch):
    small, large = generate(scratch / "small", 50_000), generate(scratch / "large", 500_000)
    first_question(scratch, small, large)
    other_tools(large)
    for words in (*IN_DUCKDB, *OTHER_QUESTIONS):
        growth(words, partial(ask, words), small, large)
    planning_a_replay(large)
