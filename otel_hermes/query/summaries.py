"""One row for each run."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import Literal

from msgspec import Struct

from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.runs import Origin, RunEnd, RunStart, Totals
from otel_hermes.query import conditions, index, repetition, session_ids
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.run_facts import has_failed, stand_in
from otel_hermes.query.runs import LoggedRun

Order = Literal["time", "cost", "tokens", "duration"]

TEXT_CHARACTERS = 500
_OWN_CALLS = "WHERE run = ? AND NOT is_nested"
_OUTCOMES = f"SELECT name, count(*) FROM calls JOIN names ON id = outcome {_OWN_CALLS} GROUP BY name"


class RunSummary(Struct, kw_only=True):
    """A run at a glance. Its counts are its own, without subagents and auxiliary requests."""

    run_id: str
    started_at: float
    kind: str
    session_id: str | None
    trace_id: str | None
    parent_run_id: str | None
    replay_of: str | None
    #: The beginning of what was asked, without the words that Hermes puts around a cron job's prompt.
    prompt: str | None
    model: str | None
    finish_reason: str | None
    duration_seconds: float | None
    calls: int
    #: Calls that failed.
    errors: int
    total_tokens: int | None
    estimated_cost_usd: float | None
    billed_cost_usd: float | None
    #: Whether the run itself failed, and the beginning of why.
    failed: bool
    error: str | None
    platform: str | None
    origin: Origin
    tags: dict[str, str]
    #: How often its most repeated call was made with equal arguments and result.
    repeats: int
    imported: bool


def summarize_runs(
    source: Source, wanted: RunFilter, order: Order = "time", limit: int | None = None
) -> Iterator[RunSummary]:
    """The newest or the largest first. By time, a day is read only when its runs are reached."""
    wanted = session_ids.resolved(source, wanted)
    days = wanted.days(source)[::-1]
    if order == "time":
        rows = (row for files in days for _, row in _of_day(source, files, wanted, "0", limit))
        return islice(rows, limit)
    best: list[tuple[float, RunSummary]] = []
    for files in days:
        to_beat = best[-1][0] if best and len(best) == limit else None
        best += _of_day(source, files, wanted, f"coalesce({order}, -1)", limit, to_beat)
        if limit is not None:
            best = heapq.nlargest(limit, best, itemgetter(0))
    return (row for _, row in sorted(best, key=itemgetter(0), reverse=True))


def _of_day(
    source: Source,
    files: DayFiles,
    wanted: RunFilter,
    size: str,
    limit: int | None,
    to_beat: float | None = None,
) -> Iterator[tuple[float, RunSummary]]:
    with index.opened(source, files) as day:
        where = conditions.on_runs(day, files, wanted).add_period("started_at", wanted).add(index.IS_LISTED)
        if to_beat is not None:
            where.add(f"{size} > ?", to_beat)
        for measure, number, *places in day.rows(
            f"SELECT {size}, id, start_place, start_length, end_place, end_length FROM runs"
            f" WHERE {where} ORDER BY 1 DESC, {index.NEWEST_FIRST} LIMIT ?",
            [*where.parameters, -1 if limit is None else limit],
        ):
            yield measure, _summary(day, number, *places)


def _summary(
    day: index.Day, number: int, start_place: int, start_length: int, end_place: int | None, end_length: int
) -> RunSummary:
    first = day.line(start_place, start_length)
    start = first if isinstance(first, RunStart) else stand_in(first)
    last = None if end_place is None else day.line(end_place, end_length)
    end = last if isinstance(last, RunEnd) else None
    totals = end.metadata if end else Totals()
    outcomes = end.outcomes if end else dict(day.rows(_OUTCOMES, (number,)))
    error = end and (end.error or end.error_type)
    return RunSummary(
        run_id=start.run_id,
        started_at=start.started_at,
        kind=start.kind,
        session_id=start.session_id,
        trace_id=start.trace_id,
        parent_run_id=start.parent_run_id,
        replay_of=start.replay_of,
        prompt=start.asked and start.asked[:TEXT_CHARACTERS],
        model=totals.model or start.model,
        finish_reason=LoggedRun(start, has_start=start is first, end=end).status,
        duration_seconds=totals.duration_seconds,
        calls=sum(outcomes.values()),
        errors=outcomes.get("error", 0),
        total_tokens=totals.total_tokens,
        estimated_cost_usd=totals.estimated_cost_usd,
        billed_cost_usd=totals.billed_cost_usd,
        failed=has_failed(end),
        error=error[:TEXT_CHARACTERS] if error else None,
        platform=start.platform,
        origin=start.origin,
        tags=start.tags,
        repeats=_repeats(day, number),
        imported=start.imported,
    )


def _repeats(day: index.Day, number: int) -> int:
    """Reads only the calls that may be repeats."""
    sketches = Counter(day.rows(f"SELECT tool, sketch FROM calls {_OWN_CALLS}", (number,)))
    if alike := ",".join(str(sketch) for (_, sketch), count in sketches.items() if count > 1):
        calls = day.calls(f"{_OWN_CALLS} AND sketch IN ({alike})", (number,))
        return repetition.most_repeated(map(repetition.fingerprint, calls))
    return 1 if sketches else 0
