"""Calls by tool, tokens and cost by model, and both by group."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.usage import Spending
from otel_hermes.query import conditions, grouping, index
from otel_hermes.query.conditions import Where
from otel_hermes.query.filters import CallFilter, RunFilter
from otel_hermes.query.grouping import SUMS, Grouping, add_sums
from otel_hermes.query.run_facts import cost_of


class ToolStats(Struct):
    tool: str
    count: int
    errors: int
    error_rate: float
    p50_ms: float | None
    p95_ms: float | None
    outcomes: dict[str, int]


class ModelStats(Spending, kw_only=True):
    model: str
    runs: int = 0
    #: Whether this is the row of the model's live replays.
    replay: bool = False


class TaskStats(Spending, kw_only=True):
    task: str
    requests: int = 0
    errors: int = 0


class Group(Spending, kw_only=True):
    #: None for the runs that have no such thing.
    key: str | None
    #: Of a job or a user, whose key is an id.
    name: str | None = None
    #: A subagent is not counted beside its parent, though its calls and its spending are.
    runs: int = 0
    failed: int = 0
    calls: int = 0
    errors: int = 0
    error_rate: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None


class Stats(Struct, omit_defaults=True):
    #: The most used first.
    tools: list[ToolStats]
    models: list[ModelStats]
    #: Auxiliary requests, which `models` holds too.
    tasks: list[TaskStats]
    total: Spending
    #: Days in order; others with the dearest first.
    groups: list[Group] | None = None


@dataclass(slots=True)
class _Calls:
    outcomes: Counter[str] = field(default_factory=Counter)
    durations: array[float] = field(default_factory=lambda: array("d"))

    def add(self, outcome: str, count: int, durations: array[float]) -> None:
        self.outcomes[outcome] += count
        self.durations += durations

    def stats(self, name: str) -> ToolStats:
        count, errors, ordered = self.outcomes.total(), self.outcomes["error"], sorted(self.durations)
        p50, p95 = (
            ordered[math.ceil(len(ordered) * rank / 100) - 1] if ordered else None for rank in (50, 95)
        )
        outcomes = dict(sorted(self.outcomes.items(), key=lambda item: (-item[1], item[0])))
        return ToolStats(name, count, errors, errors / count, p50, p95, outcomes)


def gather(source: Source, wanted: RunFilter, by: str | None = None) -> Stats:
    """`by` is `day`, `session`, `job`, `user`, `platform` or `tag:NAME`."""
    sums = _Sums(Grouping(source, wanted, by), by)
    for files, day in sums.covered.days():
        sums.add_calls(files, day)
        sums.add_spending(day)
        if by:
            sums.add_groups(day)
    return sums.stats()


class _Sums:
    def __init__(self, covered: Grouping, by: str | None) -> None:
        self.covered, self._by = covered, by
        self._tools: defaultdict[str, _Calls] = defaultdict(_Calls)
        self._calls_of_groups: defaultdict[str | None, _Calls] = defaultdict(_Calls)
        self._models: dict[str, ModelStats] = {}
        self._tasks: dict[str, TaskStats] = {}
        self._groups: dict[str | None, Group] = {}
        self._total = Spending()
        self._period = Where().add_period("started_at", covered.wanted)

    def add_calls(self, files: DayFiles, day: index.Day) -> None:
        names = dict(day.rows("SELECT id, name FROM names WHERE kind IN ('tool', 'outcome')"))
        for key, tool, outcome, count, durations in self._tallies(files, day):
            self._tools[names[tool]].add(names[outcome], count, durations)
            if self._by:
                self._calls_of_groups[key].add(names[outcome], count, durations)

    def _tallies(
        self, files: DayFiles, day: index.Day
    ) -> Iterator[tuple[str | None, int, int, int, array[float]]]:
        """A call goes by its own time and session. Those that a replay answered are left out."""
        wanted = self.covered.wanted
        ((earliest, latest),) = day.rows("SELECT min(earliest), max(latest) FROM tallies")
        if earliest is None:
            return
        is_whole = wanted.in_period(earliest) and wanted.in_period(latest)
        if is_whole and not wanted.session and not self.covered.chooses_calls:
            where = conditions.on_calls(day, files, CallFilter(tools=wanted.tools))
            for tool, outcome, count, packed in day.rows(
                f"SELECT tool, outcome, count, durations FROM tallies WHERE {where}"
            ):
                yield None, tool, outcome, count, array("d", packed)
            return
        sessions = frozenset() if self.covered.chooses_calls else wanted.session_ids
        calls = CallFilter(None, wanted.since, wanted.until, wanted.tools, session_ids=sessions)
        where = conditions.on_calls(day, files, calls).add("NOT is_replayed")
        tables = "calls CROSS JOIN chosen ON id = run" if self.covered.chooses_calls else "calls"
        key = "date(time, 'unixepoch', 'localtime')" if self._by == "day" else "key" if self._by else "NULL"
        found: defaultdict[tuple[str | None, int, int], list[float | None]] = defaultdict(list)
        for group, tool, outcome, duration in day.rows(
            f"SELECT {key}, tool, outcome, duration FROM {tables} WHERE {where}", where.parameters
        ):
            found[group, tool, outcome].append(duration)
        for names, durations in found.items():
            yield *names, len(durations), array("d", [each for each in durations if each is not None])

    def add_spending(self, day: index.Day) -> None:
        tables = "spending"
        if self._period.conditions:
            tables += " JOIN runs ON runs.id = run"
        if self.covered.chooses_runs:
            tables += " JOIN chosen ON chosen.id = run"
        rows, parameters = f"FROM {tables} WHERE {self._period}", self._period.parameters
        for model, is_replay, runs, *sums in day.rows(
            f"SELECT model, is_replay, count(DISTINCT run), {SUMS} {rows} AND model NOT NULL GROUP BY 1, 2",
            parameters,
        ):
            name = f"{model} (replay)" if is_replay else model
            row = self._models.setdefault(name, ModelStats(model=name, replay=bool(is_replay)))
            row.runs += runs
            add_sums(row, sums)
            add_sums(self._total, sums)
        for name, requests, errors, *sums in day.rows(
            f"SELECT task, sum(requests), sum(errors), {SUMS} {rows} AND task NOT NULL GROUP BY 1", parameters
        ):
            task = self._tasks.setdefault(name, TaskStats(task=name))
            task.requests += requests
            task.errors += errors
            add_sums(task, sums)

    def add_groups(self, day: index.Day) -> None:
        rows, parameters = "FROM chosen JOIN runs USING (id)", self._period.parameters
        for key, runs, failed in day.rows(
            f"SELECT key, count(*), sum(failed) {rows}"
            f" WHERE {self._period} AND {grouping.IS_COUNTED} GROUP BY 1",
            parameters,
        ):
            group = self._group(key)
            group.runs += runs
            group.failed += failed
        for key, *sums in day.rows(
            f"SELECT key, {SUMS} {rows} JOIN spending ON run = id WHERE {self._period} GROUP BY 1", parameters
        ):
            add_sums(self._group(key), sums)

    def _group(self, key: str | None) -> Group:
        return self._groups.get(key) or self._groups.setdefault(key, Group(key=key))

    def stats(self) -> Stats:
        tools = [calls.stats(name) for name, calls in self._tools.items()]
        tools.sort(key=lambda row: (-row.count, row.tool))
        models = [self._models[name] for name in sorted(self._models)]
        tasks = [self._tasks[name] for name in sorted(self._tasks)]
        return Stats(tools, models, tasks, self._total, self._finished_groups() if self._by else None)

    def _finished_groups(self) -> list[Group]:
        for key, calls in self._calls_of_groups.items():
            group, row = self._group(key), calls.stats("")
            group.calls, group.errors, group.error_rate = row.count, row.errors, row.error_rate
            group.p50_ms, group.p95_ms = row.p50_ms, row.p95_ms
        groups = sorted(self._groups.values(), key=lambda group: group.key or "")
        for group in groups:
            group.name = self.covered.names.get(group.key)
        if self._by != "day":
            groups.sort(key=lambda each: (cost_of(each) or 0, each.total_tokens or 0), reverse=True)
        return sorted(groups, key=lambda group: group.key is None)
