"""`stats`: calls by tool, and tokens and cost by model; or both by group."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from otel_hermes.cli import output, selecting
from otel_hermes.cli.output import text
from otel_hermes.model.usage import Spending
from otel_hermes.query.run_facts import cost_of
from otel_hermes.query.stats import Group, Stats, ToolStats, gather

if TYPE_CHECKING:
    from rich.text import Text

#: A name, the counts that only this table has, and what was spent.
_Row = tuple[str, tuple[int | None, ...], Spending]
_CALL_HEADINGS = ("calls", "errors", "error rate", "p50", "p95")
_LONGEST_NAME = 200


def run(options: argparse.Namespace) -> int:
    wanted = selecting.run_filter(options)
    if (source := selecting.open_log(options)) is None:
        return 0
    with selecting.progress(source):
        stats = gather(source, wanted, options.by)
    if options.json:
        output.print_json(stats)
    if not stats.tools and not stats.models and not stats.groups:
        selecting.say_none_found(source, "calls")
    elif stats.groups and not options.json:
        _print_groups(options.by.removeprefix("tag:"), stats.groups, of_tools=bool(wanted.tools))
    elif not options.json:
        _print(stats)
    return 0


def _print(stats: Stats) -> None:
    _print_table(("tool", *_CALL_HEADINGS), [(row.tool, _of_calls(row.count, row)) for row in stats.tools])
    if stats.models:
        models = [(row.model, (row.runs,), row) for row in stats.models]
        tasks = [(row.task, (row.requests, row.errors), row) for row in stats.tasks]
        billed = stats.total.billed_cost_usd is not None
        _print_spending(("model", "runs"), [*models, ("total", (None,), stats.total)], billed)
        if tasks:
            _print_spending(("of which", "requests", "errors"), tasks, billed)


def _print_spending(headings: tuple[str, ...], rows: Sequence[_Row], billed: bool) -> None:
    cells = []
    for name, counts, spent in rows:
        tokens = map(output.number, (spent.input_tokens, spent.output_tokens, spent.cache_read_tokens))
        costs = map(output.money, (spent.estimated_cost_usd, *[spent.billed_cost_usd] * billed))
        own = ("" if count is None else f"{count:,}" for count in counts)
        cells.append((name, list(map(text, (*own, *tokens, *costs)))))
    print()
    _print_table((*headings, "input", "output", "cached", "cost", *["billed"] * billed), cells)


def _print_groups(by: str, groups: Sequence[Group], of_tools: bool) -> None:
    """A question about a tool is about its calls. Any other is about what the runs spent."""
    rows = []
    for group in groups:
        failed = text(f"{group.failed:,}", output.STYLES["error"] if group.failed else "")
        cells = [text(f"{group.runs:,}"), failed, *_of_calls(group.calls, group)]
        if not of_tools:
            cells[4:] = text(output.number(group.total_tokens)), text(output.money(cost_of(group)))
        name = f"{group.name} ({group.key})" if group.name not in (None, group.key) else group.key
        rows.append(("-" if name is None else name, cells))
    headings = _CALL_HEADINGS if of_tools else (*_CALL_HEADINGS[:2], "tokens", "cost")
    _print_table((by, "runs", "failed", *headings), rows)


def _of_calls(count: int, row: ToolStats | Group) -> list[Text]:
    rate = "-" if row.error_rate is None else f"{row.error_rate:.1%}"
    return [
        text(f"{count:,}"),
        text(f"{row.errors:,}"),
        text(rate, output.STYLES["error"] if row.errors else ""),
        *(text(output.duration(each)) for each in (row.p50_ms, row.p95_ms)),
    ]


def _print_table(headings: Sequence[str], rows: Sequence[tuple[str, Sequence[Text]]]) -> None:
    """A long name is folded, not cut: MCP tools of one server differ only at their end."""
    table = output.table(*headings, right=headings[1:])
    table.columns[0].header, table.columns[0].no_wrap = text(headings[0]), False
    for name, cells in rows:
        label = text(name[:_LONGEST_NAME])
        label.no_wrap, label.overflow = False, "fold"
        table.add_row(label, *cells)
    output.console().print(table)
