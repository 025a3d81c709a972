"""`stats`: calls by tool, and tokens and cost by model."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from otel_hermes.cli import output, selecting
from otel_hermes.cli.output import text
from otel_hermes.model.usage import Spending
from otel_hermes.query.stats import Stats, gather

#: A name, the counts that only this table has, and what was spent.
_Row = tuple[str, tuple[int | None, ...], Spending]


def run(options: argparse.Namespace) -> int:
    if (source := selecting.open_log(options)) is None:
        return 0
    with selecting.progress(source):
        stats = gather(source, selecting.run_filter(options))
    if options.json:
        output.print_json(stats)
    if not stats.tools and not stats.models:
        selecting.say_none_found(source, "calls")
    elif not options.json:
        _print(stats)
    return 0


def _print(stats: Stats) -> None:
    console = output.console()
    numbers = ("calls", "errors", "error rate", "p50", "p95")
    table = output.table("tool", *numbers, right=numbers)
    for tool in stats.tools:
        rate = text(f"{tool.error_rate:.1%}", output.STYLES["error"] if tool.errors else "")
        times = (text(output.duration(each)) for each in (tool.p50_ms, tool.p95_ms))
        table.add_row(text(tool.tool[:48]), text(f"{tool.count:,}"), text(f"{tool.errors:,}"), rate, *times)
    console.print(table)
    if stats.models:
        models = [(row.model, (row.runs,), row) for row in stats.models]
        tasks = [(row.task, (row.requests, row.errors), row) for row in stats.tasks]
        billed = stats.total.billed_cost_usd is not None
        _print_spending(("model", "runs"), [*models, ("total", (None,), stats.total)], billed)
        if tasks:
            _print_spending(("of which", "requests", "errors"), tasks, billed)


def _print_spending(headings: tuple[str, ...], rows: Sequence[_Row], billed: bool) -> None:
    numbers = (*headings[1:], "input", "output", "cached", "cost", *["billed"] * billed)
    table = output.table(headings[0], *numbers, right=numbers)
    for name, counts, spent in rows:
        tokens = map(output.number, (spent.input_tokens, spent.output_tokens, spent.cache_read_tokens))
        costs = map(output.money, (spent.estimated_cost_usd, *[spent.billed_cost_usd] * billed))
        own = ("" if count is None else f"{count:,}" for count in counts)
        table.add_row(*map(text, (name[:48], *own, *tokens, *costs)))
    console = output.console()
    console.print()
    console.print(table)
