"""`stats`: calls by tool, and tokens and cost by model."""

from __future__ import annotations

import argparse

from otel_hermes.cli import output, selecting
from otel_hermes.cli.output import text
from otel_hermes.query.stats import Stats, gather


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
        numbers = ("runs", "input", "output", "cached", "cost")
        table = output.table("model", *numbers, right=numbers)
        for model in stats.models:
            counts = (model.runs, model.input_tokens, model.output_tokens, model.cache_read_tokens)
            cost = text(output.money(model.estimated_cost_usd))
            table.add_row(text(model.model[:48]), *(text(output.number(each)) for each in counts), cost)
        console.print()
        console.print(table)
