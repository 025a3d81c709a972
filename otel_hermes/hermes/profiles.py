"""The profile that the current code runs in. A gateway serves several, each with a home and a `.env`."""

from __future__ import annotations

from pathlib import Path

from otel_hermes.hermes import imports


def current_home() -> Path:
    from hermes_constants import get_hermes_home

    home: Path = get_hermes_home()
    return home


def current_variables() -> dict[str, str]:
    """Those that the profile has apart from the process's own."""
    scopes = imports.loaded("agent.secret_scope")
    return dict(getattr(scopes, "current_secret_scope", dict)() or {})
