"""Calls by tool, and tokens and cost by model."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msgspec import Struct

from otel_hermes.log.source import Source
from otel_hermes.model.calls import outcome_of
from otel_hermes.model.usage import Spending
from otel_hermes.query.filters import CallFilter, RunFilter
from otel_hermes.query.ledger import Ledger, ModelStats, TaskStats


class ToolStats(Struct):
    tool: str
    count: int
    errors: int
    error_rate: float
    p50_ms: float | None
    p95_ms: float | None
    outcomes: dict[str, int]


class Stats(Struct):
    #: The most used first.
    tools: list[ToolStats]
    models: list[ModelStats]
    #: Auxiliary requests, which `models` holds too.
    tasks: list[TaskStats]
    total: Spending


@dataclass
class _ToolCalls:
    outcomes: Counter[str] = field(default_factory=Counter)
    durations: array[float] = field(default_factory=lambda: array("d"))

    def stats(self, name: str) -> ToolStats:
        count, errors, ordered = self.outcomes.total(), self.outcomes["error"], sorted(self.durations)
        p50, p95 = (
            ordered[math.ceil(len(ordered) * rank / 100) - 1] if ordered else None for rank in (50, 95)
        )
        return ToolStats(name, count, errors, errors / count, p50, p95, dict(self.outcomes))


def gather(source: Source, wanted: RunFilter) -> Stats:
    tools: defaultdict[str, _ToolCalls] = defaultdict(_ToolCalls)
    ledger = Ledger(wanted)
    keeps = CallFilter(wanted.session, wanted.since, wanted.until).predicate()
    for files in wanted.days(source):
        for call in filter(keeps, source.calls(files)):
            if not call.meta.get("replay_of"):  # no tool ran
                tool = tools[call.name]
                tool.outcomes[outcome_of(call)] += 1
                if call.duration_ms is not None:
                    tool.durations.append(call.duration_ms)
        ledger.add_day(source.run_lines(files))
    by_tool = sorted(
        (tool.stats(name) for name, tool in tools.items()), key=lambda row: (-row.count, row.tool)
    )
    return Stats(by_tool, ledger.models(), ledger.tasks(), ledger.total)
