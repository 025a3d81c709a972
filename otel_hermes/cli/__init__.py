"""`otel-hermes COMMAND`, and `hermes otel COMMAND`. Each command is a module with a `run` function."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from otel_hermes.base import guard, requirements
from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.base.printable import one_line
from otel_hermes.cli import arguments
from otel_hermes.config import home


def main(argv: Sequence[str] | None = None) -> int:
    parser = arguments.Parser(prog="otel-hermes", description="See what a Hermes Agent did with its tools.")
    arguments.add_commands(parser)
    options = parser.parse_args(argv)
    home.enter_active_profile()
    return run(options)


def run(options: argparse.Namespace) -> int:
    warnings = logging.StreamHandler(sys.stderr)
    guard.logger.addHandler(warnings)
    guard.logger.propagate = False
    try:
        module = "importing" if options.otel_command == "import" else options.otel_command  # a keyword
        status: int = importlib.import_module(f"otel_hermes.cli.{module}").run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 0 if options.otel_command == "tail" else 130
    except UsageError as error:
        return _fail(2, str(error))
    except FileNotFoundError as error:
        return _fail(2, f"{error.filename} does not exist")
    except (Failure, OSError) as error:
        return _fail(1, str(error))
    except ImportError as error:
        return _fail(1, requirements.problem(*requirements.FOR_COMMANDS) or str(error))
    except Exception as error:
        return _fail(1, f"{options.otel_command} failed with {guard.describe(error)}")
    finally:
        guard.logger.removeHandler(warnings)
        guard.logger.propagate = True


def _fail(status: int, message: str) -> int:
    print(f"otel-hermes: {one_line(message)}", file=sys.stderr)
    return status
