"""Keeps the status file of a gateway or an ACP server current, from a thread of its own.

The plugin loads this for every Hermes command, so whatever is slow to import waits for that thread.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from otel_hermes.base import guard
from otel_hermes.hermes import imports, profiles

if TYPE_CHECKING:
    from otel_hermes.hermes.status import Problem
    from otel_hermes.otel.destinations import Destination

_INTERVAL_S = 1.0

#: By subject.
problems: dict[str, Problem] = {}
#: For each profile that this process serves, by home: its variables, and where its latest spans went.
_profiles: dict[Path, tuple[dict[str, str], Destination | None]] = {}
_role: str | None = None
#: Set to end the thread, and None while there is none.
_stop: threading.Event | None = None


def note_profile() -> None:
    """Hermes has loaded the plugin for the current profile."""
    _profiles.setdefault(profiles.current_home(), (profiles.current_variables(), None))


def note_run(home: Path, variables: dict[str, str], destination: Destination) -> None:
    if _stop:
        _profiles[home] = variables, destination


def watch_for_gateway() -> None:
    """Others import the gateway's module too. The process is one only once the pid file names it."""
    main: Any = getattr(sys.modules.get("__main__"), "__spec__", None)
    if imports.loaded("gateway.run") or (main and main.name.endswith("gateway.run")):
        _start()
    else:
        imports.when_imported("gateway.run", _start)


def report_as(role: str) -> None:
    global _role
    _role = _role or role
    _start()


def _own_home() -> Path:
    """That of the process, whichever profile the current code runs in."""
    from otel_hermes.config.home import hermes_home

    return hermes_home()


def is_gateway() -> bool:
    try:
        return bool(json.loads((_own_home() / "gateway.pid").read_bytes())["pid"] == os.getpid())
    except (OSError, ValueError, LookupError, TypeError):
        return False


def stop() -> None:
    global _role, _stop
    if _stop:
        _stop.set()
    _role = _stop = None
    _profiles.clear()
    problems.clear()


def _start() -> None:
    global _stop
    if _stop is None:
        _stop = threading.Event()
        threading.Thread(target=_report, args=(_stop,), name="otel-hermes-status", daemon=True).start()


def _report(stopped: threading.Event) -> None:
    while not (role := "gateway" if is_gateway() else _role):
        if stopped.wait(_INTERVAL_S):
            return
    with guard.Guard("reporting to `doctor`"):
        from otel_hermes.hermes import snapshot, status

        _profiles.setdefault(_own_home(), ({}, None))
        homes: set[Path] = set()
        while not stopped.is_set():
            for home, (variables, destination) in _profiles.copy().items():
                with guard.Guard("reporting to `doctor`"), contextlib.suppress(FileNotFoundError):
                    if home not in homes:
                        homes.add(home)
                        status.remove_stale(home)
                    status.write(home, snapshot.take(role, home, variables, destination, problems))
            stopped.wait(_INTERVAL_S)
        for home in homes:
            status.remove(home)
