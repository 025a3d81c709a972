"""Filters as conditions on the index's tables. Users' text is always a parameter."""

from __future__ import annotations

import bisect
import fnmatch
import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from otel_hermes.log.source import DayFiles
from otel_hermes.model.runs import RunEnd, RunStart
from otel_hermes.query.filters import CallFilter, RunFilter, Scope, mentions
from otel_hermes.query.index import Day, searching, storable
from otel_hermes.query.index.schema import place_of


@dataclass
class Where:
    """Conditions that must all hold. As a string, it is their SQL."""

    conditions: list[str] = field(default_factory=list)
    parameters: list[Any] = field(default_factory=list)

    def add(self, condition: str, *parameters: Any) -> Where:
        self.conditions.append(f"({condition})")
        self.parameters += parameters
        return self

    def add_period(self, column: str, wanted: Scope) -> Where:
        if wanted.since is not None:
            self.add(f"{column} >= ?", wanted.since)
        if wanted.until is not None:
            self.add(f"{column} < ?", wanted.until)
        return self

    def __str__(self) -> str:
        return " AND ".join(self.conditions) or "1"


def on_calls(day: Day, files: DayFiles, wanted: CallFilter) -> Where:
    """For `text` it keeps the calls that may match. `wanted` has its session resolved."""
    where = Where().add_period("time", wanted)
    if wanted.tools:
        where.add(f"tool IN ({tools_named(day, wanted.tools)})")
    for column, names in (("outcome", wanted.outcomes), ("session", wanted.session_ids)):
        if names:
            among = f"SELECT id FROM names WHERE kind = '{column}' AND name IN ({_marks(names)})"
            where.add(f"{column} IN ({among})", *names)
    if wanted.text:
        stretches = _places_that_may_mention(day, files.tools, wanted.text)
        day.choose(stretches, "SELECT place, NULL, NULL FROM calls WHERE place >= ? AND place < ?")
        where.add("place IN (SELECT id FROM chosen)")
    return where


def on_runs(day: Day, files: DayFiles, wanted: RunFilter) -> Where:
    """All but the period. `wanted` has its session resolved."""
    day.database.create_function("casefold", 1, lambda text: text and text.casefold())
    day.database.create_function("fits", 2, _fits)
    day.database.create_function("tag", 2, _tag)
    where = Where()
    if ids := wanted.session_ids:
        where.add(f"session_id IN ({_marks(ids)}) OR last_session_id IN ({_marks(ids)})", *ids, *ids)
    if wanted.failed:
        where.add("failed")
    if wanted.platform:
        where.add("casefold(platform) = ?", wanted.platform.casefold())
    for kind, value in (("user", wanted.user), ("job", wanted.job)):
        if value:
            where.add(f"{kind}_id = ? OR casefold({kind}_name) = ?", value, value.casefold())
    for name, value in wanted.tags.items():
        where.add("tag(tags, ?) = ?", name, value)
    if wanted.model:
        asked = "SELECT run FROM spending WHERE task IS NULL AND fits(model, ?)"
        where.add(f"fits(first_model, ?) OR fits(last_model, ?) OR id IN ({asked})", *[wanted.model] * 3)
    if wanted.tools:
        where.add(f"id IN (SELECT run FROM calls WHERE tool IN ({tools_named(day, wanted.tools)}))")
    if wanted.text:
        where.add(f"id IN ({_listed(_runs_that_mention(day, files, wanted.text))})")
    return where


def tools_named(day: Day, patterns: Sequence[str]) -> str:
    """Their numbers, as a list in SQL."""
    tools = day.rows("SELECT id, name FROM names WHERE kind = 'tool'")
    return _listed(
        number
        for number, name in tools
        if any(fnmatch.fnmatchcase(name, storable(each)) for each in patterns)
    )


def _runs_that_mention(day: Day, files: DayFiles, text: str) -> Iterator[int]:
    stretches = sorted(_places_that_may_mention(day, files.runs or files.tools, text))
    beginnings, wanted = [beginning for beginning, _ in stretches], text.casefold()

    def has_it(place: int | None, length: int) -> bool:
        if place is None or not (n := bisect.bisect(beginnings, place)) or place >= stretches[n - 1][1]:
            return False
        if isinstance(line := day.line(place, length), RunStart):
            return mentions([line.prompt, line.own_prompt], wanted)
        return isinstance(line, RunEnd) and mentions(line.final_response, wanted)

    if stretches:
        for number, *at in day.rows("SELECT id, start_place, start_length, end_place, end_length FROM runs"):
            if has_it(*at[:2]) or has_it(*at[2:]):
                yield number


def _places_that_may_mention(day: Day, paths: Sequence[Path], text: str) -> Iterator[tuple[int, int]]:
    for number, log in enumerate(day.logs):
        if log.path in paths:
            for beginning, end in searching.stretches(log, text.casefold()):
                yield place_of(number, beginning), place_of(number, end)


def _marks(values: Iterable[Any]) -> str:
    return ",".join("?" for _ in values)


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


@functools.lru_cache(maxsize=1024)
def _fits(name: str | None, pattern: str) -> bool:
    """Some models have brackets in their names, so a name also fits itself."""
    return name is not None and (name == pattern or fnmatch.fnmatchcase(name.casefold(), pattern.casefold()))


@functools.lru_cache(maxsize=1024)
def _tag(tags: str | None, name: str) -> Any:
    return storable(json.loads(tags).get(name)) if tags else None
