"""The log that every run writes."""

from __future__ import annotations

import functools
import math
from pathlib import Path

from otel_hermes.config.environment import Environment
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.log import layout, retention, writing
from otel_hermes.log.append import LineFile
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.lines import Line


class DayLog:
    """The two files of one day in one folder."""

    def __init__(self, folder: Path, day: str) -> None:
        self._folder = folder
        self._day = day
        self._tools = LineFile(str(folder / layout.file_name("tools", day)))
        self._runs = LineFile(str(folder / layout.file_name("runs", day)))
        self._unchecked_bytes = math.inf

    def write(self, record: Line, environment: Environment) -> None:
        cleaner = Cleaner(environment.redactor, LOG_VALUE_BYTES)
        line = writing.encode(record, cleaner, environment.settings.log_capture)
        (self._tools if isinstance(record, LoggedCall) else self._runs).append(line)
        self._unchecked_bytes += len(line)

    def keep_within(self, max_bytes: float) -> None:
        """Looks at the folder on a process's first run of the day, and after each hundredth of the limit."""
        if self._unchecked_bytes > max_bytes / 100:
            self._unchecked_bytes = 0
            retention.enforce(self._folder, max_bytes, self._day)


day_log = functools.lru_cache(maxsize=64)(DayLog)
