"""Adds up tokens and cost from the log. Each request counts once, for its own model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from otel_hermes.model.compressions import Compression
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import AuxiliaryRequest, Request
from otel_hermes.model.runs import RunEnd, RunStart
from otel_hermes.model.usage import Spending, Usage
from otel_hermes.query.filters import RunFilter


class ModelStats(Spending, kw_only=True):
    model: str
    runs: int = 0
    #: Whether this is the row of the model's live replays.
    replay: bool = False


class TaskStats(Spending, kw_only=True):
    task: str
    requests: int = 0
    errors: int = 0


@dataclass(slots=True)
class _Run:
    left_out: bool = False
    is_replay: bool = False
    #: The rows that count it already.
    rows: set[str] = field(default_factory=set)
    #: The models of its main loop, and whether each reported any tokens.
    models: dict[str, bool] = field(default_factory=dict)
    has_priced_request: bool = False


class Ledger:
    def __init__(self, wanted: RunFilter) -> None:
        self._wanted = wanted
        self._models: dict[str, ModelStats] = {}
        self._tasks: dict[str, TaskStats] = {}
        #: A subagent has a session of its own, but belongs to its parent's.
        self._runs_of_session: set[str] = set()
        self.total = Spending()

    def models(self) -> list[ModelStats]:
        return [self._models[name] for name in sorted(self._models)]

    def tasks(self) -> list[TaskStats]:
        return [self._tasks[name] for name in sorted(self._tasks)]

    def add_day(self, lines: Iterable[RunLine]) -> None:
        runs: defaultdict[str, _Run] = defaultdict(_Run)
        for line in lines:
            run = runs[line.run_id]
            if isinstance(line, RunStart):
                run.left_out, run.is_replay = not self._covers(line), line.kind == "replay"
            elif run.left_out or isinstance(line, Compression):
                continue
            elif isinstance(line, RunEnd):
                self._add_what_no_request_holds(run, line)
                run.models.clear()
            elif not run.is_replay or line.usage.total_tokens:  # an offline replay uses none
                self._add_request(run, line)

    def _covers(self, start: RunStart) -> bool:
        if self._wanted.session is not None:
            if start.session_id != self._wanted.session and start.parent_run_id not in self._runs_of_session:
                return False
            self._runs_of_session.add(start.run_id)
        return self._wanted.in_period(start.started_at)

    def _add_request(self, run: _Run, request: Request) -> None:
        model, spent = request.model or "unknown", (request.estimated_cost_usd, request.billed_cost_usd)
        if request.model or request.usage.total_tokens:  # else Hermes found no model to ask
            self._add(run, model, request.usage, *spent)
        if isinstance(request, AuxiliaryRequest):
            task = self._tasks.setdefault(request.task, TaskStats(task=request.task))
            task.requests += 1
            task.errors += bool(request.error_type)
            task.add(request.usage, *spent)
            if not request.for_answer:
                return
        run.models[model] = run.models.get(model) or bool(request.usage.total_tokens)
        run.has_priced_request |= request.estimated_cost_usd is not None

    def _add_what_no_request_holds(self, run: _Run, end: RunEnd) -> None:
        totals = end.metadata
        if not run.models:  # a Codex app-server run has no requests on record
            if not run.is_replay and (not run.rows or totals.total_tokens):
                self._add(run, totals.model or "unknown", totals, totals.estimated_cost_usd, None)
        elif totals.estimated_cost_usd is not None and not run.has_priced_request:
            # Logs of 0.1.0 have a cost for the whole run only, which cannot be split between models.
            spenders = " + ".join(model for model, used_tokens in run.models.items() if used_tokens)
            self._add(run, spenders or totals.model or "unknown", Usage(), totals.estimated_cost_usd, None)

    def _add(
        self, run: _Run, model: str, counts: Usage, estimated: float | None, billed: float | None
    ) -> None:
        name = f"{model} (replay)" if run.is_replay else model
        if (row := self._models.get(name)) is None:
            row = self._models[name] = ModelStats(model=name, replay=run.is_replay)
        row.runs += name not in run.rows
        run.rows.add(name)
        row.add(counts, estimated, billed)
        self.total.add(counts, estimated, billed)
