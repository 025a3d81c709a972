"""`calls`: find tool calls."""

from __future__ import annotations

import argparse
import sys

from otel_hermes.cli import output, selecting
from otel_hermes.query import calls

_DEFAULT_LIMIT = 50


def run(options: argparse.Namespace) -> int:
    if (source := selecting.open_log(options)) is None:
        return 0
    printer, by_duration, limit = output.CallPrinter(options.json), options.sort == "duration", options.limit
    if limit is None and (by_duration or (sys.stdout.isatty() and not options.json)):
        limit = _DEFAULT_LIMIT
    streaming = not limit and not by_duration
    with selecting.progress(source, shown=not (streaming and sys.stdout.isatty())):
        search = calls.Search(source, selecting.call_filter(options), options.run)
        found = []  # one more than the limit, to know whether there are more
        if by_duration:
            found = search.slowest(limit and limit + 1)
        elif limit:
            found = search.latest(limit + 1)
        else:
            for call in search.all():
                printer.print(call)
    for call in found if not limit else found[:limit] if by_duration else found[-limit:]:
        printer.print(call)
    if not printer.count:
        selecting.say_none_found(source, "calls")
    elif len(found) > printer.count and options.limit is None:
        output.say(f"These are the {'slowest' if by_duration else 'latest'} {limit}; --limit 0 prints all.")
    return 0
