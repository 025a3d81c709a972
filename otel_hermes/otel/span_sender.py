"""Export through our own queue.

The agent's thread only queues a span, which still refers to its whole record. One thread redacts, cuts and
encodes it, and another sends it, so a collector that hangs keeps no record alive.
"""

from __future__ import annotations

import math
import time
from collections import deque
from typing import NamedTuple

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base import guard
from otel_hermes.config import standard
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Target
from otel_hermes.model.runs import FinishedRun
from otel_hermes.otel import flushing
from otel_hermes.otel.building import SpanBuilder
from otel_hermes.otel.exporters import Exporter
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.outbox import BATCH_BYTES, Outbox
from otel_hermes.otel.threads import Worker
from otel_hermes.otel.weighing import weigh

#: For spans that are not yet encoded. With the outbox's share, that leaves 10 of 64 MB for working copies.
WHOLE_BYTES = 12_000_000
_WORKER_WAIT_S = 0.08
#: A process that ends within this time of a loss gives one warning and not two.
_WARNING_DELAY_S = 2.0


class Progress(NamedTuple):
    delivered: int
    waiting: int
    dropped: int
    #: Why the latest attempt failed, if it did.
    failure: str | None


class SpanSender(flushing.Sender, SpanProcessor):
    def __init__(self, target: Target, environment: Environment) -> None:
        #: Those that it and its sampler were set up with. They are not read again.
        self.variables = {
            name: value for name, value in environment.variables.items() if name.startswith("OTEL_")
        }
        settings = standard.tracing(environment)
        self._capacity, self._batch_size = settings.queue_size, settings.batch_size
        self._delay_s = settings.delay_s
        self._builder = SpanBuilder(environment)
        #: Each with its weight. A span leaves only once it is in the outbox.
        self._whole: deque[tuple[FinishedSpan, int]] = deque()
        self._whole_bytes = self._reported = 0
        self._a_run_has_ended = False
        self._warn_at = math.inf
        #: How many spans had been delivered when a worker process last waited in vain.
        self._overdue_at: int | None = None
        self._encoder, self._poster = Worker(self._encode_waiting), Worker(self._post)
        outbox = Outbox(Exporter(target, settings.connection, environment), settings.batch_size)
        super().__init__(outbox, [self._encoder, self._poster], settings.delay_s)

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if span.opened.sampled:
            waiting = len(self._whole) + 1
            if waiting + self.outbox.waiting > self._capacity:
                self.outbox.turn_away(1)
            elif (size := weigh(span, WHOLE_BYTES)) + self._whole_bytes > WHOLE_BYTES:
                self._encode([span])  # spans come faster than the encoder can cut them down
            else:
                self._whole_bytes += size
                self._whole.append((span, size))
                if waiting >= self._batch_size or self._whole_bytes > BATCH_BYTES:
                    self._encoder.wake()
        if type(span.record) is FinishedRun:
            self._run_ended()

    def _run_ended(self) -> None:
        self._a_run_has_ended = True
        if flushing.is_worker_process() and self._overdue_at != self.outbox.delivered:
            if not flushing.flush([self], limit_s=_WORKER_WAIT_S):
                self._overdue_at = self.outbox.delivered
        else:
            self._encoder.wake()

    def _encode_waiting(self) -> float:
        if self._whole and not self._encoder.was_woken:  # so that a short run goes in one request
            waited_s = time.time() - self._whole[0][0].end_time / 1e9
            if 0 <= waited_s < self._delay_s:
                return self._delay_s - waited_s
        while self._whole:
            with self.encoding:
                spans, size = self._oldest()
                self._encode(spans)
                for _ in spans:
                    self._whole.popleft()
                self._whole_bytes -= size
        return self._delay_s

    def _oldest(self) -> tuple[list[FinishedSpan], int]:
        """A large span goes alone, so that those before it can find out whether the collector is up."""
        spans: list[FinishedSpan] = []
        size = 0
        for index in range(min(len(self._whole), self._batch_size)):  # other threads append meanwhile
            span, weight = self._whole[index]
            if spans and size + weight > BATCH_BYTES:
                break
            spans.append(span)
            size += weight
        return spans, size

    def _encode(self, spans: list[FinishedSpan]) -> None:
        faulty = len(spans)
        for batch in self._builder.batches(spans):
            self.outbox.put(batch)
            faulty -= batch.count
        self.outbox.dropped += faulty
        self._poster.wake()

    def _post(self) -> float:
        pause_s = self.outbox.send_due()
        if self._reported or not (self.outbox.dropped and self._a_run_has_ended):
            return pause_s
        # A gateway's exit is too late to say so.
        self._warn_at = min(self._warn_at, time.monotonic() + _WARNING_DELAY_S)
        if (until_warning_s := self._warn_at - time.monotonic()) > 0:
            return min(pause_s, until_warning_s)
        self._report(0)
        return pause_s

    def is_done(self) -> bool:
        return not self._whole and not self.outbox.waiting

    def progress(self) -> Progress:
        outbox = self.outbox
        return Progress(
            outbox.delivered, len(self._whole) + outbox.waiting, outbox.dropped, outbox.failure or None
        )

    def report(self) -> None:
        self._report(self.progress().waiting)

    def _report(self, abandoned: int) -> None:
        outbox = self.outbox
        if (lost := outbox.dropped + abandoned) <= self._reported:
            return
        self._reported = lost
        causes = (
            outbox.refusal,
            self.why_waiting() if abandoned else outbox.failure,
            "the queue was full" if outbox.overflowed else "",
        )
        cause = "; ".join(dict.fromkeys(filter(None, causes))) or "they could not be encoded"
        guard.warn(f"dropped {lost} spans meant for {self.target}: {cause}. Try `otel-hermes doctor`")
