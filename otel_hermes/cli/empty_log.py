"""What to tell someone whose log is empty."""

from __future__ import annotations

from pathlib import Path


def nothing_logged(path: Path) -> str:
    return (
        f"Nothing is logged in {path} yet. Run `hermes plugins enable otel-hermes` and then Hermes; "
        "if it stays empty, `otel-hermes doctor` says why."
    )
