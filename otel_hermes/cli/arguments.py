"""The commands' arguments. Hermes builds these for its own help too, so no command is imported here."""

from __future__ import annotations

import argparse
import re
import time
from datetime import datetime, timedelta
from typing import Any, NoReturn

from otel_hermes.base.printable import one_line
from otel_hermes.base.version import __version__

OUTCOMES = ("success", "error", "blocked", "skipped", "retry")
_RUN = "a run id, a unique prefix of one, a trace id, or 'last'"
_TIME = "30min, 2h, 7d, today, yesterday, or a date such as 2026-03-31 or 2026-03-31T14:00"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see --help)\n")


def moment(text: str) -> float:
    """Epoch seconds. A time with no zone is local."""
    word = text.strip().lower()
    if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|min|m|h|d|w)", text.strip()):
        return time.time() - float(ago[1]) * _SECONDS[ago[2][0]]
    if word in ("today", "yesterday"):
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
        return (midnight - timedelta(days=word == "yesterday")).timestamp()
    try:
        return datetime.fromisoformat(word.upper()).timestamp()
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time; use {_TIME}") from None


def _last_moment(text: str) -> float:
    """A whole day counts up to its end."""
    if re.fullmatch(r"today|yesterday|\d{4}-?\d\d-?\d\d", text.strip().lower()):
        return (datetime.fromtimestamp(moment(text)) + timedelta(days=1)).timestamp()
    return moment(text)


def _cutoff(text: str) -> float:
    if re.fullmatch(r"[\d.]+ ?m", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} could be minutes or months; use min or d")
    return moment(text)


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
    parser.add_argument("--since", type=moment, metavar="TIME", help=_TIME)
    parser.add_argument(
        "--until", type=_last_moment, metavar="TIME", help="the same forms; a day is included"
    )
