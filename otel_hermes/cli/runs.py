"""`runs`: list runs."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from otel_hermes.cli import listing, output, selecting
from otel_hermes.cli.output import text
from otel_hermes.query.repetition import MARKED_FROM
from otel_hermes.query.run_facts import cost_of
from otel_hermes.query.summaries import RunSummary, summarize_runs

if TYPE_CHECKING:
    from rich.console import Console

_DISPENSABLE = ("tokens", "cost", "took", "calls", "started", "kind", "who")


def run(options: argparse.Namespace) -> int:
    wanted = selecting.run_filter(options)

    def draw(rows: list[RunSummary]) -> None:
        console = output.console()
        of_one_kind = ["kind"] if all(each.kind == "user" for each in rows) else []
        cells = [_row(console, each) for each in rows]
        listing.draw(console, cells, [*of_one_kind, *_DISPENSABLE], options.sort)

    if source := selecting.open_log(options):
        listing.show(source, options, lambda limit: summarize_runs(source, wanted, options.sort, limit), draw)
    return 0


def _row(console: Console, run: RunSummary) -> listing.Row:
    red, seconds, cost = output.STYLES["error"], run.duration_seconds, cost_of(run)
    ended = run.finish_reason or ("error" if run.failed else "-")
    cells = {
        "started": text(listing.when(console, run.started_at)),
        "run": text(output.short_id(run.run_id)),
        "kind": text(run.kind),
        "ended": text(ended, red if run.failed else output.STYLES.get(ended, "yellow")),
        "took": text(output.duration(seconds and seconds * 1000)),
        "calls": text(run.calls),
        "errors": text(run.errors, red if run.errors else ""),
        "tokens": text(output.number(run.total_tokens)),
        "cost": text("" if cost is None else output.money(cost)),
        "who": listing.who(console, run.origin),
        "prompt": text(run.prompt),
    }
    notes = []
    if run.failed:
        notes.append(text(f"  failed: {run.error or ended}", "red"))
    if run.repeats >= MARKED_FROM:
        notes.append(text(f"  repeats itself: one call {run.repeats} times, with the same result", "yellow"))
    return listing.Row(cells, notes)
