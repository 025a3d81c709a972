"""`tail`: follow the log."""

from __future__ import annotations

import argparse
import sys
from itertools import chain

from otel_hermes.cli import calls, output, selecting
from otel_hermes.log.following import Follower


def run(options: argparse.Namespace) -> int:
    path = selecting.log_path(options)
    follower, keeps, printer = (
        Follower(path),
        selecting.call_filter(options),
        output.CallPrinter(options.json),
    )
    earlier = calls.latest((filter(keeps, group) for group in follower.earlier()), options.lines)
    if not earlier:
        output.say(f"Waiting for calls in {path}. If none come, `otel-hermes doctor` says why. Ctrl-C stops.")
    for call in chain(earlier, filter(keeps, follower.follow())):
        printer.print(call)
        sys.stdout.flush()
    return 0
