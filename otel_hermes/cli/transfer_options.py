"""The arguments of the commands that bring whole conversations into the log, or out of it."""

from __future__ import annotations

import argparse
from collections.abc import Callable


def add(command: Callable[..., argparse.ArgumentParser]) -> None:
    """None yet."""
