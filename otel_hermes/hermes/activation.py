"""Switches recording on and off.

Hermes can load plugins in the middle of `import run_agent`, before `AIAgent` exists, or on a thread
with a time limit. So nothing of Hermes is imported here. One small class that every agent builds is
patched, and the rest follows when the first agent is made. An ACP server may never make one, so its
points follow the import of its modules.
"""

from __future__ import annotations

import os
import threading
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import imports, patching, reporting, trigger

#: The tracer and meter providers that were passed in.
_providers: tuple[Any, Any] = (None, None)

_lock = threading.RLock()
_active = False
_installed = False


def is_active() -> bool:
    return _active


def activate(tracer_provider: Any = None, meter_provider: Any = None) -> None:
    global _active, _providers
    with _lock:
        _providers = (tracer_provider or _providers[0], meter_provider or _providers[1])
        was_active, _active = _active, True
    if not was_active:
        imports.when_imported(trigger.FIRST_AGENT.module, _arm)
        reporting.watch_for_gateway()
        _watch_for_acp()
    if _installed or hasattr(imports.loaded("run_agent"), "AIAgent"):  # agents may exist already
        _install()


def deactivate() -> None:
    global _active, _installed, _providers
    with _lock:
        was_installed, _active, _installed = _installed, False, False
        _providers = (None, None)
        imports.forget_all()
        patching.remove_all()
        reporting.stop()
        if was_installed:
            from otel_hermes.hermes import runs

            runs.wind_down()


def catch_up(**_: Any) -> None:
    """A public hook that fires inside a session's first run, in case `FIRST_AGENT` has moved."""
    with guard.Guard("switching on"):
        _install()


def _arm() -> None:
    if _active:
        patching.apply(trigger.FIRST_AGENT, lambda *_: _install())


def _watch_for_acp() -> None:
    imports.when_imported("acp_adapter.server", lambda: _install_acp(server=True), wait=False)
    imports.when_imported("acp", lambda: _install_acp(server=False), wait=False)


def _install_acp(server: bool) -> None:
    if _active:
        from otel_hermes.hermes import points

        (points.install_in_acp_server if server else points.install_in_acp_sdk)()


def _install() -> None:
    global _installed
    with _lock:
        if not _active:
            return
        from otel_hermes.hermes import points, runs

        runs.use_providers(*_providers)
        if not _installed:
            _installed = True
            with guard.Guard("switching on"):
                _arm()  # this is where a trigger that has moved gets its warning
            points.install()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
