"""The tool call that the current code runs in. It is here because `ToolCallLogger` needs no Hermes."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

#: Holds the `OpenCall`.
CALL: ContextVar[Any] = ContextVar("otel_hermes_call", default=None)


def call_keys() -> dict[str, Any]:
    """Empty once the call is over: a task that it started may go on to work for others."""
    call = CALL.get()
    return call.keys_for_own_records() if call and not call.settled else {}
