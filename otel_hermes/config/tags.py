"""Names and values that the user's code puts on runs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from types import MappingProxyType

_IN_FORCE: ContextVar[Mapping[str, str | None]] = ContextVar("otel_hermes_tags", default=MappingProxyType({}))


@contextlib.contextmanager
def tags(**values: object) -> Iterator[None]:
    """Tag every run that starts inside the block, and its subagents.

    Blocks nest, and the innermost value wins. A value is kept as its `str`; None takes the tag away.
    """
    own = {name: None if value is None else _as_text(value) for name, value in values.items()}
    token = _IN_FORCE.set({**_IN_FORCE.get(), **own})
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # a generator that was closed from another context
            _IN_FORCE.reset(token)


def laid_over(outer: Mapping[str, str]) -> dict[str, str]:
    """The tags of a run that starts now. `outer` are its parent's, or those of the setting."""
    return {name: value for name, value in {**outer, **_IN_FORCE.get()}.items() if name and value is not None}


def _as_text(value: object) -> str:
    try:
        return str.__str__(str(value))
    except Exception:  # the value's own code failed, which is no reason to stop the caller's run
        return f"<{type(value).__name__}>"
