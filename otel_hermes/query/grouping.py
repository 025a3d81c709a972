"""Which runs a sum covers, and in which group each belongs. A subagent or a review goes with its parent."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.usage import Spending, Usage
from otel_hermes.query import conditions, index, session_ids
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.index.schema import SPENT

#: For each way to group, a run's key and what to call it. `tag:NAME` is one more.
_KEYS = {
    "day": "started_at, NULL",
    "session": "coalesce(session_id, last_session_id), NULL",
    "job": "coalesce(job_id, job_name), job_name",
    "user": "coalesce(user_id, user_name), user_name",
    "platform": "platform, NULL",
}

#: The sums that `add_sums` takes.
SUMS = ", ".join(f"sum({name})" for name in SPENT)
#: Whether a row of `chosen` and `runs` is counted as a run. An offline replay counts nowhere.
IS_COUNTED = f"is_own AND {index.IS_LISTED} AND (kind != 'replay' OR runs.id IN (SELECT run FROM spending))"


def add_sums(spent: Spending, sums: list[Any]) -> None:
    *counts, estimated, billed = sums
    tokens = {name: None if count is None else int(count) for name, count in zip(SPENT, counts, strict=False)}
    spent.add(Usage(**tokens), estimated, billed)


def local_day(epoch_seconds: float) -> str | None:
    try:
        return time.strftime("%Y-%m-%d", time.localtime(epoch_seconds))
    except (OverflowError, ValueError, OSError):
        return None


class Grouping:
    def __init__(
        self, source: Source, wanted: RunFilter, by: str | None, lineage: session_ids.Lineage | None = None
    ) -> None:
        self._source, self.wanted, self._by = source, session_ids.resolved(source, wanted), by
        self._lineage = (lineage or session_ids.Lineage(source)) if by == "session" else None
        #: The latest name of each job or user.
        self.names: dict[str | None, str] = {}
        #: Whether it matters to more than the period and the session's own calls which runs are chosen.
        self.chooses_calls = bool(by) or replace(wanted, tools=()) != RunFilter(
            wanted.session, wanted.since, wanted.until, session_ids=wanted.session_ids
        )
        self.chooses_runs = self.chooses_calls or bool(wanted.session or wanted.tools)
        #: Of each run so far, its key and whether it is covered.
        self._seen: dict[str, tuple[str | None, bool]] = {}

    def days(self) -> Iterator[tuple[DayFiles, index.Day]]:
        """The oldest first. If it `chooses_runs`, each has those covered in `chosen`, but for the period."""
        for files in self.wanted.days(self._source):
            with index.opened(self._source, files) as day:
                if self.chooses_runs:
                    day.choose(list(self._covered(files, day)))
                yield files, day

    def _covered(self, files: DayFiles, day: index.Day) -> Iterator[tuple[int, str | None, bool]]:
        where, by = conditions.on_runs(day, files, self.wanted), self._by or ""
        tag = [by.removeprefix("tag:")] if by.startswith("tag:") else []
        columns = "tag(tags, ?), NULL" if tag else _KEYS.get(by, "NULL, NULL")
        for number, run_id, parent, key, name, matches in day.rows(
            f"SELECT id, run_id, parent_run_id, {columns}, {where} FROM runs ORDER BY {index.OLDEST_FIRST}",
            [*tag, *where.parameters],
        ):
            parents_key, parent_is_covered = self._seen.get(parent, (None, False))
            if by == "day":
                key = local_day(key)
            elif parents_key is not None:
                key = parents_key
            elif self._lineage and key:
                key = self._lineage.first_id(key)
            elif name:
                self.names[key] = name
            self._seen[run_id] = key, bool(matches or parent_is_covered)
            if matches or parent_is_covered:
                yield number, key, not parent_is_covered
