"""The arguments of the commands that bring whole conversations into the log, or out of it."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from otel_hermes.cli import option_types


def add(command: Callable[..., argparse.ArgumentParser]) -> None:
    command("transcript", "print a whole conversation, uncut").add_argument(
        "conversation",
        metavar="SESSION_OR_RUN",
        type=option_types.word,
        help=f"a session id or a unique prefix of one; or one of its runs: {option_types.RUN}",
    )

    save = command("save", "write a run to one file, which every command reads with --log")
    save.add_argument("run", metavar="RUN", help=option_types.RUN)
    save.add_argument(
        "file", metavar="FILE", type=option_types.word, help="such as bug.jsonl or bug.jsonl.gz"
    )
    save.add_argument(
        "--capture",
        type=str.lower,
        choices=("none", "arguments", "all"),
        default="all",
        help="the content to include (default: all)",
    )

    importing = command(
        "import",
        "bring the sessions in Hermes' database into the log",
        "the log folder to add to (default: the active profile's)",
    )
    importing.add_argument(
        "database",
        metavar="DATABASE",
        nargs="?",
        type=option_types.word,
        help="a state.db, or its folder (default: the active profile's)",
    )
    importing.add_argument(
        "--session", type=option_types.word, metavar="ID", help="only this session; takes a unique prefix"
    )
    importing.add_argument(
        "--since",
        type=option_types.first_moment,
        metavar="TIME",
        help=f"only sessions with a message since then: {option_types.TIME}",
    )
    importing.add_argument("--dry-run", action="store_true", help="only say what would be added")
