"""The export threads, and the time that they spend on work of our own.

Nothing here takes a lock, because `os._exit` is often called from a signal handler.
"""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Callable

from otel_hermes.base import compat, guard

#: A piece of work that has lasted this long is stuck, and holds an exit no longer.
_LONGEST_WORK_S = 30.0


class Worker:
    """A daemon thread that takes a step when woken, or after the pause that its last step returned."""

    def __init__(self, step: Callable[[], float]) -> None:
        self._step = step
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._retired = False
        #: Whether the step that it is taking was asked for.
        self.was_woken = False

    def start(self, pause_s: float) -> None:
        """Call it early: no thread can start once the interpreter has begun to exit."""
        threading.Thread(target=self._work, args=(pause_s,), name="otel-hermes-export", daemon=True).start()

    def wake(self) -> None:
        if self._wake.empty():
            self._wake.put(None)

    def retire(self) -> None:
        self._retired = True
        self.wake()

    def _work(self, pause_s: float) -> None:
        compat.suppress_instrumentation()
        while True:
            self.was_woken = False
            with contextlib.suppress(queue.Empty):
                self._wake.get(timeout=min(max(0.001, pause_s), 3600))
                self.was_woken = True
            if self._retired:
                return
            pause_s = 1.0
            with guard.Guard("exporting"):
                pause_s = self._step()


class WorkTimer:
    """Adds up the time that one thread spends in its blocks. Any thread can read it."""

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = 0.0, None

    def __enter__(self) -> None:
        self._state = self._state[0], time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._state = self.seconds(), None

    def seconds(self) -> float:
        total, since = self._state
        return total if since is None else total + min(time.monotonic() - since, _LONGEST_WORK_S)
