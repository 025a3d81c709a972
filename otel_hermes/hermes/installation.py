"""Questions about the Hermes in this interpreter."""

from __future__ import annotations

import importlib.util
import json
from pathlib import Path
from typing import Any

from otel_hermes.hermes import imports


def is_installed() -> bool:
    return importlib.util.find_spec("run_agent") is not None


def can_serve_acp() -> bool:
    return importlib.util.find_spec("acp") is not None


def runs_chats_in_gateway() -> bool:
    """From 0.23, chat, the TUI, ACP and cron are clients of a gateway daemon."""
    try:
        return importlib.util.find_spec(f"{imports.load('acp_adapter').__name__}.gateway_server") is not None
    except ImportError:
        return False


def gateway_pid(home: Path) -> int | None:
    """Of the gateway that serves this profile. Hermes checks its lock, and that the process is the same."""
    gateways = imports.load("gateway.status")
    pid: int | None = gateways.get_running_pid(cleanup_stale=False)
    if pid is not None:
        return pid
    if shared := getattr(gateways, "multiplexer_liveness_for_profile", None):
        pid, _ = shared(home) or (None, None)
    elif (state := root_of(home) / "gateway_state.json").exists():
        serves_it = home.name in (json.loads(state.read_bytes()).get("served_profiles") or ())
        pid = (
            gateways.get_running_pid(state.with_name("gateway.pid"), cleanup_stale=False)
            if serves_it
            else None
        )
    return pid


def root_of(home: Path) -> Path:
    """The default profile's home, whose gateway can serve the others."""
    return home.parent.parent if home.parent.name == "profiles" else home


def version() -> str | None:
    """Imports Hermes, and raises whatever that does."""
    import hermes_cli
    import run_agent  # noqa: F401

    return str(hermes_cli.__version__) if hasattr(hermes_cli, "__version__") else None


def plugin_config() -> dict[str, Any]:
    from hermes_cli.config import load_config

    return load_config().get("plugins") or {}


def is_plugin_enabled() -> bool:
    """Unlike `plugin_config`, this does not set up Hermes' home. False where Hermes cannot tell."""
    try:
        from hermes_cli.config import read_raw_config

        plugins = read_raw_config()["plugins"]
        return "otel-hermes" in plugins["enabled"] and "otel-hermes" not in (plugins.get("disabled") or ())
    except (ImportError, KeyError, TypeError):
        return False
