"""Finds tool calls."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from otel_hermes.log.following import Follower
from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.query import runs
from otel_hermes.query.filters import CallFilter


@dataclass(frozen=True)
class Search:
    source: Source
    wanted: CallFilter
    #: Only this run and its subagents, as `runs.load` takes it.
    run: str | None = None

    def all(self) -> Iterator[LoggedCall]:
        """In the order logged, and in constant memory."""
        return chain.from_iterable(self._groups())

    def latest(self, count: int) -> list[LoggedCall]:
        return _latest(reversed(self._groups()), count)

    def slowest(self, count: int | None = None) -> list[LoggedCall]:
        found = self.all()
        return heapq.nlargest(count, found, _took) if count else sorted(found, key=_took, reverse=True)

    def _groups(self) -> list[Iterator[LoggedCall]]:
        keeps = self.wanted.predicate()
        if self.run is None:
            return [filter(keeps, self.source.calls(files)) for files in self.wanted.days(self.source)]
        family = runs.load(self.source, self.run).with_subagents()
        return [filter(keeps, sorted((call for each in family for call in each.calls), key=time_of))]


def follow(path: Path, wanted: CallFilter, count: int) -> tuple[list[LoggedCall], Iterator[LoggedCall]]:
    """The latest `count` calls, and then without end each new one. The log need not exist yet."""
    follower, keeps = Follower(path), wanted.predicate()
    earlier = _latest((filter(keeps, group) for group in follower.earlier()), count)
    return earlier, filter(keeps, follower.follow())


def _latest(newest_first: Iterable[Iterable[LoggedCall]], count: int) -> list[LoggedCall]:
    """Reads no further back than it must."""
    found: list[LoggedCall] = []
    for group in newest_first:
        if len(found) >= count:
            break
        found[:0] = deque(group, maxlen=count - len(found))
    return found


def _took(call: LoggedCall) -> float:
    return -1.0 if call.duration_ms is None else call.duration_ms
