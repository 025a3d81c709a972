"""`import`: bring the sessions in Hermes' database into the log."""

from __future__ import annotations

import argparse
import contextlib
import sys
from pathlib import Path

from msgspec.structs import asdict
from rich.progress import Progress

from otel_hermes import importing
from otel_hermes.base.errors import UsageError
from otel_hermes.base.printable import counted, one_line
from otel_hermes.cli import output, selecting
from otel_hermes.config import home
from otel_hermes.config.environment import Environment
from otel_hermes.hermes.stored import database
from otel_hermes.log import layout, locks


def run(options: argparse.Namespace) -> int:
    path, folder = Path(options.database or home.hermes_home()).expanduser(), selecting.log_path(options)
    if path.is_dir() or not options.database:
        path /= database.FILE_NAME
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, and runs are imported into a log folder")
    environment = Environment(home.hermes_home(), home.dotenv())
    job = importing.Import(folder, environment, options.dry_run)
    with database.reading(path) as stored, contextlib.ExitStack() as held:
        wanted = importing.choose(stored, options.session, options.since)
        if wanted and not options.dry_run:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(
                locks.only_prune(folder, lambda: output.say("Waiting for another import or prune to end."))
            )
        with Progress(
            console=output.console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as bar:
            task = bar.add_task("Importing", total=len(wanted))
            job.carry_out(stored, wanted, lambda count: bar.advance(task, count))
    for session, cause in job.report.unreadable.items():
        output.say(f"Session {session} was left out, since it is not as Hermes is known to write it: {cause}")
    if options.json:
        output.print_json({**asdict(job.report), "dry_run": options.dry_run})
    else:
        print(one_line(_summary(job.report, path, options.dry_run)))
    if job.report.runs and not options.dry_run and _size(folder) > environment.settings.log_max_bytes:
        output.say(
            "The log is now larger than OTEL_HERMES_LOG_MAX_MB, so the next run will delete its oldest days."
        )
    return int(bool(job.report.unreadable))


def _summary(report: importing.Report, path: Path, dry_run: bool) -> str:
    added = (
        f"{'Would import' if dry_run else 'Imported'} {counted(report.runs, 'run')} and "
        f"{counted(report.calls, 'call')} of {counted(report.sessions, 'session')} from {path}."
    )
    sentences = [added if report.runs else f"Nothing to import from {path}."]
    if report.already_logged:
        sentences.append(f"The log already had {counted(report.already_logged, 'run')}.")
    if report.unfinished:
        sentences.append(
            f"A later import can finish the {counted(report.unfinished, 'run')} with no end yet."
        )
    return " ".join(sentences)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.jsonl") if layout.DAY_FILE.fullmatch(path.name))
