"""Times as text."""

from __future__ import annotations

import functools
import time


def rfc3339(epoch_ns: int) -> str:
    """In UTC, to the microsecond."""
    return f"{_whole_seconds(epoch_ns // 10**9)}.{str(epoch_ns)[-9:-3].zfill(6)}Z"


def nanoseconds(epoch_seconds: float) -> int:
    """A float holds today's time to the microsecond, and no better."""
    return round(epoch_seconds * 1e6) * 1000


@functools.lru_cache(maxsize=8)
def _whole_seconds(epoch_seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch_seconds))
