"""Export threads, and the wait for them when the process ends.

The SDK's batch processor is not used: its `force_flush` ignores its timeout and reports success
after a failure, and with the collector down it holds an exit for up to 30 s.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import queue
import sys
import threading
import time
from abc import ABC, abstractmethod
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor

from otel_hermes.base import compat, guard

#: How long an exit waits for the next successful export.
PATIENCE_S = 1.1
THREAD_PREFIX = "otel-hermes-export"

_senders: list[Sender] = []
_hosts: list[Any] = []
_forked = False


class Sender(ABC):
    """A daemon thread that sends when woken, and now and then by itself.

    Waking and waiting take no lock, because `os._exit` is often called from a signal handler.
    """

    def __init__(self) -> None:
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._asked = self._served = 0
        self.delivered_at = 0.0
        self.failing = False
        self.given_up = self._retired = False
        # Started now, because no thread can start once the interpreter has begun to exit.
        threading.Thread(target=self._work, name=THREAD_PREFIX, daemon=True).start()
        _senders.append(self)

    @abstractmethod
    def send(self, everything: bool) -> None: ...

    @abstractmethod
    def pause_s(self) -> float: ...

    @abstractmethod
    def report(self) -> None:
        """Warn of whatever was not delivered."""

    def wake(self) -> None:
        if self._wake.empty():
            self._wake.put(None)

    def ask_to_flush(self) -> int:
        """Returns the ticket to wait for."""
        ticket = self._asked = self._asked + 1
        self.wake()
        return ticket

    def has_served(self, ticket: int) -> bool:
        return self._served >= ticket

    def is_behind(self) -> bool:
        return self.failing or not self.has_served(self._asked)

    def retire(self) -> None:
        self._retired = True
        self.wake()

    def _work(self) -> None:
        compat.suppress_instrumentation()
        while not self._retired:
            with contextlib.suppress(queue.Empty):
                self._wake.get(timeout=max(0.01, self.pause_s()))
            asked = self._asked
            with guard.Guard("exporting"):
                self.send(asked != self._served)
            self._served = asked


def flush(
    senders: list[Sender] | None = None, patience_s: float = PATIENCE_S, limit_s: float = float("inf")
) -> bool:
    """Wait while exports succeed, and give up once they stop. True if everything was delivered."""
    tickets = {sender: sender.ask_to_flush() for sender in (_senders if senders is None else senders)}
    began = time.monotonic()
    while waiting := [sender for sender, ticket in tickets.items() if not sender.has_served(ticket)]:
        progress = max(began, *(sender.delivered_at for sender in waiting))
        if time.monotonic() > min(progress + patience_s, began + limit_s):
            return False
        time.sleep(0.002)
    return not any(sender.failing for sender in tickets)


@atexit.register
def at_exit() -> None:
    senders = [sender for sender in _senders if not sender.given_up]
    with guard.Guard("exporting"), contextlib.suppress(KeyboardInterrupt):
        if not flush(senders):
            for sender in senders:
                sender.given_up = True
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
    return any(sender.is_behind() for sender in _senders if isinstance(sender, SpanProcessor))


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
