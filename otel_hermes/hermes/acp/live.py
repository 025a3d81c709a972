"""Times a run's calls for its live frames, and stores that. Durations come from the finished spans."""

from __future__ import annotations

from collections import deque
from time import perf_counter_ns as now
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base.times import nanoseconds, rfc3339
from otel_hermes.hermes.acp import matching
from otel_hermes.hermes.acp.matching import Timed
from otel_hermes.hermes.acp.store import Store, store_for
from otel_hermes.hermes.turn import RequestedCall
from otel_hermes.model.calls import LoggedCall
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.recording.calls import OpenCall
from otel_hermes.recording.run import Run

#: For each session, the latest run's frames that still await their update. That can come after the run.
_announced: dict[str, dict[str, Timed]] = {}


class LiveTiming(SpanProcessor):
    """One for each run. It is also the run's `TurnListener`."""

    def __init__(self, run: Run, store: Store | None, session_id: str, prompt: Any) -> None:
        self._run_id, self._clock = run.run_id, run.scope.clock
        self._store, self._session_id = store, session_id
        self._prompt = matching.digest(prompt)
        #: By seq.
        self._rows: dict[int, Timed] = {}
        self._unannounced: deque[RequestedCall] = deque()
        _announced.pop(session_id, None)

    def call_kept(self, requested: RequestedCall) -> None:
        call = requested.call
        if call.seq not in self._rows and not call.settled:
            digest = matching.call_digest(str(call.record.call_id), requested.name, requested.text)
            self._rows[call.seq] = Timed(digest, self._prompt)
            if call.record.raw_arguments is None:
                self._unannounced.append(requested)

    def announce(self, frame_id: str, name: str, call: OpenCall | None) -> Timed:
        """Live ids are random. But Hermes announces calls in order, having settled those it blocks.

        From 0.20 the `call` is known already.
        """
        waiting = self._unannounced
        while waiting and waiting[0].call.settled:
            waiting.popleft()
        if call is None and waiting and waiting[0].name in (name, "tool_call"):
            call = waiting.popleft().call
        timing = (call and self._rows.get(call.seq)) or Timed("", "")
        timing.started_at = rfc3339(nanoseconds(self._clock.epoch(now())))
        _announced.setdefault(self._session_id, {})[frame_id] = timing
        return timing

    def on_end(self, span: ReadableSpan) -> None:
        """Stored now, because the update goes out only at the loop's next step, or never."""
        if not isinstance(span, FinishedSpan) or not isinstance(record := span.record, LoggedCall):
            return
        if (timing := self._rows.pop(record.meta["seq"], None)) is None:
            return
        if timing.started_at and record.duration_ms is not None:
            timing.completed_at, timing.duration_ms = rfc3339(span.end_time), record.duration_ms
        if self._store:
            self._store.add(self._session_id, self._run_id, record.meta["seq"], timing)

    def turn_closed(self, result_rows: dict[RequestedCall, str]) -> None:
        """The history holds a result as Hermes wrapped it, which is known only at the end of the batch."""
        self._unannounced.clear()
        if self._store and result_rows:
            digests = {each.call.seq: matching.digest(content) for each, content in result_rows.items()}
            self._store.add_results(self._session_id, self._run_id, digests)


def attach(run: Run, agent: Any, session_id: str, prompt: Any) -> LiveTiming:
    """`session_id` is ACP's, which unlike the agent's stays the same through compression."""
    live = LiveTiming(run, store_for(getattr(agent, "_session_db", None)), session_id, prompt)
    run.add_processor("ACP timing", live)
    return live


def take_announced(session_id: str, frame_id: str) -> Timed | None:
    frames = _announced.get(session_id, {})
    timing = frames.pop(frame_id, None)
    if not frames:
        _announced.pop(session_id, None)
    return timing
