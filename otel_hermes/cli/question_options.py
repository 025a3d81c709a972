"""The arguments of the commands that list and sum up."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from otel_hermes.cli import option_types

OUTCOMES = ("success", "error", "blocked", "skipped", "retry")
_GROUPS = ("day", "session", "job", "user", "platform")
_GROUPS_IN_WORDS = f"{', '.join(_GROUPS)} or tag:NAME"
_SESSION = "only this session: its id, or a unique prefix of it"


def add(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    _add_listing(command("runs", "list runs, the newest first"))
    _add_listing(command("sessions", "list the sessions that have such runs, the latest first"))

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
        type=_limit,
        metavar="N",
        help="0 for all (default: 50 on a terminal or by duration, else all)",
    )

    tail = command("tail", "print the latest calls, then each new one")
    _add_filters(tail)
    tail.add_argument("--session", type=option_types.word, metavar="ID", help=_SESSION)
    tail.add_argument(
        "--lines",
        "-n",
        type=option_types.count,
        default=10,
        metavar="N",
        help="earlier calls to print (default: 10)",
    )

    stats = command("stats", "sum up calls by tool, and tokens and cost by model")
    _add_run_filters(stats)
    stats.add_argument("--by", type=_grouping, metavar="GROUP", help=f"one row for each {_GROUPS_IN_WORDS}")


def _add_listing(parser: argparse.ArgumentParser) -> None:
    _add_run_filters(parser)
    parser.add_argument(
        "--sort",
        type=str.lower,
        choices=("time", "cost", "tokens", "duration"),
        default="time",
        help="the most first",
    )
    parser.add_argument(
        "--limit", "-n", type=_limit, metavar="N", help="0 for all (default: 20 on a terminal, else all)"
    )


def _add_run_filters(parser: argparse.ArgumentParser) -> None:
    word = option_types.word
    _add_period(parser)
    parser.add_argument("--failed", action="store_true", help="the run itself failed, not just a call")
    parser.add_argument("--grep", metavar="TEXT", help="text in the prompt or the answer, in any case")
    parser.add_argument("--platform", type=word, metavar="NAME", help="such as cli, cron or telegram")
    parser.add_argument("--user", type=word, metavar="USER", help="a user's id or name")
    parser.add_argument("--job", type=word, metavar="JOB", help="a cron job's id or name")
    parser.add_argument("--tag", type=_tag, action="append", metavar="NAME=VALUE", help="may be repeated")
    parser.add_argument("--model", type=word, metavar="NAME", help="runs that used it; takes * and ?")
    parser.add_argument(
        "--tool",
        action="append",
        metavar="NAME",
        help="runs that called it; takes * and ?, and may be repeated",
    )
    # Scripts may hold these abbreviations, which `--job` and `--user` would make ambiguous.
    parser.add_argument("--j", dest="json", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--u", dest="until", type=option_types.last_moment, help=argparse.SUPPRESS)


def _limit(text: str) -> int:
    return min(option_types.count(text), 2**31)


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.strip() or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value.strip()


def _grouping(text: str) -> str:
    kind, colon, name = (part.strip() for part in text.partition(":"))
    if (kind.lower() == "tag" and name) or (kind.lower() in _GROUPS and not colon):
        return kind.lower() + colon + name
    raise argparse.ArgumentTypeError(f"{text!r} is not {_GROUPS_IN_WORDS}")


def _add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tool", action="append", metavar="NAME", help="only this tool; takes * and ?, and may be repeated"
    )
    parser.add_argument(
        "--outcome", action="append", type=str.lower, choices=OUTCOMES, help="may be repeated"
    )
    parser.add_argument("--grep", metavar="TEXT", help="text in the arguments, result or error, in any case")


def _add_period(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", type=option_types.word, metavar="ID", help=_SESSION)
    parser.add_argument("--since", type=option_types.first_moment, metavar="TIME", help=option_types.TIME)
    parser.add_argument(
        "--until", type=option_types.last_moment, metavar="TIME", help="the same forms; a day is included"
    )
