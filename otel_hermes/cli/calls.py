"""`calls`: find tool calls."""

from __future__ import annotations

import argparse
import sys

from otel_hermes.cli import output, selecting
from otel_hermes.cli.call_rows import CallPrinter
from otel_hermes.model.calls import LoggedCall
from otel_hermes.query import calls, matches
from otel_hermes.query.seen import Seen

_DEFAULT_LIMIT = 50


def run(options: argparse.Namespace) -> int:
    if (source := selecting.open_log(options)) is None:
        return 0
    printer, by_duration, limit = CallPrinter(options.json), options.sort == "duration", options.limit
    seen = Seen(source)

    def print_call(call: LoggedCall) -> None:
        if options.grep and (match := matches.first_match(call, options.grep)):
            printer.print(call, match=match.excerpt(), seen_by_model=seen.saw(call, match))
        else:
            printer.print(call)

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
                print_call(call)
    for call in found if not limit else found[:limit] if by_duration else found[-limit:]:
        print_call(call)
    if not printer.count:
        selecting.say_none_found(source, "calls")
    elif len(found) > printer.count and options.limit is None:
        output.say(f"These are the {'slowest' if by_duration else 'latest'} {limit}; --limit 0 prints all.")
    return 0
