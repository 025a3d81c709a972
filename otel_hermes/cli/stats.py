"""`stats`: calls by tool, and tokens and cost by model."""

from __future__ import annotations

import argparse
import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from otel_hermes.cli import output, selecting
from otel_hermes.cli.output import text
from otel_hermes.log.schema import ModelLine, RunEnd, RunStart, outcome_of
from otel_hermes.log.source import DayFiles, Source

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "total_tokens")


@dataclass
class _Tool:
    outcomes: Counter[str] = field(default_factory=Counter)
    durations: array[float] = field(default_factory=lambda: array("d"))

    def summary(self, name: str) -> dict[str, Any]:
        count, ordered = self.outcomes.total(), sorted(self.durations)
        ranks = {
            f"p{rank}_ms": ordered[math.ceil(len(ordered) * rank / 100) - 1] if ordered else None
            for rank in (50, 95)
        }
        errors = self.outcomes["error"]
        return {
            "tool": name,
            "count": count,
            "errors": errors,
            "error_rate": errors / count,
            **ranks,
            "outcomes": dict(self.outcomes),
        }


def run(options: argparse.Namespace) -> int:
    if (source := selecting.open_log(options)) is None:
        return 0
    tools: defaultdict[str, _Tool] = defaultdict(_Tool)
    models: defaultdict[str, dict[str, Any]] = defaultdict(
        lambda: {"runs": 0, **dict.fromkeys((*_COUNTS, "estimated_cost_usd"))}
    )
    keeps = selecting.call_filter(options)
    with selecting.progress(source):
        for files in selecting.days_in_period(source, options):
            for call in filter(keeps, source.calls(files)):
                if not call.meta.get("replay_of"):  # no tool ran
                    tool = tools[call.name]
                    tool.outcomes[outcome_of(call)] += 1
                    if call.duration_ms is not None:
                        tool.durations.append(call.duration_ms)
            _add_usage(source, files, options, models)
    by_tool = sorted(
        (tool.summary(name) for name, tool in tools.items()), key=lambda row: (-row["count"], row["tool"])
    )
    by_model = [{"model": name, **models[name]} for name in sorted(models)]
    if options.json:
        output.print_json({"tools": by_tool, "models": by_model})
    if not tools and not models:
        selecting.say_none_found(source, "calls")
    elif not options.json:
        _print(by_tool, by_model)
    return 0


def _add(totals: dict[str, Any], name: str, amount: float | None) -> None:
    if amount is not None:
        totals[name] = round((totals[name] or 0) + amount, 10)


def _add_usage(
    source: Source, files: DayFiles, options: argparse.Namespace, models: defaultdict[str, dict[str, Any]]
) -> None:
    """Tokens go by request, as a run can fall back to another model. Cost is known by run only."""
    left_out: set[str] = set()
    used: defaultdict[str, set[str]] = defaultdict(set)
    for line in source.run_lines(files):
        if isinstance(line, RunStart):
            if options.session not in (None, line.session_id) or not selecting.in_period(
                options, line.started_at
            ):
                left_out.add(line.run_id)
        elif line.run_id in left_out:
            continue
        elif isinstance(line, ModelLine):
            name = line.model or "unknown"
            models[name]["runs"] += name not in used[line.run_id]
            used[line.run_id].add(name)
            for count in _COUNTS:
                _add(models[name], count, line.usage.get(count))
        elif isinstance(line, RunEnd):
            totals = models[line.metadata.model or "unknown"]
            _add(totals, "estimated_cost_usd", line.metadata.estimated_cost_usd)
            if not used.pop(line.run_id, None):  # a Codex app-server run has no requests on record
                totals["runs"] += 1
                for count in _COUNTS:
                    _add(totals, count, getattr(line.metadata, count))


def _print(by_tool: list[dict[str, Any]], by_model: list[dict[str, Any]]) -> None:
    console = output.console()
    numbers = ("calls", "errors", "error rate", "p50", "p95")
    table = output.table("tool", *numbers, right=numbers)
    for row in by_tool:
        rate = text(f"{row['error_rate']:.1%}", output.STYLES["error"] if row["errors"] else "")
        times = (text(output.duration(row[key])) for key in ("p50_ms", "p95_ms"))
        table.add_row(
            text(row["tool"][:48]), text(f"{row['count']:,}"), text(f"{row['errors']:,}"), rate, *times
        )
    console.print(table)
    if by_model:
        numbers = ("runs", "input", "output", "cached", "cost")
        table = output.table("model", *numbers, right=numbers)
        for row in by_model:
            counts = (text(output.number(row[key])) for key in ("runs", *_COUNTS[:3]))
            table.add_row(text(row["model"][:48]), *counts, text(output.money(row["estimated_cost_usd"])))
        console.print()
        console.print(table)
