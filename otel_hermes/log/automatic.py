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
    """The calls and runs of one day in one folder."""

    def __init__(self, folder: Path, day: str) -> None:
        self._folder = folder
        self._day = day
        self._tools = LineFile(str(folder / layout.file_name("tools", day)))
        self._runs = LineFile(str(folder / layout.file_name("runs", day)))
        self._unchecked_bytes = math.inf

    def write(self, record: Line, environment: Environment) -> bool:
        """Returns whether the line is in the log, with its result, if any, as it was."""
        cleaner = Cleaner(environment.redactor, LOG_VALUE_BYTES)
        line = writing.encode(record, cleaner, environment.settings.log_capture)
        written = (self._tools if isinstance(record, LoggedCall) else self._runs).append(line)
        self.count(len(line))
        return bool(written) and "result" not in cleaner.redacted and "result" not in cleaner.truncated

    def count(self, size: int) -> None:
        """So many more bytes were written to the folder."""
        self._unchecked_bytes += size

    def keep_within(self, max_bytes: float) -> None:
        """Looks at the folder on a process's first run of the day, and after each hundredth of the limit."""
        if self._unchecked_bytes > max_bytes / 100:
            self._unchecked_bytes = 0
            retention.enforce(self._folder, max_bytes, self._day)


day_log = functools.lru_cache(maxsize=64)(DayLog)
