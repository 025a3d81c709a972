"""Calls by tool, and tokens and cost by model."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from otel_hermes.log.source import Source
from otel_hermes.model.calls import outcome_of
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import ModelRequest
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.model.usage import Usage
from otel_hermes.query.filters import CallFilter, RunFilter


class ToolStats(Struct):
    tool: str
    count: int
    errors: int
    error_rate: float
    p50_ms: float | None
    p95_ms: float | None
    outcomes: dict[str, int]


class ModelStats(Struct):
    model: str
    runs: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    total_tokens: int | None = None
    estimated_cost_usd: float | None = None

    def add_tokens(self, counts: Usage | Totals) -> None:
        for name in ("input_tokens", "output_tokens", "cache_read_tokens", "total_tokens"):
            if (count := getattr(counts, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + count)


class Stats(Struct):
    #: The most used first.
    tools: list[ToolStats]
    models: list[ModelStats]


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
    models: dict[str, ModelStats] = {}
    keeps = CallFilter(wanted.session, wanted.since, wanted.until).predicate()
    for files in wanted.days(source):
        for call in filter(keeps, source.calls(files)):
            if not call.meta.get("replay_of"):  # no tool ran
                tool = tools[call.name]
                tool.outcomes[outcome_of(call)] += 1
                if call.duration_ms is not None:
                    tool.durations.append(call.duration_ms)
        _add_usage(source.run_lines(files), wanted, models)
    by_tool = sorted(
        (tool.stats(name) for name, tool in tools.items()), key=lambda row: (-row.count, row.tool)
    )
    return Stats(by_tool, [models[name] for name in sorted(models)])


def _add_usage(lines: Iterable[RunLine], wanted: RunFilter, models: dict[str, ModelStats]) -> None:
    """Tokens go by request, as a run can fall back to another model. Cost is known by run only."""

    def row_of(name: str | None) -> ModelStats:
        return models.setdefault(name := name or "unknown", ModelStats(name))

    left_out: set[str] = set()
    used: defaultdict[str, set[str]] = defaultdict(set)
    for line in lines:
        if isinstance(line, RunStart):
            if wanted.session not in (None, line.session_id) or not wanted.in_period(line.started_at):
                left_out.add(line.run_id)
        elif line.run_id in left_out:
            continue
        elif isinstance(line, ModelRequest):
            row = row_of(line.model)
            row.runs += row.model not in used[line.run_id]
            used[line.run_id].add(row.model)
            row.add_tokens(line.usage)
        elif isinstance(line, RunEnd):
            row = row_of(line.metadata.model)
            if (cost := line.metadata.estimated_cost_usd) is not None:
                row.estimated_cost_usd = round((row.estimated_cost_usd or 0) + cost, 10)
            if not used.pop(line.run_id, None):  # a Codex app-server run has no requests on record
                row.runs += 1
                row.add_tokens(line.metadata)
