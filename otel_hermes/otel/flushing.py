"""The wait for our exporters when the process ends.

The SDK's batch processor is not used: its `force_flush` ignores its timeout and reports success
after a failure, and with the collector down it holds an exit for up to 30 s.
"""

from __future__ import annotations

import atexit
import contextlib
import math
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from otel_hermes.base import guard
from otel_hermes.otel.threads import Worker, WorkTimer

if TYPE_CHECKING:  # a process that exports nothing needs no protobuf
    from otel_hermes.otel.outbox import Outbox

#: How long an exit waits for the next successful export.
PATIENCE_S = 1.1

_senders: list[Sender] = []
_hosts: list[Any] = []
_forked = False


class Sender(ABC):
    """Encodes one signal's data on threads of its own, and sends it through an outbox."""

    def __init__(self, outbox: Outbox, workers: list[Worker], pause_s: float) -> None:
        self.outbox, self.target = outbox, outbox.exporter.target
        self.encoding = WorkTimer()
        self.given_up = False
        self._workers = workers
        for worker in workers:
            worker.start(pause_s)
        _senders.append(self)

    @abstractmethod
    def is_done(self) -> bool:
        """Whether all that it had when it was hurried is delivered or dropped."""

    @abstractmethod
    def report(self) -> None:
        """Warn of whatever was not delivered."""

    @property
    def failing(self) -> bool:
        return bool(self.outbox.failure)

    def hurry(self) -> None:
        self.outbox.hurry()
        for worker in self._workers:
            worker.wake()

    def worked_s(self) -> float:
        return self.encoding.seconds() + self.outbox.exporter.packing.seconds()

    def why_waiting(self) -> str:
        return self.outbox.failure or self.outbox.exporter.with_route("it did not answer in time")

    def retire(self) -> None:
        for worker in self._workers:
            worker.retire()


def flush(
    senders: list[Sender] | None = None, patience_s: float = PATIENCE_S, limit_s: float = math.inf
) -> bool:
    """Wait while exports succeed, and give up once they stop. True if all that waited was delivered."""
    senders = list(_senders if senders is None else senders)
    dropped = sum(sender.outbox.dropped for sender in senders)
    delivered = sum(sender.outbox.delivered for sender in senders)
    clock, progressed = _CollectorClock(senders), 0.0
    for sender in senders:
        sender.hurry()
    while waiting := [sender for sender in senders if not sender.is_done()]:
        now = clock.read()
        if delivered < (delivered := sum(sender.outbox.delivered for sender in senders)):
            progressed = now
        left_s = min(progressed + patience_s, limit_s) - now
        if left_s < 0 or all(sender.outbox.next_attempt_at > time.monotonic() + left_s for sender in waiting):
            return False
        time.sleep(0.002)
    return dropped == sum(sender.outbox.dropped for sender in senders)


class _CollectorClock:
    """Stands still while we redact, encode or compress, unless that is for a collector known to be down."""

    def __init__(self, senders: list[Sender]) -> None:
        self._zero = time.monotonic()
        self._worked_s = {sender: sender.worked_s() for sender in senders}

    def read(self) -> float:
        for sender, before in self._worked_s.items():
            self._worked_s[sender] = worked_s = sender.worked_s()
            if not sender.outbox.is_down():
                self._zero += worked_s - before
        return time.monotonic() - self._zero


@atexit.register
def at_exit() -> None:
    senders = [sender for sender in _senders if not sender.given_up]
    with guard.Guard("exporting"), contextlib.suppress(KeyboardInterrupt):
        flush(senders)
        for sender in senders:
            sender.given_up = not sender.is_done()
        for sender in senders:
            sender.report()


def retire() -> None:
    """Send what is left, and end the threads."""
    at_exit()
    _hosts.clear()
    while _senders:
        _senders.pop().retire()


def watch_host(provider: Any) -> None:
    if hasattr(provider, "force_flush"):
        _hosts[:] = [*_hosts[-7:], provider]


def before_hard_exit() -> None:
    """`os._exit` skips `atexit`, where a host's provider would have flushed too."""
    deadline = time.monotonic() + PATIENCE_S
    threads = [threading.Thread(target=provider.force_flush, daemon=True) for provider in _hosts]
    with contextlib.suppress(RuntimeError):  # too late in shutdown for a thread
        for thread in threads:
            thread.start()
    at_exit()
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join(max(0.0, deadline - time.monotonic()))


def spans_are_failing() -> bool:
    """After a flush, whether any span is lost or still waiting."""
    return any(sender.outbox.dropped or not sender.is_done() for sender in span_senders())


def span_senders() -> list[Sender]:
    return [sender for sender in _senders if sender.target.signal == "traces"]


def is_worker_process() -> bool:
    """Whether this process may be killed as soon as its work is done, as a pool's workers are."""
    multiprocessing = sys.modules.get("multiprocessing")
    return _forked or bool(multiprocessing and multiprocessing.parent_process())


def _after_fork() -> None:
    global _forked
    _forked = True
    _senders.clear()
    _hosts.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
