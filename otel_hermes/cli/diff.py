"""`diff`: where two runs part."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterable

from otel_hermes.cli import output, selecting
from otel_hermes.query import runs
from otel_hermes.query.diff import compare

_MOST_LINES, _LONGEST_LINE = 400, 2000
_STYLES = {"-": "red", "+": "green", "@": "dim"}


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    with selecting.progress(source):
        comparison = compare(*(runs.load(source, reference) for reference in options.runs))
    if options.json:
        output.print_json({"same": not comparison.differences, **dataclasses.asdict(comparison)})
    else:
        print_report(comparison.report())
    return int(bool(comparison.differences))


def print_report(lines: Iterable[str]) -> None:
    console = output.console()
    for number, line in enumerate(lines):
        if number == _MOST_LINES:
            output.say(f"Only the first {_MOST_LINES} lines are shown; --json prints all.")
            return
        style = (
            _STYLES.get(line[4:5], "") if line.startswith("    ") else "" if line.startswith(" ") else "bold"
        )
        console.print(
            output.text(line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE), style), soft_wrap=True
        )
