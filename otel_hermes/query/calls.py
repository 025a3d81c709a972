"""Finds tool calls."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from otel_hermes.log.following import Follower
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.query import conditions, index, runs, session_ids
from otel_hermes.query.filters import CallFilter


@dataclass(frozen=True)
class Search:
    source: Source
    wanted: CallFilter
    #: Only this run and its subagents, as `runs.load` takes it.
    run: str | None = None

    def all(self) -> Iterator[LoggedCall]:
        """In the order logged, and in constant memory."""
        return chain.from_iterable(self._groups("place"))

    def latest(self, count: int) -> list[LoggedCall]:
        return _latest(reversed(self._groups("place DESC", count)), count)

    def slowest(self, count: int | None = None) -> list[LoggedCall]:
        found = chain.from_iterable(self._groups("coalesce(duration, -1) DESC, place", count or None))
        return heapq.nlargest(count, found, _took) if count else sorted(found, key=_took, reverse=True)

    def _groups(self, order: str, count: int | None = None) -> list[Iterator[LoggedCall]]:
        """One for each day. With `count`, a group need only have its first so many in `order`."""
        wanted = session_ids.resolved(self.source, self.wanted)
        if self.run is None:
            return [self._of_day(files, wanted, order, count) for files in wanted.days(self.source)]
        family = runs.load(self.source, self.run).with_subagents()
        calls = sorted((call for each in family for call in each.calls), key=time_of)
        return [filter(wanted.predicate(), calls)]

    def _of_day(
        self, files: DayFiles, wanted: CallFilter, order: str, count: int | None
    ) -> Iterator[LoggedCall]:
        keeps = wanted.predicate()
        if not index.is_worth_using(self.source, files):
            yield from filter(keeps, self.source.calls(files))
            return
        with index.opened(self.source, files, warn_about=files.tools) as day:
            where = conditions.on_calls(day, files, wanted)
            if count is None:
                yield from filter(keeps, day.calls(f"WHERE {where} ORDER BY place", where.parameters))
                return
            limit = -1 if wanted.text else count
            candidates = day.calls(f"WHERE {where} ORDER BY {order} LIMIT ?", [*where.parameters, limit])
            found = list(islice(filter(keeps, candidates), count))
        yield from reversed(found) if order == "place DESC" else found


def follow(path: Path, wanted: CallFilter, count: int) -> tuple[list[LoggedCall], Iterator[LoggedCall]]:
    """The latest `count` calls, and then without end each new one. The log need not exist yet."""
    if wanted.session and (path.is_dir() or path.is_file()):
        wanted = session_ids.resolved(Source(path), wanted)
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
