"""Times the calls of an ACP session's run, and stores that. Durations come from the finished spans."""

from __future__ import annotations

import itertools
import time
from collections import deque
from dataclasses import dataclass
from time import perf_counter_ns as now
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base.times import nanoseconds, rfc3339
from otel_hermes.hermes import patching
from otel_hermes.hermes.acp import matching, silence
from otel_hermes.hermes.acp.matching import Timed
from otel_hermes.hermes.acp.store import Announcement, CallKey, store_in
from otel_hermes.hermes.patching import After
from otel_hermes.hermes.state import CALL, RUN
from otel_hermes.hermes.turn import RequestedCall, id_key
from otel_hermes.model.calls import LoggedCall
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.recording.run import Run

#: For each session that this process serves itself, the timing of the latest run's open frames, by their
#: random ids. A frame's update can come after the run.
_open_frames: dict[str, dict[str, Timed]] = {}


@dataclass(slots=True, eq=False)
class _Call:
    requested: RequestedCall
    timing: Timed
    announced_at: float | None = None


class RunTiming(SpanProcessor):
    """One for each run. It is also the run's `TurnListener`.

    `session_id` is the run's task id, which unlike the agent's stays the same through compression.
    """

    def __init__(self, run: Run, agent: Any, session_id: str, prompt: Any) -> None:
        self._run_id, self._clock = run.run_id, run.scope.clock
        self._home, self._session_id = run.scope.environment.home, session_id
        self._store = store_in(self._home)
        self._prompt = matching.digest(prompt)
        #: Those not yet stored whole, by seq.
        self._calls: dict[int, _Call] = {}
        self._unannounced: deque[_Call] = deque()
        self._unknown_seqs = itertools.count(-1, -1)
        self._has_built_frames = self._has_sent_events = False
        self._lacked_server = silence.lacks_server(self._home)
        _open_frames.pop(session_id, None)
        run.add_processor("ACP timing", self)
        # A daemon makes its start event in this callback, so the row must be written first.
        self._agent, self._callback = agent, getattr(agent, "tool_start_callback", None)
        if self._callback:
            agent.tool_start_callback = self._observed_callback

    def call_kept(self, requested: RequestedCall) -> None:
        call = requested.call
        if call.seq not in self._calls and not call.settled:
            digest = matching.call_digest(str(call.record.call_id), requested.name, requested.text)
            self._calls[call.seq] = _Call(requested, Timed(digest, self._prompt))
            if call.record.raw_arguments is None:
                self._unannounced.append(self._calls[call.seq])

    def turn_closed(self, result_rows: dict[RequestedCall, str]) -> None:
        """The history holds a result as Hermes wrapped it, which is known only at the end of the batch."""
        self._unannounced.clear()
        if result_rows:
            digests = {each.call.seq: matching.digest(content) for each, content in result_rows.items()}
            self._store.add_results(self._session_id, self._run_id, digests)

    def run_ended(self) -> None:
        if getattr(self._agent, "tool_start_callback", None) == self._observed_callback:
            self._agent.tool_start_callback = self._callback
        self._agent = None
        if self._has_built_frames:
            silence.expect_connection_here()
        elif self._has_sent_events:
            silence.expect_server(self._home, self._lacked_server)

    # ---- Hermes announces a call

    def frame_built(self, frame_id: str, name: str) -> None:
        """The frame's id is random. But Hermes announces calls in order, having settled those it blocks."""
        self._has_built_frames = True
        call, waiting = self._running_call(), self._waiting_calls()
        if call is None and waiting and waiting[0].requested.name in (name, "tool_call"):
            call = waiting.popleft()
        if call:
            self._announce(call)
        timing = call.timing if call else Timed("", "", started_at=self._now())
        _open_frames.setdefault(self._session_id, {})[frame_id] = timing

    def _observed_callback(self, *args: Any, **kwargs: Any) -> Any:
        return patching.observe("ACP start event", self._start_event, self._callback, None, args, kwargs)

    def _start_event(self, _instance: Any, args: tuple[Any, ...], _kwargs: dict[str, Any]) -> None:
        if self._has_built_frames:
            return
        self._has_sent_events, call_id = True, id_key(args[0])
        call, waiting = self._running_call(), self._waiting_calls()
        if call is None:
            call = next((each for each in waiting if _is_waiting_as(each, call_id)), None)
        if call:
            self._announce(call)
            self._put(call, settled_at=None)
        else:  # without a row, the frame's sender would wait for one, or take the next call's
            key, moment = CallKey(self._session_id, self._run_id, next(self._unknown_seqs)), time.time()
            self._store.put_announced(key, call_id, Announcement(moment, moment, Timed("", "")))

    def _running_call(self) -> _Call | None:
        """From 0.20, Hermes announces a call from inside its middleware."""
        running = CALL.get()
        return self._calls.get(running.seq) if running else None

    def _waiting_calls(self) -> deque[_Call]:
        waiting = self._unannounced
        while waiting and (waiting[0].requested.call.settled or waiting[0].announced_at):
            waiting.popleft()
        return waiting

    def _announce(self, call: _Call) -> None:
        call.timing.started_at, call.announced_at = self._now(), time.time()

    def _now(self) -> str:
        return rfc3339(nanoseconds(self._clock.epoch(now())))

    # ---- It ends

    def on_end(self, span: ReadableSpan) -> None:
        """Stored now, because the update goes out only at the loop's next step, or never."""
        if not isinstance(span, FinishedSpan) or not isinstance(record := span.record, LoggedCall):
            return
        if (call := self._calls.pop(record.meta["seq"], None)) is None:
            return
        settled_at, timing = time.time(), call.timing
        if record.duration_ms is not None:
            timing.completed_at, timing.duration_ms = rfc3339(span.end_time), record.duration_ms
            if call.announced_at is None:  # nobody was listening
                timing.started_at = rfc3339(span.start_time)
                call.announced_at = settled_at - record.duration_ms / 1000
        self._put(call, settled_at)

    def _put(self, call: _Call, settled_at: float | None) -> None:
        open_call = call.requested.call
        key = CallKey(self._session_id, self._run_id, open_call.seq)
        if call.announced_at is None or self._has_built_frames:
            self._store.put(key, call.timing)
        else:
            announcement = Announcement(call.announced_at, settled_at, call.timing)
            self._store.put_announced(key, str(open_call.record.call_id), announcement)


def _is_waiting_as(call: _Call, call_id: str) -> bool:
    open_call = call.requested.call
    return not (call.announced_at or open_call.settled) and id_key(open_call.record.call_id) == call_id


def frame_built(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """Up to 0.22, Hermes builds a live start frame on the agent's thread."""
    if (context := RUN.get()) and isinstance(context.listener, RunTiming):
        context.listener.frame_built(
            patching.argument(args, kwargs, 0, "tool_call_id"),
            patching.argument(args, kwargs, 1, "tool_name"),
        )
    return None


def of_own_frame(session_id: str, frame_id: str, terminal: bool) -> Timed | None:
    """None unless this process built the frame."""
    frames = _open_frames.get(session_id, {})
    timing = frames.pop(frame_id, None) if terminal else frames.get(frame_id)
    if not frames:
        _open_frames.pop(session_id, None)
    return timing
