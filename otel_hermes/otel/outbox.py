"""Encoded requests on their way to one endpoint. This is the one place that retries."""

from __future__ import annotations

import math
import random
import time
from collections import deque
from dataclasses import dataclass

from otel_hermes.base import guard
from otel_hermes.otel.answers import ITEMS, Answer
from otel_hermes.otel.exporters import Exporter

#: gRPC servers refuse messages over 4 MB by default.
BATCH_BYTES = 2 << 20
MAX_BYTES = 42_000_000
#: With these pauses, about five minutes.
_ATTEMPTS = 16
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 30.0
#: A server that asks for more than this is taken to mean this.
_LONGEST_WAIT_S = 86_400.0
#: Longer than a busy interpreter can keep us from reading an answer.
_HANGING_S = 3.0
_jitter = random.SystemRandom()  # differs in forked workers, and leaves a host's seeded generator alone


@dataclass
class Batch:
    request: bytes
    #: Of spans or data points.
    count: int
    attempts: int = 0


class Outbox:
    """Any thread may `put`. One thread sends."""

    def __init__(self, exporter: Exporter, batch_size: int = 1) -> None:
        self.exporter, self._batch_size = exporter, batch_size
        self._fresh: deque[Batch] = deque()
        #: These go after fresh ones, so that one which the collector will never take holds up no other.
        self._tried: deque[Batch] = deque()
        self.size = self.waiting = self.delivered = self.dropped = 0
        #: Why the latest attempt was no full success, if it was none.
        self.failure = ""
        #: The same for the latest that cost something.
        self.refusal = ""
        self.overflowed = False
        self.next_attempt_at = self._not_before = 0.0
        self._pause_s = _FIRST_PAUSE_S
        self._sent_at = math.inf

    def put(self, batch: Batch) -> None:
        size = len(batch.request)
        if self.size + size > MAX_BYTES:
            self.turn_away(batch.count)
        else:
            self.size += size
            self.waiting += batch.count
            self._fresh.append(batch)

    def turn_away(self, count: int) -> None:
        self.overflowed = True
        self.dropped += count

    def clear(self) -> None:
        """For the sending thread, when what it puts next makes the rest needless."""
        self._fresh.clear()
        self._tried.clear()
        self.size = self.waiting = 0

    def hurry(self) -> None:
        """Ends a pause of our own choosing, but not one that the server asked for."""
        self.next_attempt_at = self._not_before

    def is_down(self) -> bool:
        """Whether the latest attempt has to be repeated, or hangs."""
        return self._pause_s > _FIRST_PAUSE_S or time.monotonic() - self._sent_at > _HANGING_S

    def send_due(self) -> float:
        """Returns how long to pause before there is more to do."""
        while self._fresh or self._tried:
            if (pause_s := max(self.next_attempt_at, self._not_before) - time.monotonic()) > 0:
                return pause_s
            self._attempt(self._joined() if self._fresh else self._tried.popleft())
        return math.inf

    def _joined(self) -> Batch:
        """Encoded requests, end to end, are one request with the items of all."""
        requests: list[bytes] = []
        count = size = 0
        while self._fresh:
            batch = self._fresh[0]
            if requests and (
                count + batch.count > self._batch_size or size + len(batch.request) > BATCH_BYTES
            ):
                break
            requests.append(self._fresh.popleft().request)
            count, size = count + batch.count, size + len(batch.request)
        return Batch(b"".join(requests), count)

    def _attempt(self, batch: Batch) -> None:
        self._sent_at = time.monotonic()
        answer = self.exporter.send(batch.request)
        self._sent_at = math.inf
        lost = batch.count if answer.failure else min(answer.rejected, batch.count)
        self.failure = self._describe(answer, batch) if lost else ""
        batch.attempts += 1
        if answer.retryable:
            self._back_off(answer.wait_s)
            if batch.attempts < _ATTEMPTS:
                self._tried.append(batch)
                return
        else:
            self._pause_s = _FIRST_PAUSE_S
        if answer.quoted and not lost:
            target = self.exporter.target
            warning = f"{target} took the {ITEMS[target.signal]}, with a warning: {answer.quoted}"
            guard.warn_once(f"warning of {target}", warning)
        self.refusal = self.failure or self.refusal
        size = len(batch.request)
        self.size -= size
        self.delivered += batch.count - lost
        self.dropped += lost
        self.waiting -= batch.count

    def _back_off(self, wait_s: float) -> None:
        now = time.monotonic()
        self._not_before = now + min(wait_s, _LONGEST_WAIT_S)
        self.next_attempt_at = max(self._not_before, now + self._pause_s * _jitter.uniform(0.8, 1.2))
        self._pause_s = min(self._pause_s * 2, _LONGEST_PAUSE_S)

    def _describe(self, answer: Answer, batch: Batch) -> str:
        items = ITEMS[self.exporter.target.signal]
        cause = answer.failure or f"it rejected {min(answer.rejected, batch.count)} of {batch.count} {items}"
        if answer.wait_s:
            cause += f" and asked for a wait of {min(answer.wait_s, _LONGEST_WAIT_S):g} s"
        return self.exporter.with_route(f"{cause}: {answer.quoted}" if answer.quoted else cause)
