"""One run in progress."""

from __future__ import annotations

from time import perf_counter_ns as now

from opentelemetry.context import Context
from opentelemetry.sdk.trace import SpanProcessor

from otel_hermes.config.environment import Environment
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import AuxiliaryUse, FinishedRun, RunEnd, RunStart, agent_name
from otel_hermes.model.usage import Spending
from otel_hermes.otel.destinations import Destination
from otel_hermes.otel.open_span import OpenSpan, new_id
from otel_hermes.recording.at_run_end import AtRunEnd
from otel_hermes.recording.calls import OpenCall
from otel_hermes.recording.clock import Clock
from otel_hermes.recording.fold import FoldedRun, FoldingSpanProcessor
from otel_hermes.recording.log_writer import LogSpanProcessor
from otel_hermes.recording.requests import OpenRequest
from otel_hermes.recording.scope import RunScope
from otel_hermes.recording.trail import Trail
from otel_hermes.records import RunKeys


class Run:
    """`start` holds what Hermes knows, and gets its ids and time here. `parent` started a subagent."""

    def __init__(
        self,
        start: RunStart,
        environment: Environment,
        destination: Destination,
        caller: Context,
        parent: OpenCall | None = None,
    ) -> None:
        clock = parent.scope.clock if parent else Clock()
        self._began = now()
        self.scope = scope = RunScope(start, environment, destination, clock)
        if parent and parent.span:
            self.span = scope.open(FinishedRun.span_type, agent_name(start), self._began, parent.span)
        else:
            self.span = scope.open_root(FinishedRun.span_type, agent_name(start), self._began, caller)
        self.run_id = start.run_id = f"{new_id(64):016x}"
        start.started_at = clock.epoch(self._began)
        start.parent_seq = parent.seq if parent else None
        start.trace_id = f"{self.span.ids.trace_id:032x}"
        start.span_id, start.parent_span_id = self.span.span_id, self.span.parent_id

        self.turns = self._next_seq = 0
        self._trail = Trail(start.prompt or "")
        self._folded: list[FoldedRun] = []
        #: The totals so far, with the model's latest finish reason. The caller adds how the run ended.
        self.end = RunEnd(run_id=self.run_id, ended_at=0.0, trace_id=start.trace_id)
        scope.keepers.append(("the result", AtRunEnd(FoldingSpanProcessor(self._folded.append))))
        self.log: LogSpanProcessor | None = None
        if folder := environment.settings.log:
            self.log = LogSpanProcessor(folder, start, environment)
            scope.keepers.append(("the log", self.log))

    def add_processor(self, name: str, processor: SpanProcessor) -> None:
        """It gets each span after the fold and the log, and before metrics and export."""
        self.scope.senders.insert(0, (name, processor))

    def begin_request(self, model: str | None, started: int) -> OpenRequest[ModelRequest]:
        return OpenRequest(ModelRequest, self.scope, self.span, model or "", started)

    def end_request(self, request: OpenRequest[ModelRequest], ended: int) -> None:
        record = request.record
        with self.scope.lock:
            self.end.metadata.add(record.usage, record.estimated_cost_usd, record.billed_cost_usd)
            if record.turn is not None:
                self.end.metadata.finish_reason = record.finish_reason
            finished = request.keep(ended)
        self.scope.send(finished)

    def begin_auxiliary_request(self, parent: OpenSpan | None) -> OpenRequest[AuxiliaryRequest]:
        return OpenRequest(AuxiliaryRequest, self.scope, parent or self.span, "", now())

    def end_auxiliary_request(self, request: OpenRequest[AuxiliaryRequest], ended: int) -> None:
        record = request.record
        with self.scope.lock:
            totals: Spending = self.end.metadata
            if not record.for_answer:
                totals = AuxiliaryUse(task=record.task, model=record.model, error_type=record.error_type)
                self.end.metadata.auxiliary.append(totals)
            totals.add(record.usage, record.estimated_cost_usd, record.billed_cost_usd)
            finished = request.keep(ended)
        self.scope.send(finished)

    def add_message(self, text: str) -> None:
        """The model said something in the current turn. Calls asked for from now on belong to it."""
        self._trail.add_message(self.turns, text, self._next_seq)

    def ask(self, record: LoggedCall) -> OpenCall:
        with self.scope.lock:
            call = OpenCall(self.scope, record, self._next_seq, self.turns, self.span)
            self._next_seq += 1
        return call

    def finish(self, completed: bool) -> RunKeys | None:
        """None if the fold failed. A worker that outlives the run still reaches the log and the trace."""
        ended, scope, end = now(), self.scope, self.end
        _, end.ended_at, end.duration_ms = scope.clock.interval(self._began, ended)
        with scope.lock:
            end.outcomes = dict(scope.outcomes)
            # A copied context can keep this alive for long, and a late request must not change what is sent.
            self.end = RunEnd(run_id=self.run_id, ended_at=0.0)
            trail, self._trail = self._trail, Trail("")
            totals = end.metadata
            totals.turns, totals.run_id, totals.trace_id = self.turns, end.run_id, end.trace_id
            totals.duration_seconds = round(end.duration_ms * 1000) / 1e6
            finished = scope.keep(self.span, FinishedRun(scope.start, end))
        scope.send(finished)
        if not self._folded:
            return None
        tool_call_log, metadata = self._folded.pop()
        segments = trail.segments(tool_call_log, end.final_response if completed else None)
        return RunKeys(tool_call_log=tool_call_log, metadata=metadata, content_segments=segments)
