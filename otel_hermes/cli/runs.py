"""`runs`: list runs."""

from __future__ import annotations

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from otel_hermes.cli import output, selecting
from otel_hermes.cli.output import text
from otel_hermes.log.schema import RunEnd, RunStart, Totals, outcome_of
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.query import runs
from otel_hermes.query.runs import LoggedRun

_DEFAULT_LIMIT = 20
_ROWS_PER_TABLE = 1000


def run(options: argparse.Namespace) -> int:
    if (source := selecting.open_log(options)) is None:
        return 0
    limit = (
        _DEFAULT_LIMIT
        if options.limit is None and sys.stdout.isatty() and not options.json
        else options.limit
    )
    days = reversed(selecting.days_in_period(source, options))
    found = chain.from_iterable(_summaries(source, files, options) for files in days)
    shown, count = islice(found, limit or None), 0
    while True:
        with selecting.progress(source):
            rows = list(islice(shown, _ROWS_PER_TABLE))
        if not rows:
            break
        count += len(rows)
        if options.json:
            for row in rows:
                output.print_json(row)
        else:
            _print(rows)
    if not count:
        selecting.say_none_found(source, "runs")
    elif options.limit is None and next(found, None):
        output.say(f"These are the latest {limit}; --limit 0 prints all.")
    return 0


def _summaries(source: Source, files: DayFiles, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    lines = (line for line in source.run_lines(files) if isinstance(line, RunStart | RunEnd))
    found = runs.assemble(map(_without_bulk, lines), {})
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    if not found or not all(each.end for each in found.values()):  # a run's last line has the counts
        for call in source.calls(files):
            if (run_id := call.meta["run_id"]) not in found:
                found[run_id] = LoggedRun(runs.stand_in(call), has_start=False)
            outcomes[run_id][outcome_of(call)] += call.meta.get("parent_seq") is None
    for each in reversed(found.values()):
        start, totals = each.start, each.end.metadata if each.end else Totals()
        if options.session not in (None, start.session_id, totals.session_id):
            continue
        if selecting.in_period(options, start.started_at):
            counts = each.end.outcomes if each.end else outcomes[each.run_id]
            yield {
                **{name: getattr(start, name) for name in _START_FIELDS},
                "model": totals.model or start.model,
                "finish_reason": each.status,
                "duration_seconds": totals.duration_seconds,
                "calls": sum(counts.values()),
                "errors": counts.get("error", 0),
                "total_tokens": totals.total_tokens,
                "estimated_cost_usd": totals.estimated_cost_usd,
            }


_START_FIELDS = (
    "run_id",
    "started_at",
    "kind",
    "session_id",
    "trace_id",
    "parent_run_id",
    "replay_of",
    "prompt",
)


def _without_bulk(line: RunStart | RunEnd) -> RunStart | RunEnd:
    if isinstance(line, RunEnd):
        line.final_response = None
    else:
        line.tools, line.prompt = None, line.prompt and line.prompt[:500]
    return line


def _print(rows: list[dict[str, Any]]) -> None:
    console = output.console()
    headings = ["started", "run", "kind", "ended", "took", "calls", "errors", "tokens", "prompt"]
    dropped = (
        ("started", "kind", "took", "tokens")
        if console.width < 72
        else ("tokens",)
        if console.width < 110
        else ()
    )
    headings = [heading for heading in headings if heading not in dropped]
    table = output.table(*headings, right=("took", "calls", "errors", "tokens"), flexible="prompt")
    for row in rows:
        seconds = row["duration_seconds"]
        cells = {
            "started": text(output.clock(row["started_at"])[0 if console.width >= 110 else 5 :]),
            "run": text(output.short_id(row["run_id"])),
            "kind": text(row["kind"]),
            "ended": text(row["finish_reason"] or "-", output.STYLES.get(row["finish_reason"], "yellow")),
            "took": text(output.duration(seconds and seconds * 1000)),
            "calls": text(row["calls"]),
            "errors": text(row["errors"], output.STYLES["error"] if row["errors"] else ""),
            "tokens": text(output.number(row["total_tokens"])),
            "prompt": text(row["prompt"]),
        }
        table.add_row(*map(cells.__getitem__, headings))
    console.print(table)
