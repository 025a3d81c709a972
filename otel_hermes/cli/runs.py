"""`runs`: list runs."""

from __future__ import annotations

import argparse
import sys
from itertools import islice

from otel_hermes.cli import output, selecting
from otel_hermes.cli.output import text
from otel_hermes.query.summaries import RunSummary, summarize_runs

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
    found = summarize_runs(source, selecting.run_filter(options))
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


def _print(rows: list[RunSummary]) -> None:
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
        seconds = row.duration_seconds
        cells = {
            "started": text(output.clock(row.started_at)[0 if console.width >= 110 else 5 :]),
            "run": text(output.short_id(row.run_id)),
            "kind": text(row.kind),
            "ended": text(row.finish_reason or "-", output.STYLES.get(row.finish_reason or "", "yellow")),
            "took": text(output.duration(seconds and seconds * 1000)),
            "calls": text(row.calls),
            "errors": text(row.errors, output.STYLES["error"] if row.errors else ""),
            "tokens": text(output.number(row.total_tokens)),
            "prompt": text(row.prompt),
        }
        table.add_row(*map(cells.__getitem__, headings))
    console.print(table)
