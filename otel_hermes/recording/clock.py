"""One clock for each trace. The wall clock is read once, and other times follow from the monotonic one."""

from __future__ import annotations

import time


def milliseconds(nanoseconds: int) -> float:
    """To the microsecond, and never 0."""
    return max(nanoseconds // 1000, 1) / 1000


class Clock:
    """Turns readings of `time.perf_counter_ns` into epoch seconds."""

    def __init__(self) -> None:
        self._offset_ns = time.time_ns() - time.perf_counter_ns()

    def epoch(self, reading: int) -> float:
        return (self._offset_ns + reading) // 1000 / 1e6

    def interval(self, started: int, ended: int) -> tuple[float, float, float]:
        """The start, the end and the milliseconds between. They agree exactly, as a span's times must."""
        start_us = (self._offset_ns + started) // 1000
        end_us = max((self._offset_ns + ended) // 1000, start_us + 1)
        return start_us / 1e6, end_us / 1e6, (end_us - start_us) / 1000
