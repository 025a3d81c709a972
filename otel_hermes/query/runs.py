"""Finds a run in the log and puts it back together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from otel_hermes.base.errors import UsageError
from otel_hermes.content.arguments import parse_arguments
from otel_hermes.log import layout, saved
from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.compressions import Compression
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest, Request
from otel_hermes.model.runs import RunEnd, RunStart
from otel_hermes.model.usage import Spending
from otel_hermes.query import index, repetition
from otel_hermes.query.ledger import Ledger
from otel_hermes.query.run_facts import stand_in


class Address(NamedTuple):
    #: The place of its files in `Source.days`.
    day: int
    run_id: str


@dataclass
class LoggedRun:
    start: RunStart
    #: False if `start` had to be made up: its line is damaged, or the calls came from `ToolCallLogger`.
    has_start: bool = True
    requests: list[ModelRequest] = field(default_factory=list)
    auxiliary: list[AuxiliaryRequest] = field(default_factory=list)
    compressions: list[Compression] = field(default_factory=list)
    #: In the order asked; calls made from inside other calls come last.
    calls: list[LoggedCall] = field(default_factory=list)
    end: RunEnd | None = None
    subagents: list[LoggedRun] = field(default_factory=list)

    @property
    def run_id(self) -> str:
        return self.start.run_id

    @property
    def status(self) -> str | None:
        if self.end:
            return self.end.metadata.finish_reason
        return "unfinished" if self.has_start else None

    @property
    def final_response(self) -> str | None:
        return self.end.final_response if self.end else None

    @property
    def duration_ms(self) -> float | None:
        return self.end.duration_ms if self.end else None

    @property
    def cut_short(self) -> bool:
        """Whether it ended with no answer of the model's."""
        return self.status in ("interrupted", "error", "unfinished") or bool(self.end and self.end.error_type)

    @property
    def repeats(self) -> int:
        """How often its most repeated call was made with equal arguments and result."""
        return repetition.most_repeated(map(repetition.fingerprint, self.own_calls()))

    def own_calls(self) -> list[LoggedCall]:
        return [call for call in self.calls if call.meta.get("parent_seq") is None]

    def cut_seqs(self) -> set[int]:
        """The calls in the middle of which a stream broke off."""
        failed = (request for request in self.requests if request.error_type)
        return {call.seq for request in failed for call in request.calls if not call.arguments}

    def unfinished(self) -> list[LoggedCall]:
        """Stand-ins for the calls that the model asked for and that have no line.

        Calls start in order, so the first that could run was in flight. Any others ran beside it, or
        never started.
        """
        done, calls = {call.meta["seq"] for call in self.calls}, []
        for request in self.requests:
            for asked in (each for each in request.calls if each.seq not in done):
                arguments = parse_arguments(asked.arguments or "{}")
                meta = {"run_id": self.run_id, "seq": asked.seq, "turn": request.turn}
                call = LoggedCall(
                    name=asked.name, args=arguments or {}, call_id=asked.id, meta=meta, outcome="unfinished"
                )
                call.ended_at, call.raw_arguments = (
                    request.ended_at,
                    asked.arguments if arguments is None else None,
                )
                calls.append(call)
        runnable = (
            call
            for call in calls
            if call.raw_arguments is None and call.meta["turn"] == self.requests[-1].turn
        )
        if self.end is None and (first := next(runnable, None)):
            first.outcome = "in flight"
        return calls

    def call(self, seq: int) -> LoggedCall | None:
        return next((each for each in (*self.calls, *self.unfinished()) if each.meta["seq"] == seq), None)

    def with_subagents(self) -> Iterator[LoggedRun]:
        yield self
        for child in self.subagents:
            yield from child.with_subagents()

    def spent_in_all(self) -> Spending:
        """With its auxiliary requests and its subagents."""
        spent = Spending()
        for run in self.with_subagents():
            ledger = Ledger()
            lines: list[RunLine | None] = [run.start, *run.requests, *run.auxiliary, run.end]
            for line in filter(None, lines):
                ledger.add(line)
            for entry in ledger.entries():
                spent.add(entry, entry.estimated_cost_usd, entry.billed_cost_usd)
        return spent

    def last_seen(self) -> float:
        lines: list[LoggedCall | Request | RunEnd | None] = [*self.calls, *self.requests, self.end]
        lines += self.auxiliary
        return max([self.start.started_at, *(line.ended_at or 0.0 for line in lines if line)])


def assemble(lines: Iterable[RunLine | LoggedCall], runs: dict[str, LoggedRun]) -> dict[str, LoggedRun]:
    for line in lines:
        run_id = line.meta["run_id"] if isinstance(line, LoggedCall) else line.run_id
        run = runs.get(run_id) or runs.setdefault(run_id, LoggedRun(stand_in(line), has_start=False))
        if isinstance(line, RunStart):
            run.start, run.has_start = line, True
        elif isinstance(line, ModelRequest):
            run.requests.append(line)
        elif isinstance(line, AuxiliaryRequest):
            run.auxiliary.append(line)
        elif isinstance(line, Compression):
            run.compressions.append(line)
        elif isinstance(line, RunEnd):
            run.end = line
        elif isinstance(line, LoggedCall):
            run.calls.append(line)
    return runs


