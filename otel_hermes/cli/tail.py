"""`tail`: follow the log."""

from __future__ import annotations

import argparse
import sys
from itertools import chain

from otel_hermes.cli import output, selecting
from otel_hermes.cli.call_rows import CallPrinter
from otel_hermes.query import calls


def run(options: argparse.Namespace) -> int:
    path = selecting.log_path(options)
    earlier, news = calls.follow(path, selecting.call_filter(options), options.lines)
    printer = CallPrinter(options.json)
    if not earlier:
        output.say(f"Waiting for calls in {path}. If none come, `otel-hermes doctor` says why. Ctrl-C stops.")
    for call in chain(earlier, news):
        printer.print(call)
        sys.stdout.flush()
    return 0
