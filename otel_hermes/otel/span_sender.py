"""Export through our own queue, between the agent's thread and the span exporter."""

from __future__ import annotations

import os
import time
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base import guard
from otel_hermes.config.targets import Target
from otel_hermes.model.runs import FinishedRun
from otel_hermes.otel import flushing
from otel_hermes.otel.attributes import holds_text_longer_than
from otel_hermes.otel.building import BATCH_BYTES, SpanBuilder, wire_size
from otel_hermes.otel.exporters import Exporter
from otel_hermes.otel.finished_span import FinishedSpan

_ATTEMPTS = 6
#: Past this many waiting spans, large ones are cut down before they queue.
_BACKLOG, _LARGE = 64, 65536
_WORKER_WAIT_S = 0.08


@dataclass
class _Batch:
    spans: list[ReadableSpan]
    attempts: int = 0


class Progress(NamedTuple):
    delivered: int
    waiting: int
    dropped: int
    #: Why the latest attempt failed, if it did.
    failure: str | None


def positive_setting(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip()
    if value.isdecimal() and int(value) > 0:
        return int(value)
    if value:
        guard.warn_once(name, f"{name}={value!r} is not a positive whole number; using {default}")
    return default


class SpanSender(flushing.Sender, SpanProcessor):
    def __init__(self, target: Target) -> None:
        self.target = target
        #: What the SDK saw, here and for the sampler. It does not read them again.
        self.variables = {
            name: value for name, value in os.environ.copy().items() if name.startswith("OTEL_")
        }
        self._exporter = Exporter(target)
        self._builder = SpanBuilder()
        self._capacity = positive_setting("OTEL_BSP_MAX_QUEUE_SIZE", 10_000)
        self._batch_size = min(positive_setting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512), self._capacity)
        self._delay_s = positive_setting("OTEL_BSP_SCHEDULE_DELAY", 5000) / 1000
        self._fresh: deque[ReadableSpan] = deque()
        #: Batches on their way or waiting for another attempt. They go after fresh spans, so that one
        #: which the collector will never take holds up no other.
        self._held: deque[_Batch] = deque()
        self._held_spans = 0
        self._delivered = self._dropped = self._reported = 0
        self._failures, self._retry_at = 0, 0.0
        self._cause = ""
        self._overdue = False
        super().__init__()

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if span.opened.sampled:
            self._queue(span)
        if isinstance(span.record, FinishedRun):
            self._run_ended()

    def _queue(self, span: FinishedSpan) -> None:
        waiting = len(self._fresh)
        if waiting + self._held_spans >= self._capacity:
            self._dropped += 1
        elif waiting > _BACKLOG and holds_text_longer_than(span.record, _LARGE):
            self._fresh.append(self._builder.build(span))
        else:
            self._fresh.append(span)
        if waiting + 1 >= self._batch_size:
            self.wake()

    def _run_ended(self) -> None:
        if flushing.is_worker_process() and not self._overdue:
            self._overdue = not flushing.flush([self], limit_s=_WORKER_WAIT_S)
        else:
            self.wake()

    def pause_s(self) -> float:
        return self._retry_at - time.monotonic() if self._failures else self._delay_s

    def send(self, everything: bool) -> None:
        if not everything and time.monotonic() < self._retry_at:
            return
        while self._fresh or self._held:
            if self._fresh:
                self._held.appendleft(self._next_batch())
            if not self._attempt(self._held[0]):
                return
        self._failures = 0

    def _next_batch(self) -> _Batch:
        batch, size = _Batch([]), 0
        while self._fresh and len(batch.spans) < self._batch_size and size < BATCH_BYTES:
            item = self._fresh.popleft()
            with guard.Guard("building a span"):
                span = self._builder.build(item) if isinstance(item, FinishedSpan) else item
                size += wire_size(span)
                batch.spans.append(span)
                self._held_spans += 1
        return batch

    def _attempt(self, batch: _Batch) -> bool:
        delivered = self._exporter.send(batch.spans)
        self._held.popleft()
        self.failing = not delivered
        batch.attempts += 1
        if delivered:
            self.delivered_at, self._failures, self._retry_at, self._overdue = time.monotonic(), 0, 0.0, False
            self._delivered, self._cause = self._delivered + len(batch.spans), ""
        else:
            self._cause = self._exporter.cause
            self._retry_at = time.monotonic() + 2 ** min(self._failures, 4)
            self._failures += 1
            if batch.attempts < _ATTEMPTS:
                self._held.append(batch)
                return False
            self._dropped += len(batch.spans)
        self._held_spans -= len(batch.spans)
        if self._dropped and not self._reported:  # a gateway's exit is too late to say so
            self._report(self._dropped)
        return delivered

    def progress(self) -> Progress:
        failure = self._exporter.cause or ((self._cause or "it refused") if self.failing else None)
        return Progress(self._delivered, self._held_spans + len(self._fresh), self._dropped, failure)

    def report(self) -> None:
        self._report(self._dropped + self._held_spans + len(self._fresh))

    def _report(self, lost: int) -> None:
        if lost <= self._reported:
            return
        self._reported = lost
        unsent = self._held_spans or self._fresh
        cause = (
            self._exporter.cause
            or self._cause
            or ("it did not answer in time" if unsent else "the queue was full")
        )
        guard.warn(
            f"dropped {lost} spans meant for {self.target}: {cause.rstrip('.')}. Try `otel-hermes doctor`"
        )
