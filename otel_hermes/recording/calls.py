"""A tool call, from when it is asked for. It is settled once: the first verdict wins."""

from __future__ import annotations

from dataclasses import dataclass
from time import perf_counter_ns as now
from typing import Any, NamedTuple

from msgspec.structs import replace

from otel_hermes.model.calls import LoggedCall
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.recording.clock import milliseconds
from otel_hermes.recording.scope import RunScope
from otel_hermes.records import Outcome


class Verdict(NamedTuple):
    outcome: Outcome
    error_type: str | None = None
    message: str = ""


@dataclass(slots=True, eq=False)
class OpenCall:
    """Times are readings of the monotonic clock."""

    scope: RunScope
    #: What is known of it so far. `settle` adds the verdict, the result, the times and the ids.
    record: LoggedCall
    seq: int
    turn: int
    parent_span: OpenSpan
    parent_seq: int | None = None
    #: False for a name that the model made up.
    known: bool = True
    span: OpenSpan | None = None
    started: int | None = None
    stopped: int | None = None
    #: Since when it is waiting for an approval, and how long its earlier waits took.
    waiting_since: int | None = None
    approval_ns: int | None = None
    #: Set when something refuses the call after it has started.
    refusal: Verdict | None = None
    settled: bool = False

    def ask_nested(self, name: str, arguments: dict[str, Any]) -> OpenCall:
        """A call that this one's tool makes."""
        with self.scope.lock:
            seq = next(self.scope.nested_seqs)
        record = LoggedCall(name=name, args=arguments)
        return OpenCall(self.scope, record, seq, self.turn, self.span or self.parent_span, self.seq)

    def keys_for_own_records(self) -> dict[str, Any]:
        """For what the tool logs itself. `run_id` and `seq` would make that line pass for this call."""
        run_id, call_id = self.scope.start.run_id, self.record.call_id or None
        return {"hermes_run_id": run_id, "hermes_seq": self.seq, "hermes_call_id": call_id}

    def start(self, started: int | None = None) -> None:
        with self.scope.lock:
            if not self.settled:
                self.started = started or now()
                self.span = self._open_span(self.started)

    def begin_approval_wait(self) -> None:
        self.end_approval_wait()  # a model's verdict that escalates to a person has no end of its own
        self.waiting_since = now()

    def end_approval_wait(self, ended: int | None = None) -> None:
        if (since := self.waiting_since) is not None:
            self.approval_ns, self.waiting_since = (self.approval_ns or 0) + (ended or now()) - since, None

    def settle(self, verdict: Verdict, response: str | None) -> None:
        ended, scope = self.stopped or now(), self.scope
        with scope.lock:
            if self.settled:
                return
            span = self.span = self.span or self._open_span(ended)
            record = self._final_record(span, ended, verdict, response)
            self.settled = True  # before the log is written, which is where Ctrl-C is likely to come
            if self.parent_seq is None:
                scope.outcomes[verdict.outcome] = scope.outcomes.get(verdict.outcome, 0) + 1
            finished = scope.keep(span, record, not self.known)
        scope.send(finished)

    def _open_span(self, started: int) -> OpenSpan:
        return self.scope.open(LoggedCall.span_type, self.record.name, started, self.parent_span)

    def _final_record(self, span: OpenSpan, ended: int, verdict: Verdict, response: str | None) -> LoggedCall:
        """A copy, because a late worker may still write to the draft."""
        run, record = self.scope.start, replace(self.record)
        record.outcome, record.error_type, message = verdict
        record.result, record.error = response, message or verdict.error_type or ""
        record.meta = {
            "run_id": run.run_id,
            "seq": self.seq,
            "session_id": run.session_id,
            "turn": self.turn,
            "trace_id": run.trace_id,
            "span_id": span.span_id,
            "parent_span_id": span.parent_id,
            "parent_seq": self.parent_seq,
            "replay_of": run.replay_of,
        }
        if self.started is None:
            record.ended_at, record.duration_source = self.scope.clock.epoch(ended), None
            return record
        record.started_at, record.ended_at, record.duration_ms = self.scope.clock.interval(
            self.started, ended
        )
        record.duration_source = record.duration_source or "monotonic"
        if self.waiting_since is not None:  # it timed out or was cancelled while waiting
            self.end_approval_wait(ended)
        if self.approval_ns is not None:
            record.approval_wait_ms = milliseconds(self.approval_ns)
        return record
