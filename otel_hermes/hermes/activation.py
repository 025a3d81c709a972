"""Switches recording on and off.

Hermes can load plugins in the middle of `import run_agent`, before `AIAgent` exists, or on a thread
with a time limit. So nothing of Hermes is imported here. One small class that every agent builds is
patched, and the rest follows when the first agent is made.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import imports, patching

#: The tracer and meter providers that were passed in.
providers: tuple[Any, Any] = (None, None)

_lock = threading.RLock()
_active = False
_installed = False


def _agent_created(*_: Any) -> None:
    _install()


TRIGGER = patching.Point(
    "first agent",
    ("agent.tool_guardrails:ToolCallGuardrailController.__init__",),
    _agent_created,
    "the first run of each process is not recorded",
)


def is_active() -> bool:
    return _active


def activate(tracer_provider: Any = None, meter_provider: Any = None) -> None:
    global _active, providers
    with _lock:
        providers = (tracer_provider or providers[0], meter_provider or providers[1])
        was_active, _active = _active, True
    if not was_active:
        imports.when_imported(TRIGGER.module, _arm)
    if hasattr(sys.modules.get("run_agent"), "AIAgent"):  # agents may exist already
        _install()


def deactivate() -> None:
    global _active, _installed, providers
    with _lock:
        was_installed, _active, _installed = _installed, False, False
        providers = (None, None)
        imports.forget_all()
        patching.remove_all()
        if was_installed:
            from otel_hermes.hermes import runs

            runs.wind_down()


def catch_up(**_: Any) -> None:
    """A public hook that fires inside a session's first run, in case `TRIGGER` has moved."""
    with guard.Guard("switching on"):
        _install()


def _arm() -> None:
    if _active:
        patching.apply(TRIGGER)


def _install() -> None:
    global _installed
    with _lock:
        if _installed or not _active:
            return
        _installed = True
        from otel_hermes.hermes import points

        points.install()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