def load(source: Source, reference: str) -> LoggedRun:
    """`reference` is a run id, a unique prefix of one, a trace id, or `last`."""
    if reference == "last":
        reference = saved.run_in(source.path) or reference
    return load_all(source, [_find(source, reference)])[0]


def load_all(source: Source, wanted: Sequence[Address]) -> list[LoggedRun]:
    """These runs, each with its subagents."""
    ids_by_day: defaultdict[int, set[str]] = defaultdict(set)
    for address in wanted:
        ids_by_day[address.day].add(address.run_id)
    found = {day: _load_families(source, day, ids) for day, ids in ids_by_day.items()}
    if any(run_id not in found[day] for day, run_id in wanted):
        raise index.changed_meanwhile(source.path)
    return [found[day][run_id] for day, run_id in wanted]


def _load_families(source: Source, first_day: int, roots: set[str]) -> dict[str, LoggedRun]:
    runs: dict[str, LoggedRun] = {}
    family = set(roots)
    for files in source.days[first_day:] if source.days[first_day].day else [source.days[first_day]]:
        # A subagent that begins after midnight is in the next day's files.
        if runs and files.day and files.day > _day_after(max(run.last_seen() for run in runs.values())):
            break
        with index.opened(source, files, warn_about=() if runs else None) as day:
            for run_id, parent in day.rows(
                f"SELECT run_id, parent_run_id FROM runs WHERE is_subagent ORDER BY {index.OLDEST_FIRST}"
            ):
                if parent in family:
                    family.add(run_id)
            for run_id in family:
                assemble(day.lines_of(run_id), runs)
    for run in sorted(runs.values(), key=lambda run: run.start.started_at):
        run.calls.sort(key=lambda call: call.meta["seq"])
        parent = runs.get(run.start.parent_run_id or "")
        if parent and run.start.parent_seq is not None and not _descends_from(parent, run):
            parent.subagents.append(run)
    return {index.storable(run_id): run for run_id, run in runs.items()}


def _descends_from(run: LoggedRun, other: LoggedRun) -> bool:
    """An edited log can name a circle of parents."""
    return any(each is run for each in other.with_subagents())


def _day_after(epoch_seconds: float) -> str:
    try:
        return layout.day_of(epoch_seconds + 86400)
    except (OverflowError, ValueError, OSError):
        return ""


def _find(source: Source, reference: str) -> Address:
    found = _latest(source) if reference == "last" else _named(source, reference)
    if found:
        return found
    if reference == "last":
        raise UsageError(
            f"no runs in {source.path} yet: run Hermes with the plugin enabled, or try `otel-hermes doctor`"
        )
    raise UsageError(f"no run in {source.path} matches {reference!r}; `otel-hermes runs` lists them")


def _latest(source: Source) -> Address | None:
    """One with no start only if there is no other."""
    found = None
    for number, files in reversed(list(enumerate(source.days))):
        with index.opened(source, files, warn_about=()) as day:
            for run_id, has_start in day.rows(
                f"SELECT run_id, has_start FROM runs WHERE kind = 'user' AND {index.IS_LISTED}"
                f" ORDER BY has_start DESC, {index.NEWEST_FIRST} LIMIT 1"
            ):
                if has_start:
                    return Address(number, run_id)
                found = found or Address(number, run_id)
    return found


def _named(source: Source, reference: str) -> Address | None:
    """One with no start only if its id is given whole, or there is no other."""
    matches: dict[bool, dict[str, int]] = {True: {}, False: {}}
    for number, files in reversed(list(enumerate(source.days))):
        if not index.may_hold(source, files, reference):
            continue
        with index.opened(source, files, warn_about=()) as day:
            for run_id, has_start in day.rows(
                f"SELECT run_id, has_start FROM runs WHERE {index.IS_LISTED} AND (run_id = :id"
                " OR (:id != '' AND instr(run_id, :id) = 1) OR (trace_id = :id AND NOT is_subagent))"
                f" ORDER BY {index.NEWEST_FIRST}",
                {"id": reference},
            ):
                if run_id == reference and has_start:
                    return Address(number, run_id)
                matches[bool(has_start)].setdefault(run_id, number)
    if reference in matches[False]:
        return Address(matches[False][reference], reference)
    if len(found := matches[True] or matches[False]) > 1:
        raise UsageError(f"{reference!r} matches {len(found)} runs, among them {', '.join(list(found)[:3])}")
    return next((Address(number, run_id) for run_id, number in found.items()), None)
