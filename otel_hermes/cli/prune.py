"""`prune`: delete runs from the log."""

from __future__ import annotations

import argparse

from otel_hermes.base.errors import UsageError
from otel_hermes.cli import output, selecting
from otel_hermes.log.pruning import Pruning


def run(options: argparse.Namespace) -> int:
    if options.session is None and options.before is None:
        raise UsageError("say what to delete, with --session or --before")
    if (source := selecting.open_log(options)) is None:
        return 0
    pruning = Pruning(options.session, options.before, options.dry_run)
    with selecting.progress(source):
        pruning.carry_out(source)
    if options.json:
        output.print_json({"runs": len(pruning.runs), "calls": pruning.calls, "dry_run": options.dry_run})
    else:
        verb = "Would delete" if options.dry_run else "Deleted"
        cutoff = f" from before {output.clock(options.before)}" if options.before else ""
        print(f"{verb} {len(pruning.runs)} runs and {pruning.calls} calls{cutoff}.")
    return 0
