"""The one error guard, and the one way to warn. A fault of ours costs telemetry and nothing else."""

from __future__ import annotations

import contextlib
import logging
import sys
from types import TracebackType

from otel_hermes.base.printable import one_line

logger = logging.getLogger("otel_hermes")

#: The latest fault at each place where the guard fired.
faults: dict[str, str] = {}
_said: set[str] = set()


def warn(message: str) -> None:
    """Log a warning, and print it too unless a handler does: Hermes sends its logs to files."""
    message = f"otel-hermes: {one_line(message)}"
    with contextlib.suppress(Exception):
        logger.warning("%s", message)
        if not _reaches_console() and sys.__stderr__:
            print(message, file=sys.__stderr__, flush=True)


def warn_once(key: str, message: str) -> None:
    if key not in _said:
        _said.add(key)
        warn(message)


def fault(where: str, error: Exception) -> None:
    """Report an exception that was raised in our code and kept from the host."""
    faults[where] = describe(error)
    if f"fault {where}" not in _said:
        logger.debug("fault in %s", where, exc_info=error)
    warn_once(f"fault {where}", f"telemetry was lost in {where} ({faults[where]}); the agent is not affected")


def describe(error: BaseException) -> str:
    """The type and message of any exception, even one with no message or a broken ``__str__``."""
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


class Guard:
    """Keeps an ``Exception`` from leaving its block. Interrupts pass."""

    __slots__ = ("_where",)

    def __init__(self, where: str) -> None:
        self._where = where

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        fault(self._where, error)
        return True


def _reaches_console() -> bool:
    if not logger.isEnabledFor(logging.WARNING):
        return False
    if not logger.hasHandlers():
        return sys.stderr is sys.__stderr__  # logging's last resort prints it, but `hermes -z` mutes that
    return any(
        getattr(handler, "stream", None) in (sys.stderr, sys.__stderr__) and handler.level <= logging.WARNING
        for handler in (*logger.handlers, *logging.getLogger().handlers)
    )
