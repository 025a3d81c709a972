"""Tells which of the database's runs the log holds already."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from otel_hermes.hermes.stored.conversations import Conversation, StoredRun
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import RunEnd, RunStart
from otel_hermes.model.usage import Spending

#: The task of the line that holds what Hermes counted for a session, and no run of it has.
SESSION_TOTAL = "session_total"
#: Prompts are compared by their ends, since Hermes stores one without what it put in front.
_PROMPT_END = 200
#: No model answers this fast, so the rows were written again later.
_REWRITTEN_S = 0.01


@dataclass(slots=True, eq=False)
class Known:
    """A run in the log."""

    run_id: str
    trace_id: str | None
    session_id: str
    imported: bool
    #: None if it was not captured.
    prompt_end: str | None
    started_at: float
    ended_at: float | None = None
    spent: Spending = field(default_factory=Spending)
    #: What is written of an imported run that has no end yet.
    turns: int = 0
    seqs: frozenset[int] = frozenset()


class Inventory:
    def __init__(self, source: Source | None, as_logged: Callable[[str], str]) -> None:
        """`as_logged` redacts and bounds a prompt."""
        self._as_logged = as_logged
        self._runs: dict[str, Known] = {}
        self._session_totals: defaultdict[str, Spending] = defaultdict(Spending)
        #: The id that a session had before compression moved it.
        self._first_ids: dict[str, str] = {}
        if source:
            for files in source.days:
                self._read(source, files)
        self._by_session: defaultdict[str, list[Known]] = defaultdict(list)
        for run in self._runs.values():
            self._by_session[self._first_id(run.session_id)].append(run)

    def _first_id(self, session_id: str) -> str:
        return self._first_ids.get(session_id, session_id)

    def _read(self, source: Source, files: DayFiles) -> None:
        day: dict[str, Known] = {}
        for line in source.run_lines(files):
            if isinstance(line, RunStart) and line.session_id and line.kind in ("user", "subagent"):
                prompt_end = line.prompt and line.prompt.rstrip()[-_PROMPT_END:]
                day[line.run_id] = Known(
                    line.run_id, line.trace_id, line.session_id, line.imported, prompt_end, line.started_at
                )
            elif (run := day.get(line.run_id)) is None:
                continue
            elif isinstance(line, ModelRequest):
                run.turns = max(run.turns, line.turn or 0)
                run.spent.add(line.usage, line.estimated_cost_usd, line.billed_cost_usd)
            elif isinstance(line, AuxiliaryRequest) and line.task == SESSION_TOTAL:
                self._session_totals[run.run_id].add(
                    line.usage, line.estimated_cost_usd, line.billed_cost_usd
                )
            elif isinstance(line, RunEnd):
                run.ended_at, run.spent = line.ended_at, line.metadata
                if line.metadata.session_id:
                    self._first_ids[line.metadata.session_id] = self._first_id(run.session_id)
        seqs: dict[str, set[int]] = {
            key: set() for key, run in day.items() if run.imported and run.ended_at is None
        }
        for call in source.calls(files) if seqs else ():
            seqs.get(call.meta["run_id"], set()).add(call.meta["seq"])
        for key, written in seqs.items():
            day[key].seqs = frozenset(written)
        self._runs |= day

    def _of(self, conversation: Conversation) -> list[Known]:
        first_ids = {self._first_id(session.id) for session in conversation.sessions}
        found = (run for each in first_ids for run in self._by_session.get(each, ()))
        return sorted(found, key=lambda run: run.started_at)

    def spent_in(self, conversation: Conversation) -> Spending:
        total = Spending()
        for run in self._of(conversation):
            for spent in filter(None, (run.spent, self._session_totals.get(run.run_id))):
                total.add(spent, spent.estimated_cost_usd, spent.billed_cost_usd)
        return total

    def match(self, conversation: Conversation) -> dict[StoredRun, Known]:
        """By id or by time; and where Hermes has rewritten the times, by prompt."""
        runs, logged = conversation.runs, self._of(conversation)
        found = {run: self._runs[run.run_id] for run in runs if run.run_id in self._runs}
        imported = {known.started_at: known for known in logged if known.imported}
        recorded = [known for known in logged if not known.imported]
        for run in runs:
            if known := found.get(run) or imported.get(run.first.time) or _going_on(recorded, run):
                found[run] = known
        matched = set(found.values())
        for known in recorded:
            if known.ended_at is None and known not in matched:
                index = bisect.bisect_left(runs, known.started_at, key=lambda run: run.ended_at)
                if index < len(runs) and runs[index] not in found:
                    found[runs[index]] = known
                    matched.add(known)
        self._match_prompts(
            [run for run in runs if run not in found and _has_no_true_time(run)],
            [known for known in logged if known not in matched],
            found,
        )
        return found

    def _match_prompts(
        self, runs: list[StoredRun], logged: list[Known], found: dict[StoredRun, Known]
    ) -> None:
        """Among equal prompts, imported runs are the first and recorded ones the last."""
        left = {run: self._as_logged(run.prompt or "").rstrip()[-_PROMPT_END:] for run in runs if logged}
        for known in [each for each in logged if each.imported] + [
            each for each in logged[::-1] if not each.imported
        ]:
            in_order = left if known.imported else reversed(left)
            ours = known.prompt_end
            if run := next((run for run in in_order if ours is None or ours.endswith(left[run])), None):
                found[run] = known
                del left[run]


def _going_on(recorded: list[Known], run: StoredRun) -> Known | None:
    """The recorded run during which the first response, or else the prompt, was stored."""
    for message in (*run.responses[:1], run.first):
        if index := bisect.bisect(recorded, message.time, key=lambda known: known.started_at):
            known = recorded[index - 1]
            if known.ended_at is not None and message.time <= known.ended_at:
                return known
    return None


def _has_no_true_time(run: StoredRun) -> bool:
    """A prompt alone can bear the time at which it was sent."""
    return not run.responses or run.responses[0].time - run.first.time < _REWRITTEN_S
