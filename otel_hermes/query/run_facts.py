"""What a single line tells of its run."""

from __future__ import annotations

from typing import Protocol

from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.runs import RunEnd, RunStart


def stand_in(line: RunLine | LoggedCall) -> RunStart:
    """What another of a run's lines tells of its start. It is no line, so it has no `type`."""
    if isinstance(line, LoggedCall):
        trace_id, session_id = (
            str(value) if (value := line.meta.get(key)) else None for key in ("trace_id", "session_id")
        )
        return RunStart(
            type=None,
            run_id=line.meta["run_id"],
            started_at=time_of(line),
            trace_id=trace_id,
            session_id=session_id,
        )
    started_at = getattr(line, "started_at", None) or getattr(line, "ended_at", 0.0)
    return RunStart(type=None, run_id=line.run_id, started_at=started_at, trace_id=line.trace_id)


def has_failed(end: RunEnd | None) -> bool:
    """The run itself, whatever became of its calls. One that was interrupted, or has no end, has not."""
    return bool(end and (end.error_type or end.metadata.finish_reason in ("error", "empty")))


class _Priced(Protocol):
    estimated_cost_usd: float | None
    billed_cost_usd: float | None


def cost_of(spent: _Priced) -> float | None:
    """For listings, which have room for one figure."""
    return spent.billed_cost_usd if spent.estimated_cost_usd is None else spent.estimated_cost_usd
