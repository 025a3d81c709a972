"""Finds a run in the log and puts it back together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from otel_hermes.base.errors import UsageError
from otel_hermes.content.arguments import parse_arguments
from otel_hermes.log import layout, saved
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.model.compressions import Compression
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest, Request
from otel_hermes.model.runs import RunEnd, RunStart
from otel_hermes.model.usage import Spending
from otel_hermes.query import repetition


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
            requests: list[Request] = [*run.requests, *run.auxiliary]
            # Codex runs, and logs of 0.1.0, have more in their totals than in their requests.
            if end := run.end:
                spent.add(end.metadata, end.metadata.estimated_cost_usd, end.metadata.billed_cost_usd)
                requests = [
                    each for each in run.auxiliary if not each.for_answer or each.ended_at > end.ended_at
                ]
            for request in requests:
                spent.add(request.usage, request.estimated_cost_usd, request.billed_cost_usd)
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


def load(source: Source, reference: str) -> LoggedRun:
    """`reference` is a run id, a unique prefix of one, a trace id, or `last`."""
    if reference == "last":
        reference = saved.run_in(source.path) or reference
    index, start = _find(source, reference)
    files = source.days[index]
    needle = (start.trace_id or start.run_id).encode("utf-8", "replace")
    runs: dict[str, LoggedRun] = {}
    for later in source.days[index:] if files.day else [files]:
        # A subagent that begins after midnight is in the next day's files.
        if runs and later.day and later.day > _day_after(max(run.last_seen() for run in runs.values())):
            break
        assemble(source.run_lines(later, needle), runs)
        calls = source.calls(later, needle)
        assemble(
            calls if files.day else (call for call in calls if call.meta["run_id"] in (start.run_id, *runs)),
            runs,
        )
    for run in runs.values():
        run.calls.sort(key=lambda call: call.meta["seq"])
        parent = runs.get(run.start.parent_run_id or "")
        if parent and run.start.parent_seq is not None and run.run_id != start.run_id:
            parent.subagents.append(run)
    return runs.get(start.run_id) or LoggedRun(start)


def _day_after(epoch_seconds: float) -> str:
    try:
        return layout.day_of(epoch_seconds + 86400)
    except (OverflowError, ValueError, OSError):
        return ""


def _starts(source: Source, files: DayFiles, needle: bytes, from_calls: bool) -> dict[str, RunStart]:
    if not from_calls:
        return {line.run_id: line for line in source.run_lines(files, needle) if isinstance(line, RunStart)}
    starts: dict[str, RunStart] = {}
    for call in source.calls(files, needle):
        if call.meta["run_id"] not in starts:
            starts[call.meta["run_id"]] = stand_in(call)
    return starts


def _find(source: Source, reference: str) -> tuple[int, RunStart]:
    newest_first = list(enumerate(source.days))[::-1]
    for from_calls in (False, True):
        found: dict[str, tuple[int, RunStart]] = {}
        for index, files in newest_first:
            if reference == "last":
                starts = _starts(source, files, b"" if from_calls else b"run_start", from_calls)
                if users := [start for start in starts.values() if start.kind == "user"]:
                    return index, users[-1]
                continue
            for run_id, start in _starts(
                source, files, reference.encode("utf-8", "replace"), from_calls
            ).items():
                if run_id == reference:
                    return index, start
                if (reference and run_id.startswith(reference)) or (
                    start.trace_id == reference and start.parent_seq is None
                ):
                    found[run_id] = index, start
        if len(found) > 1:
            raise UsageError(
                f"{reference!r} matches {len(found)} runs, among them {', '.join(list(found)[:3])}"
            )
        if found:
            return found.popitem()[1]
    if reference == "last":
        raise UsageError(
            f"no runs in {source.path} yet: run Hermes with the plugin enabled, or try `otel-hermes doctor`"
        )
    raise UsageError(f"no run in {source.path} matches {reference!r}; `otel-hermes runs` lists them")
