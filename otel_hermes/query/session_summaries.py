"""One row for each session."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import field

from otel_hermes.log.source import Source
from otel_hermes.model.runs import Origin, RunStart
from otel_hermes.model.usage import Spending
from otel_hermes.query import grouping, index, session_ids
from otel_hermes.query.conditions import Where
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.grouping import SUMS, Grouping, add_sums
from otel_hermes.query.run_facts import cost_of
from otel_hermes.query.summaries import TEXT_CHARACTERS, Order


class SessionSummary(Spending, kw_only=True):
    """Tokens and cost include subagents, reviews and auxiliary requests. The other counts do not."""

    #: The first of `session_ids`, which has one more for each time that compression moved the session.
    session_id: str
    session_ids: list[str]
    #: When its first run began, and its latest.
    started_at: float
    last_run_at: float
    runs: int = 0
    failed: int = 0
    #: Of its runs together.
    duration_seconds: float | None = None
    #: These four are its first run's.
    prompt: str | None = None
    platform: str | None = None
    origin: Origin = field(default_factory=Origin)
    tags: dict[str, str] = field(default_factory=dict)


_MEASURES: dict[Order, Callable[[SessionSummary], float | None]] = {
    "time": lambda row: row.last_run_at,
    "cost": cost_of,
    "tokens": lambda row: row.total_tokens,
    "duration": lambda row: row.duration_seconds,
}
_CHOSEN = "FROM chosen JOIN runs USING (id)"
_IS_A_TURN = f"key NOT NULL AND kind != 'replay' AND {grouping.IS_COUNTED}"


def summarize_sessions(source: Source, wanted: RunFilter, order: Order = "time") -> list[SessionSummary]:
    """The sessions that have such a run, each of them whole. The latest or the largest first."""
    lineage = session_ids.Lineage(source)
    keys = None if wanted == RunFilter() else _keys(Grouping(source, wanted, "session", lineage))
    found: dict[str, SessionSummary] = {}
    for _, day in Grouping(source, RunFilter(), "session", lineage).days():
        for key, started_at, failed, seconds, *at in day.rows(
            f"SELECT key, started_at, failed, duration, start_place, start_length {_CHOSEN}"
            f" WHERE {_IS_A_TURN} ORDER BY {index.OLDEST_FIRST}"
        ):
            if keys is not None and key not in keys:
                continue
            if (row := found.get(key)) is None:
                row = found[key] = _begin(lineage.all_ids(key), started_at, day, *at)
            row.last_run_at = max(row.last_run_at, started_at)
            row.runs += 1
            row.failed += failed
            if seconds is not None:
                row.duration_seconds = (row.duration_seconds or 0) + seconds
        for key, *sums in day.rows(f"SELECT key, {SUMS} FROM chosen JOIN spending ON run = id GROUP BY 1"):
            if key in found:
                add_sums(found[key], sums)
    measure = _MEASURES[order]
    return sorted(
        found.values(),
        key=lambda row: (-1 if (size := measure(row)) is None else size, row.last_run_at),
        reverse=True,
    )


def _keys(matching: Grouping) -> set[str]:
    period = Where().add_period("started_at", matching.wanted)
    statement = f"SELECT key {_CHOSEN} WHERE {period}"
    return {key for _, day in matching.days() for (key,) in day.rows(statement, period.parameters)}


def _begin(ids: list[str], started_at: float, day: index.Day, place: int, length: int) -> SessionSummary:
    row = SessionSummary(session_id=ids[0], session_ids=ids, started_at=started_at, last_run_at=started_at)
    if isinstance(start := day.line(place, length), RunStart):
        row.prompt = start.asked and start.asked[:TEXT_CHARACTERS]
        row.platform, row.origin, row.tags = start.platform, start.origin, start.tags
    return row
