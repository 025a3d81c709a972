"""The commands' arguments. Hermes builds these for its own help too, so no command is imported here."""

from __future__ import annotations

import argparse
import time
from typing import Any, NoReturn

from otel_hermes.base.printable import one_line
from otel_hermes.base.version import __version__

OUTCOMES = ("success", "error", "blocked", "skipped", "retry")
_RUN = "a run id, a unique prefix of one, a trace id, or 'last'"
_TIME = "now, 30min, 2h, '7 days ago', today, yesterday, or a date such as 2026-03-31 or 2026-03-31T14:00"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see --help)\n")


def _period(text: str, bare_m_is_minutes: bool = True) -> tuple[float, float]:
    from otel_hermes.base import typed_times

    try:
        return typed_times.parse(text, time.time(), bare_m_is_minutes=bare_m_is_minutes)
    except typed_times.NotATime as reason:
        raise argparse.ArgumentTypeError(f"{text[:60]!r} {reason}; times look like {_TIME}") from None


def _first_moment(text: str) -> float:
    return _period(text)[0]


def _last_moment(text: str) -> float:
    """A whole day counts up to its end."""
    return _period(text)[1]


def _cutoff(text: str) -> float:
    """Whoever means six months by 6m must not lose all but six minutes."""
    return _period(text, bare_m_is_minutes=False)[0]


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _word(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _swap(text: str) -> tuple[int, str]:
    seq, _, path = text.partition("=")
    if not seq.isdecimal() or not path:
        raise argparse.ArgumentTypeError(f"{text!r} is not SEQ=FILE")
    return int(seq), path


def add_commands(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"otel-hermes {__version__}")
    commands = parser.add_subparsers(
        dest="otel_command", metavar="COMMAND", required=True, parser_class=Parser
    )

    def command(
        name: str, job: str, log: str = "a log folder or file (default: the active profile's)"
    ) -> Any:
        sub = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.")
        if log:
            sub.add_argument("--log", metavar="PATH", type=_word, help=log)
        sub.add_argument("--json", action="store_true", help="print JSON; a list is one object a line")
        return sub

    command(
        "demo",
        "run real Hermes with a scripted model: no key, network or server",
        "keep the demo's log in this folder",
    )
    command("doctor", "say why nothing is being recorded, and how to fix it", "")

    runs = command("runs", "list runs, the newest first")
    _add_period(runs)
    runs.add_argument(
        "--limit", "-n", type=_count, metavar="N", help="0 for all (default: 20 on a terminal, else all)"
    )

    calls = command("calls", "find tool calls")
    _add_filters(calls)
    _add_period(calls)
    calls.add_argument("--run", metavar="RUN", help=f"only this run and its subagents: {_RUN}")
    calls.add_argument(
        "--sort", choices=("time", "duration"), default="time", help="duration puts the slowest first"
    )
    calls.add_argument(
        "--limit",
        "-n",
        type=_count,
        metavar="N",
        help="0 for all (default: 50 on a terminal or by duration, else all)",
    )

    show = command("show", "draw a run as a timeline, or print one of its calls whole")
    show.add_argument("run", metavar="RUN", help=_RUN)
    show.add_argument("seq", metavar="SEQ", type=_count, nargs="?", help="the call's number in the run")

    tail = command("tail", "print the latest calls, then each new one")
    _add_filters(tail)
    tail.add_argument("--session", type=_word, metavar="ID", help="only this session")
    tail.add_argument(
        "--lines", "-n", type=_count, default=10, metavar="N", help="earlier calls to print (default: 10)"
    )

    _add_period(command("stats", "sum up calls by tool, and tokens and cost by model"))

    diff = command("diff", "show where two runs part")
    diff.add_argument("runs", metavar="RUN", nargs=2, help=_RUN)

    command("export", "send a logged run to the OTLP endpoint").add_argument("run", metavar="RUN", help=_RUN)

    replay = command("replay", "run Hermes again with tool calls answered from the log; no real tool runs")
    replay.add_argument("run", metavar="RUN", help=_RUN)
    replay.add_argument("--live", action="store_true", help="ask the configured model, and not the log")
    replay.add_argument(
        "--model", type=_word, dest="live_model", metavar="NAME", help="ask this model; implies --live"
    )
    replay.add_argument(
        "--result",
        type=_swap,
        action="append",
        default=[],
        metavar="SEQ=FILE",
        help="answer that call with the file's text",
    )

    prune = command("prune", "delete runs from the log")
    prune.add_argument("--session", type=_word, metavar="ID", help="this session's runs")
    prune.add_argument("--before", type=_cutoff, metavar="TIME", help=f"runs that began before this: {_TIME}")
    prune.add_argument("--dry-run", action="store_true", help="only say what would go")


def _add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tool", action="append", metavar="NAME", help="only this tool; takes * and ?, and may be repeated"
    )
    parser.add_argument(
        "--outcome", action="append", type=str.lower, choices=OUTCOMES, help="may be repeated"
    )
    parser.add_argument("--grep", metavar="TEXT", help="text in the arguments, result or error, in any case")


def _add_period(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", type=_word, metavar="ID", help="only this session")
    parser.add_argument("--since", type=_first_moment, metavar="TIME", help=_TIME)
    parser.add_argument(
        "--until", type=_last_moment, metavar="TIME", help="the same forms; a day is included"
    )
