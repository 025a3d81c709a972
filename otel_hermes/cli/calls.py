"""`calls`: find tool calls."""

from __future__ import annotations

import argparse
import heapq
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from otel_hermes.cli import output, selecting
from otel_hermes.log.schema import LoggedCall, time_of
from otel_hermes.log.source import Source
from otel_hermes.query import runs

_DEFAULT_LIMIT = 50


def run(options: argparse.Namespace) -> int:
    if (source := selecting.open_log(options)) is None:
        return 0
    printer, by_duration, limit = output.CallPrinter(options.json), options.sort == "duration", options.limit
    if limit is None and (by_duration or (sys.stdout.isatty() and not options.json)):
        limit = _DEFAULT_LIMIT
    streaming = not limit and not by_duration
    with selecting.progress(source, shown=not (streaming and sys.stdout.isatty())):
        groups = _groups(source, options)
        found: Iterable[LoggedCall] = chain.from_iterable(groups)
        if by_duration:
            found = (
                heapq.nlargest(limit + 1, found, _took) if limit else sorted(found, key=_took, reverse=True)
            )
        elif limit:
            found = latest(reversed(groups), limit + 1)
        else:
            for call in found:
                printer.print(call)
            found = []
    calls = list(found)
    for call in calls if not limit else calls[:limit] if by_duration else calls[-limit:]:
        printer.print(call)
    if not printer.count:
        selecting.say_none_found(source, "calls")
    elif len(calls) > printer.count and options.limit is None:
        output.say(f"These are the {'slowest' if by_duration else 'latest'} {limit}; --limit 0 prints all.")
    return 0


def latest(newest_first: Iterable[Iterable[LoggedCall]], count: int) -> list[LoggedCall]:
    """Reads no further back than it must."""
    found: list[LoggedCall] = []
    for group in newest_first:
        if len(found) >= count:
            break
        found[:0] = deque(group, maxlen=count - len(found))
    return found


def _took(call: LoggedCall) -> float:
    return -1.0 if call.duration_ms is None else call.duration_ms


def _groups(source: Source, options: argparse.Namespace) -> list[Iterator[LoggedCall]]:
    keeps = selecting.call_filter(options)
    if options.run is None:
        return [filter(keeps, source.calls(files)) for files in selecting.days_in_period(source, options)]
    family = runs.load(source, options.run).with_subagents()
    return [filter(keeps, sorted((call for each in family for call in each.calls), key=time_of))]
