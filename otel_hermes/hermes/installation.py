"""What `doctor` asks of the Hermes in this interpreter."""

from __future__ import annotations

import importlib.util
from typing import Any


def is_installed() -> bool:
    return importlib.util.find_spec("run_agent") is not None


def can_serve_acp() -> bool:
    return importlib.util.find_spec("acp") is not None


def version() -> str | None:
    """Imports Hermes, and raises whatever that does."""
    import hermes_cli
    import run_agent  # noqa: F401

    return str(hermes_cli.__version__) if hasattr(hermes_cli, "__version__") else None


def plugin_config() -> dict[str, Any]:
    from hermes_cli.config import load_config

    return load_config().get("plugins") or {}
