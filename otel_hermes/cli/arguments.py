"""The commands' arguments. Hermes builds these for its own help too, so no command is imported here."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from otel_hermes.base.printable import one_line
from otel_hermes.base.version import __version__
from otel_hermes.cli import option_types, question_options, transfer_options


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see --help)\n")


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
            sub.add_argument("--log", metavar="PATH", type=option_types.word, help=log)
        sub.add_argument("--json", action="store_true", help="print JSON; a list is one object a line")
        return sub

    command(
        "demo",
        "run real Hermes with a scripted model: no key, network or server",
        "keep the demo's log in this folder",
    )
    command("doctor", "say why nothing is being recorded, and how to fix it", "")

    question_options.add(command)

    show = command("show", "draw a run as a timeline, or print one of its calls whole")
    show.add_argument("run", metavar="RUN", help=option_types.RUN)
    show.add_argument(
        "seq", metavar="SEQ", type=option_types.count, nargs="?", help="the call's number in the run"
    )

    context = command("context", "show what a request to the model held, and what changed in it")
    context.add_argument("run", metavar="RUN", help=option_types.RUN)
    context.add_argument(
        "turn", metavar="TURN", type=option_types.count, nargs="?", help="from 1 (default: the last)"
    )
    context.add_argument("--full", action="store_true", help="print the whole request")

    diff = command("diff", "show where two runs part")
    diff.add_argument("runs", metavar="RUN", nargs=2, help=option_types.RUN)
    diff.add_argument("--all", action="store_true", help="fold nothing, however long the report")

    transfer_options.add(command)

    command("export", "send a logged run to the OTLP endpoint").add_argument(
        "run", metavar="RUN", help=option_types.RUN
    )

    replay = command("replay", "run Hermes again with tool calls answered from the log; no real tool runs")
    replay.add_argument("run", metavar="RUN", help=option_types.RUN)
    replay.add_argument("--live", action="store_true", help="ask the configured model, and not the log")
    replay.add_argument(
        "--model",
        type=option_types.word,
        dest="live_model",
        metavar="NAME",
        help="ask this model; implies --live",
    )
    replay.add_argument(
        "--result",
        type=option_types.swap,
        action="append",
        default=[],
        metavar="SEQ=FILE",
        help="answer that call with the file's text",
    )

    prune = command("prune", "delete runs from the log")
    prune.add_argument(
        "--session", type=option_types.word, metavar="ID", help="this session's runs, by any whole id"
    )
    prune.add_argument(
        "--before",
        type=option_types.cutoff,
        metavar="TIME",
        help=f"runs that began before this: {option_types.TIME}",
    )
    prune.add_argument("--dry-run", action="store_true", help="only say what would go")
