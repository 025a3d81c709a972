"""`prune`: delete runs from the log."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.cli import output, selecting
from otel_hermes.log import append, locks
from otel_hermes.log.pruning import Pruning
from otel_hermes.log.source import Source
from otel_hermes.query import index


def run(options: argparse.Namespace) -> int:
    if options.session is None and options.before is None:
        raise UsageError("say what to delete, with --session or --before")
    if (source := selecting.open_log(options)) is None:
        return 0
    pruning = Pruning(options.session, options.before, options.dry_run)
    with contextlib.nullcontext() if options.dry_run else _alone_in(source.folder):
        source = Source(source.path)  # as another prune may have left it
        try:
            with selecting.progress(source):
                pruning.carry_out(source)
        finally:
            if not options.dry_run:
                index.discard_outdated(source.folder)
    for path in sorted(pruning.in_doubt):
        output.say(f"{path} keeps one or more unreadable lines, since there is no telling whose they are.")
    if pruning.longer_ids and not pruning.runs and not pruning.calls:
        output.say(f"To delete a session, give its whole id, such as {min(pruning.longer_ids)}.")
    if options.json:
        output.print_json({"runs": len(pruning.runs), "calls": pruning.calls, "dry_run": options.dry_run})
    else:
        verb = "Would delete" if options.dry_run else "Deleted"
        cutoff = f" from before {output.clock(options.before)}" if options.before else ""
        print(f"{verb} {len(pruning.runs)} runs and {pruning.calls} calls{cutoff}.")
    return 0


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(
                locks.only_prune(folder, lambda: output.say("Waiting for another prune to end."))
            )
        except OSError as error:
            advice = ". Delete an old day's files by hand first" if error.errno in append.NO_ROOM else ""
            raise Failure(
                f"cannot lock {error.filename or folder}: {error.strerror or error}{advice}"
            ) from None
        yield
