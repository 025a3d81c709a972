"""The Hermes plugin. It loads for every Hermes command, so it imports next to nothing."""

from __future__ import annotations

from typing import Any

from otel_hermes.base import guard, requirements
from otel_hermes.hermes import activation, reporting


def register(ctx: Any) -> None:
    if problem := requirements.problem():
        guard.warn_once("requirements", f"nothing is recorded: {problem}")
    else:
        with guard.Guard("switching on"):
            activation.activate()
            ctx.register_hook("on_session_start", activation.catch_up)
            reporting.note_profile()
    with guard.Guard("adding `hermes otel`"):
        ctx.register_cli_command("otel", "See what the agent did with its tools", _add_commands, _run_command)


def _add_commands(parser: Any) -> None:
    from otel_hermes.cli import arguments

    arguments.add_commands(parser)


def _run_command(options: Any) -> None:
    from otel_hermes import cli

    raise SystemExit(cli.run(options))  # before 0.20, Hermes ignores what a handler returns
