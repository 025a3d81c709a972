"""`diff`: where two runs part."""

from __future__ import annotations

import argparse
from collections.abc import Iterable

from otel_hermes.base.printable import one_line
from otel_hermes.cli import output, selecting
from otel_hermes.query import runs
from otel_hermes.query.context import Contexts
from otel_hermes.query.diff import compare

_STYLES = {"    -": "red", "    +": "green", "    @": "dim"}


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    with selecting.progress(source):
        a, b = (runs.load(source, reference) for reference in options.runs)
        comparison = compare(a, b, Contexts(source))
    if options.json:
        output.print_json({"same": not comparison.differences, **vars(comparison)})
    else:
        print_report(comparison.report(whole=options.all))
    return int(bool(comparison.differences))


def print_report(lines: Iterable[str]) -> None:
    console = output.console()
    if not console.color_system:  # `rich` would take seconds over a long report
        console.file.write("".join(f"{one_line(line)}\n" for line in lines))
        return
    for line in lines:
        style = _STYLES.get(line[:5], "") if line.startswith(" ") else "bold"
        console.print(output.text(line, style), soft_wrap=True)
