"""The arguments of the commands that list and sum up."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from otel_hermes.cli import option_types

OUTCOMES = ("success", "error", "blocked", "skipped", "retry")


def add(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    runs = command("runs", "list runs, the newest first")
    _add_period(runs)
    runs.add_argument(
        "--limit",
        "-n",
        type=option_types.count,
        metavar="N",
        help="0 for all (default: 20 on a terminal, else all)",
    )

    calls = command("calls", "find tool calls")
    _add_filters(calls)
    _add_period(calls)
    calls.add_argument("--run", metavar="RUN", help=f"only this run and its subagents: {option_types.RUN}")
    calls.add_argument(
        "--sort", choices=("time", "duration"), default="time", help="duration puts the slowest first"
    )
    calls.add_argument(
        "--limit",
        "-n",
        type=option_types.count,
        metavar="N",
        help="0 for all (default: 50 on a terminal or by duration, else all)",
    )

    tail = command("tail", "print the latest calls, then each new one")
    _add_filters(tail)
    tail.add_argument("--session", type=option_types.word, metavar="ID", help="only this session")
    tail.add_argument(
        "--lines",
        "-n",
        type=option_types.count,
        default=10,
        metavar="N",
        help="earlier calls to print (default: 10)",
    )

    _add_period(command("stats", "sum up calls by tool, and tokens and cost by model"))


def _add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tool", action="append", metavar="NAME", help="only this tool; takes * and ?, and may be repeated"
    )
    parser.add_argument(
        "--outcome", action="append", type=str.lower, choices=OUTCOMES, help="may be repeated"
    )
    parser.add_argument("--grep", metavar="TEXT", help="text in the arguments, result or error, in any case")


def _add_period(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", type=option_types.word, metavar="ID", help="only this session")
    parser.add_argument("--since", type=option_types.first_moment, metavar="TIME", help=option_types.TIME)
    parser.add_argument(
        "--until", type=option_types.last_moment, metavar="TIME", help="the same forms; a day is included"
    )
