"""Turns the reading commands' options into an open log and a filter."""

from __future__ import annotations

import argparse
import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from otel_hermes.base.errors import UsageError
from otel_hermes.cli import output
from otel_hermes.cli.empty_log import nothing_logged
from otel_hermes.config import home
from otel_hermes.log.source import Source
from otel_hermes.query.filters import CallFilter, RunFilter

_PROGRESS_AFTER_S = 0.5
_ROWS_ON_A_TERMINAL = 20


def log_path(options: argparse.Namespace) -> Path:
    return Path(options.log).expanduser() if options.log else home.log_folder()


def open_log(options: argparse.Namespace) -> Source | None:
    """None, after saying what to do, if the default folder does not exist yet."""
    path = log_path(options)
    if options.log or path.exists():
        return Source(path)
    output.say(nothing_logged(path))
    return None


def require_log(options: argparse.Namespace) -> Source:
    if not options.log and not log_path(options).exists():
        raise UsageError(nothing_logged(log_path(options)))
    source = Source(log_path(options))
    if source.path.is_dir() and not source.size():
        raise UsageError(nothing_logged(source.path))
    return source


def say_none_found(source: Source, what: str) -> None:
    output.say(f"No {what} match." if source.size() else nothing_logged(source.path))


@contextlib.contextmanager
def progress(source: Source, shown: bool = True) -> Iterator[None]:
    """A bar on the terminal, once a scan has taken a while."""
    if not shown or not sys.stderr.isatty():
        yield
        return
    from rich.progress import Progress

    bar = Progress(console=output.console(stderr=True), transient=True, redirect_stdout=False)
    task, began = bar.add_task("Reading the log", total=source.size()), time.monotonic()

    def advance(count: int) -> None:
        bar.advance(task, count)
        if time.monotonic() - began > _PROGRESS_AFTER_S:
            bar.start()

    source.progress = advance
    try:
        yield
    finally:
        source.progress = None
        if bar.live.is_started:
            bar.stop()


def run_filter(options: argparse.Namespace) -> RunFilter:
    tags = dict(options.tag or ())
    if len(tags) < len(set(options.tag or ())):
        raise UsageError("--tag gives one name two values, and no run has both")
    return RunFilter(
        session=options.session,
        since=options.since,
        until=options.until,
        failed=options.failed,
        text=options.grep or "",
        platform=options.platform,
        user=options.user,
        job=options.job,
        tags=tags,
        model=options.model,
        tools=options.tool or (),
    )


def row_limit(options: argparse.Namespace) -> int | None:
    """None for all."""
    if options.limit is None and sys.stdout.isatty() and not options.json:
        return _ROWS_ON_A_TERMINAL
    return options.limit or None


def call_filter(options: argparse.Namespace) -> CallFilter:
    return CallFilter(
        session=options.session,
        since=getattr(options, "since", None),  # `tail` has no period
        until=getattr(options, "until", None),
        tools=options.tool or (),
        outcomes=options.outcome or (),
        text=options.grep or "",
    )
