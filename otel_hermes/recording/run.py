"""One run in progress. Each call is settled once: the first verdict wins."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter_ns as now
from typing import Any

from opentelemetry import context as contexts

from otel_hermes.base import guard
from otel_hermes.config.environment import Environment
from otel_hermes.log import automatic, layout
from otel_hermes.otel import destinations
from otel_hermes.otel.attributes import agent_name, whole_run
from otel_hermes.otel.metrics import UNKNOWN_TOOL
from otel_hermes.otel.spans import OpenSpan, new_id
from otel_hermes.otel.tracing import Tracing
from otel_hermes.recording.fold import FoldingSpanProcessor, WholeSpan
from otel_hermes.records import Record, RunKeys, RunMetadata, Verdict

_UNTRACED = Tracing()


@dataclass(slots=True, eq=False)
class Call:
    """A tool call, from when it is asked for. Times are readings of the monotonic clock."""

    run: Run
    seq: int
    turn: int
    call_id: str
    name: str
    arguments: dict[str, Any]
    raw_arguments: str | None = None
    parent: Call | None = None
    #: False for a name that the model made up.
    known: bool = True
    span: OpenSpan | None = None
    started: int | None = None
    stopped: int | None = None
    duration_source: str = "monotonic"
    #: Since when it is waiting for an approval, and how long its earlier waits took.
    waiting_since: int | None = None
    approval_ns: int | None = None
    #: Set when something refuses the call after it has started.
    refusal: Verdict | None = None
    settled: bool = False


@dataclass(slots=True)
class Request:
    """A model request in flight."""

    model: str
    provider: str | None
    span: OpenSpan
    started: int
    first_chunk: int | None = None


@dataclass(frozen=True, slots=True)
class Ending:
    """How a run ended, as the host tells it."""

    model: str | None
    provider: str | None
    session_id: str | None
    finish_reason: str | None
    final_response: str | None
    completed: bool
    error_type: str | None
    error: str | None


def _milliseconds(nanoseconds: int) -> float:
    return max(nanoseconds // 1000, 1) / 1000


class Run:
    """`facts` are the host's fields of the `run_start` line. `parent` is the call that started a subagent."""

    def __init__(
        self, environment: Environment, facts: Record, parent: Call | None, caller: contexts.Context
    ) -> None:
        self._began = now()
        # The wall clock is read once for each trace. Every other time follows from the monotonic one.
        self._epoch_ns: int = parent.run._epoch_ns if parent else time.time_ns() - self._began
        self._environment = environment
        self._destination: destinations.Destination = (
            parent.run._destination if parent else destinations.choose(environment)
        )
        self._tracing = self._destination.tracing
        self._lock = threading.RLock()
        self._next_seq, self._next_nested_seq = 0, layout.FIRST_NESTED_SEQ
        self._message_calls: list[int] = []
        self.run_id = f"{new_id(64):016x}"
        self.fold = FoldingSpanProcessor()
        self.turns = 0
        self.cost: float | None = None
        #: Told of each of the model's own calls as it is settled.
        self.listener: Callable[[Call, Record], None] | None = None
        started_at, name = self.epoch(self._began), agent_name(facts["kind"])
        if parent and parent.span:
            self.span: OpenSpan = self._open("invoke_agent", name, self._began, parent.span)
        else:
            self.span = _UNTRACED.open_root("invoke_agent", name, started_at, caller)
            with guard.Guard("starting a span"):
                self.span = self._tracing.open_root("invoke_agent", name, started_at, caller)
        self.trace_id = f"{self.span.ids.trace_id:032x}"
        self._start: Record = {
            "type": "run_start",
            "run_id": self.run_id,
            "started_at": started_at,
            **facts,
            "parent_seq": parent.seq if parent else None,
            "trace_id": self.trace_id,
            "span_id": self.span.span_id,
            "parent_span_id": self.span.parent_id,
        }
        folder = environment.settings.log
        self._log = automatic.day_log(folder, layout.day_of(started_at)) if folder else None
        if self._log:
            with guard.Guard("the log's retention"):
                self._log.keep_within(environment.settings.log_max_bytes)
        self._write(self._start)

    @property
    def environment(self) -> Environment:
        return self._environment

    def epoch(self, reading: int) -> float:
        return (self._epoch_ns + reading) // 1000 / 1e6

    # ---- Model requests

    def begin_request(self, model: str, provider: str | None) -> Request:
        started = now()
        if self._environment.settings.model_spans:
            return Request(model, provider, self._open("chat", model, started, self.span), started)
        return Request(model, provider, _UNTRACED.open("chat", model, 0, self.span), started)

    def end_request(self, request: Request, ended: int, response: Record) -> None:
        """`response` holds the fields that the provider's answer, or its failure, decides."""
        first_chunk = request.first_chunk
        record = {
            "type": "model",
            "run_id": self.run_id,
            "turn": None,
            "started_at": self.epoch(request.started),
            "ended_at": self.epoch(ended),
            "duration_ms": _milliseconds(ended - request.started),
            "first_chunk_ms": first_chunk and _milliseconds(first_chunk - request.started),
            "model": request.model,
            "provider": request.provider,
            "response_model": None,
            "response_id": None,
            "usage": {},
            "finish_reason": None,
            "error_type": None,
            "error": None,
            "text": None,
            "calls": [],
            **response,
            "trace_id": self.trace_id,
            "span_id": request.span.span_id,
            "parent_span_id": self.span.span_id,
        }
        self.fold.on_end(WholeSpan(request.span, record))
        self._write(record)
        if self._environment.settings.model_spans:
            self._close(request.span, record)

    def add_message(self, text: str) -> None:
        """The model said something in the current turn. Calls asked for from now on belong to it."""
        self._message_calls = self.fold.add_message(self.turns, text)

    # ---- Tool calls

    def ask(self, call_id: str, name: str, arguments: dict[str, Any], raw_arguments: str | None) -> Call:
        with self._lock:
            call = Call(self, self._next_seq, self.turns, call_id, name, arguments, raw_arguments)
            self._next_seq += 1
            self._message_calls.append(call.seq)
        return call

    def ask_nested(self, parent: Call, name: str, arguments: dict[str, Any]) -> Call:
        with self._lock:
            self._next_nested_seq += 1
            return Call(self, self._next_nested_seq - 1, parent.turn, "", name, arguments, parent=parent)

    def start(self, call: Call, started: int | None = None) -> None:
        with self._lock:
            if not call.settled:
                call.started = started or now()
                call.span = self._open_call(call, call.started)

    def settle(self, call: Call, verdict: Verdict, response: str | None) -> None:
        ended = call.stopped or now()
        with self._lock:
            if call.settled:
                return
            span = call.span = call.span or self._open_call(call, ended)
            record = self._call_record(call, span, ended, verdict, response)
            self.fold.on_end(WholeSpan(span, record))
            call.settled = True
            self._write(record)
        self._close(span, record)
        try:
            if measures := self._destination.measures:
                name = call.name if call.known else UNKNOWN_TOOL
                measures.tool(name, verdict.outcome, verdict.error_type, record["duration_ms"])
        except Exception as error:
            guard.fault("metrics", error)
        if (listener := self.listener) and call.parent is None:
            with guard.Guard("ACP timing"):
                listener(call, record)

    def _open_call(self, call: Call, started: int) -> OpenSpan:
        return self._open("execute_tool", call.name, started, (call.parent and call.parent.span) or self.span)

    def _call_record(
        self, call: Call, span: OpenSpan, ended: int, verdict: Verdict, response: str | None
    ) -> Record:
        started, waited = call.started, call.approval_ns
        if call.waiting_since is not None:  # it timed out or was cancelled while waiting
            waited = (waited or 0) + ended - call.waiting_since
        return {
            "name": call.name,
            "args": call.arguments,
            "result": response,
            "started_at": started and self.epoch(started),
            "ended_at": self.epoch(ended),
            "call_id": call.call_id,
            "error": verdict.message or verdict.error_type or "",
            "meta": {
                "run_id": self.run_id,
                "seq": call.seq,
                "session_id": self._start["session_id"],
                "turn": call.turn,
                "trace_id": self.trace_id,
                "span_id": span.span_id,
                "parent_span_id": span.parent_id,
                "parent_seq": call.parent.seq if call.parent else None,
                "replay_of": self._start["replay_of"],
            },
            "duration_ms": started and _milliseconds(ended - started),
            "outcome": verdict.outcome,
            "error_type": verdict.error_type,
            "raw_arguments": call.raw_arguments,
            "approval_wait_ms": None if waited is None or started is None else _milliseconds(waited),
            "duration_source": call.duration_source if started else None,
        }

    # ---- The end

    def finish(self, ending: Ending) -> RunKeys:
        ended = now()
        with self._lock:
            # A worker that outlives the run folds into a processor that nobody reads.
            fold, self.fold, self.listener = self.fold, FoldingSpanProcessor(), None
        totals = {
            "model": ending.model,
            "provider": ending.provider,
            "turns": self.turns,
            **fold.tokens,
            "estimated_cost_usd": self.cost,
            "finish_reason": ending.finish_reason,
            "duration_seconds": (ended - self._began) // 1000 / 1e6,
            "run_id": self.run_id,
            "session_id": ending.session_id,
            "trace_id": self.trace_id,
        }
        record = {
            "type": "run_end",
            "run_id": self.run_id,
            "ended_at": self.epoch(ended),
            "duration_ms": _milliseconds(ended - self._began),
            "metadata": totals,
            "outcomes": fold.outcomes(),
            "error_type": ending.error_type,
            "error": ending.error,
            "final_response": ending.final_response,
            "trace_id": self.trace_id,
        }
        self._write(record)
        self._close(self.span, whole_run(self._start, record))
        with guard.Guard("metrics"):
            if measures := self._destination.measures:
                measures.run(self._start["kind"], totals, ending.error_type)
        keys = RunKeys(
            tool_call_log=fold.tool_call_log(),
            metadata=RunMetadata(totals),
            content_segments=fold.content_segments(
                self._start["prompt"], ending.final_response if ending.completed else None
            ),
        )
        with guard.Guard("exporting"):
            self._tracing.run_ended()
        return keys

    # ---- Outlets. Each has its own guard, so that a fault in one costs neither the other nor the dict.

    def _open(self, operation: str, subject: str, started: int, parent: OpenSpan) -> OpenSpan:
        try:
            return self._tracing.open(operation, subject, self.epoch(started), parent)
        except Exception as error:
            guard.fault("starting a span", error)
            return _UNTRACED.open(operation, subject, 0, parent)

    def _close(self, span: OpenSpan, record: Record) -> None:
        try:
            if not self._log:  # else writing the line has just done this
                self._environment = self._environment.refreshed()
            self._tracing.close(span, record, self._environment)
        except Exception as error:
            guard.fault("ending a span", error)

    def _write(self, record: Record) -> None:
        try:
            if self._log:
                self._environment = environment = self._environment.refreshed()
                self._log.write(record, environment.redactor, environment.settings.log_capture)
        except Exception as error:
            guard.fault("the log", error)
