"""What to tell someone whose log is empty."""

from __future__ import annotations

import contextlib
import shlex
from pathlib import Path

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.config import home, settings


def nothing_logged(path: Path) -> str:
    from otel_hermes.hermes import installation

    if (inside := settings.default_log(path)).is_dir():
        return f"{path} is no log folder, but has one: try --log {shlex.quote(str(inside))}"
    if not installation.is_plugin_enabled():
        advice = "Run `hermes plugins enable otel-hermes` and then Hermes; if it stays empty,"
    else:
        advice = "The plugin is enabled: if a run of Hermes does not appear,"
    message = f"Nothing is logged in {path} yet. {advice} `otel-hermes doctor` says why."
    if not path.is_file() and _has_stored_sessions():
        where = "" if path == home.log_folder() else f" --log {shlex.quote(str(path))}"
        message += f" Hermes' database has earlier sessions, which `otel-hermes import{where}` brings in."
    return message


def _has_stored_sessions() -> bool:
    from otel_hermes.hermes.stored import database

    with (
        contextlib.suppress(OSError, UsageError, Failure),
        database.reading(home.hermes_home() / database.FILE_NAME, wait_s=0.5) as stored,
    ):
        return bool(stored.sessions_with_messages())
    return False
