"""One row for each run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct

from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.calls import outcome_of
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.query import runs
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.runs import LoggedRun

_PROMPT_CHARACTERS = 500


class RunSummary(Struct, kw_only=True):
    run_id: str
    started_at: float
    kind: str
    session_id: str | None
    trace_id: str | None
    parent_run_id: str | None
    replay_of: str | None
    #: Its beginning.
    prompt: str | None
    model: str | None
    finish_reason: str | None
    duration_seconds: float | None
    calls: int
    errors: int
    total_tokens: int | None
    estimated_cost_usd: float | None
    billed_cost_usd: float | None


def summarize_runs(source: Source, wanted: RunFilter) -> Iterator[RunSummary]:
    """The newest first. A day is read only when its runs are reached."""
    for files in reversed(wanted.days(source)):
        yield from _summarize_day(source, files, wanted)


def _summarize_day(source: Source, files: DayFiles, wanted: RunFilter) -> Iterator[RunSummary]:
    lines = (line for line in source.run_lines(files) if isinstance(line, RunStart | RunEnd))
    found = runs.assemble(map(_without_bulk, lines), {})
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    if not found or not all(run.end for run in found.values()):  # a run's last line has the counts
        for call in source.calls(files):
            if (run_id := call.meta["run_id"]) not in found:
                found[run_id] = LoggedRun(runs.stand_in(call), has_start=False)
            outcomes[run_id][outcome_of(call)] += call.meta.get("parent_seq") is None
    for run in reversed(found.values()):
        totals = run.end.metadata if run.end else Totals()
        in_session = wanted.session in (None, run.start.session_id, totals.session_id)
        if in_session and wanted.in_period(run.start.started_at):
            yield _summary(run, totals, run.end.outcomes if run.end else outcomes[run.run_id])


def _without_bulk(line: RunStart | RunEnd) -> RunStart | RunEnd:
    if isinstance(line, RunEnd):
        line.final_response = None
    else:
        line.tools, line.prompt = None, line.prompt and line.prompt[:_PROMPT_CHARACTERS]
    return line


def _summary(run: LoggedRun, totals: Totals, outcomes: Mapping[str, int]) -> RunSummary:
    start = run.start
    return RunSummary(
        run_id=start.run_id,
        started_at=start.started_at,
        kind=start.kind,
        session_id=start.session_id,
        trace_id=start.trace_id,
        parent_run_id=start.parent_run_id,
        replay_of=start.replay_of,
        prompt=start.prompt,
        model=totals.model or start.model,
        finish_reason=run.status,
        duration_seconds=totals.duration_seconds,
        calls=sum(outcomes.values()),
        errors=outcomes.get("error", 0),
        total_tokens=totals.total_tokens,
        estimated_cost_usd=totals.estimated_cost_usd,
        billed_cost_usd=totals.billed_cost_usd,
    )
