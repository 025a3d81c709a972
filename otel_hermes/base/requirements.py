"""Finds missing dependencies without importing them. A git install of the plugin brings none."""

from __future__ import annotations

import importlib.util
import os
import sys

_MODULES = (
    "dotenv",
    "msgspec",
    "opentelemetry.exporter.otlp",
    "opentelemetry.instrumentation",
    "opentelemetry.sdk",
    "psutil",
    "re2",
    "requests",
    "rich",
    "wrapt",
    *(["filelock"] if sys.platform == "win32" else []),
)
#: Recording does without these, and so do most commands.
FOR_COMMANDS = ("filelock", "rapidfuzz")


def problem(*also: str) -> str | None:
    """What is missing and the command that installs it, or None."""
    missing = [name for name in dict.fromkeys((*_MODULES, *also)) if not _importable(name)]
    return f"{', '.join(missing)} cannot be imported. Run: {install_command()}" if missing else None


def install_command() -> str:
    import shlex

    package = os.path.dirname(os.path.dirname(__file__))
    with open(os.path.join(package, "plugin.yaml"), encoding="utf-8") as manifest:
        listed = manifest.read().partition("python_dependencies:")[2]
    if _importable("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # Hermes' installer makes its environment with uv, which leaves pip out
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join(installer + [word for word in listed.split() if word != "-"])


def _importable(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except (ImportError, ValueError):
        return False
