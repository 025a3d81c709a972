"""The log that every run writes."""

from __future__ import annotations

import functools
import math
from pathlib import Path

from otel_hermes.config.settings import Capture
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import Redactor
from otel_hermes.log import layout, retention, writing
from otel_hermes.log.append import LineFile
from otel_hermes.records import Record


class DayLog:
    """The two files of one day in one folder."""

    def __init__(self, folder: Path, day: str) -> None:
        self._folder = folder
        self._day = day
        self._tools = LineFile(str(folder / layout.file_name("tools", day)))
        self._runs = LineFile(str(folder / layout.file_name("runs", day)))
        self._unchecked_bytes = math.inf

    def write(self, record: Record, redactor: Redactor, capture: Capture) -> None:
        line = writing.encode(record, Cleaner(redactor, LOG_VALUE_BYTES), capture)
        (self._runs if "type" in record else self._tools).append(line)
        self._unchecked_bytes += len(line)

    def keep_within(self, max_bytes: float) -> None:
        """Looks at the folder on a process's first run of the day, and after each hundredth of the limit."""
        if self._unchecked_bytes > max_bytes / 100:
            self._unchecked_bytes = 0
            retention.enforce(self._folder, max_bytes, self._day)


day_log = functools.lru_cache(maxsize=64)(DayLog)
