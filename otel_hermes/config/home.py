"""Finds Hermes' home and its variables without importing Hermes, which takes a second."""

from __future__ import annotations

import contextlib
import io
import json
import os
import sys
from pathlib import Path

from otel_hermes.config import settings


def hermes_home() -> Path:
    home = Path.home() / ".hermes"
    if sys.platform == "win32":
        home = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local") / "hermes"
    return Path(os.environ.get("HERMES_HOME", "").strip() or home).expanduser()


def enter_active_profile() -> None:
    """Does for the `otel-hermes` program what `hermes` does for itself when it starts."""
    home = hermes_home()
    with contextlib.suppress(OSError, ValueError):
        if (name := (home / "active_profile").read_text().strip()) and (home / "profiles" / name).is_dir():
            os.environ["HERMES_HOME"] = str(home / "profiles" / name)


def dotenv() -> dict[str, str]:
    """The variables in the home's `.env`. Hermes lets them override the process's own."""
    try:
        data = (hermes_home() / ".env").read_bytes()
    except OSError:
        return {}
    from dotenv import dotenv_values

    found = dotenv_values(stream=io.StringIO(data.decode(json.detect_encoding(data), "replace")))
    return {name: value for name, value in found.items() if value is not None}


def variables() -> dict[str, str]:
    return {**os.environ, **dotenv()}


def log_folder() -> Path:
    """Where runs are logged. With the log off, where they used to be."""
    home = hermes_home()
    return settings.read(variables(), home).log or settings.default_log(home)
