"""The public reader."""

from __future__ import annotations

import os
from pathlib import Path

from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall


def load_tool_log(path: str | os.PathLike[str]) -> list[LoggedCall]:
    """Every tool call in a log file, a `.gz` or a folder, oldest first.

    A damaged line is skipped with a warning on the `otel_hermes` logger. A file that is no log, or
    that is wholly of a newer format, raises `ValueError`.
    """
    source = Source(Path(path).expanduser())
    files = source.tool_files() if source.path.is_dir() else [source.path]
    return [call for file in files for call in source.calls_in(file)]
