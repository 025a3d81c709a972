"""Opening the log, and the filters that the reading commands share."""

from __future__ import annotations

import argparse
import contextlib
import fnmatch
import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from otel_hermes.base.errors import UsageError
from otel_hermes.cli import output
from otel_hermes.config import home
from otel_hermes.log import layout
from otel_hermes.log.schema import LoggedCall, outcome_of, time_of
from otel_hermes.log.source import DayFiles, Source

_PROGRESS_AFTER_S = 0.5


def log_path(options: argparse.Namespace) -> Path:
    return Path(options.log).expanduser() if options.log else home.log_folder()


def nothing_logged(path: Path) -> str:
    return (
        f"Nothing is logged in {path} yet. Run `hermes plugins enable otel-hermes` and then Hermes; "
        "if it stays empty, `otel-hermes doctor` says why."
    )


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
    return Source(log_path(options))


def say_none_found(source: Source, what: str) -> None:
    files = [path for files in source.days for path in (*files.tools, *files.runs)]
    output.say(
        f"No {what} match." if any(path.stat().st_size for path in files) else nothing_logged(source.path)
    )


@contextlib.contextmanager
def progress(source: Source, shown: bool = True) -> Iterator[None]:
    """A bar on the terminal, once a scan has taken a while."""
    if not shown or not sys.stderr.isatty():
        yield
        return
    from rich.progress import Progress

    bar = Progress(console=output.console(stderr=True), transient=True, redirect_stdout=False)
    sizes = {path: path.stat().st_size for files in source.days for path in (*files.tools, *files.runs)}
    task, began = bar.add_task("Reading the log", total=sum(sizes.values())), time.monotonic()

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


def in_period(options: argparse.Namespace, when: float) -> bool:
    return (options.since is None or when >= options.since) and (
        options.until is None or when < options.until
    )


def days_in_period(source: Source, options: argparse.Namespace) -> list[DayFiles]:
    def may_hold(files: DayFiles) -> bool:
        if files.day is None:
            return True
        if options.until is not None and files.day > layout.day_of(max(0, options.until)):
            return False
        if options.since is None or files.day >= layout.day_of(max(0, options.since - 86400)):
            return True
        # A long run goes on writing to the files of the day when it began.
        return any(path.stat().st_mtime >= options.since for path in (*files.tools, *files.runs))

    return list(filter(may_hold, source.days))


def call_filter(options: argparse.Namespace) -> Callable[[LoggedCall], bool]:
    tools, outcomes, grep = (getattr(options, name, None) for name in ("tool", "outcome", "grep"))
    timed = getattr(options, "since", None) is not None or getattr(options, "until", None) is not None
    session, wanted = options.session, (grep or "").casefold()

    @functools.lru_cache(maxsize=1024)
    def is_tool(name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in tools or ())

    def keeps(call: LoggedCall) -> bool:
        return not (
            (outcomes and outcome_of(call) not in outcomes)
            or (tools and not is_tool(call.name))
            or (session and str(call.meta.get("session_id")) != session)
            or (timed and not in_period(options, time_of(call)))
            or (wanted and not _mentions([call.args, call.result, call.error, call.raw_arguments], wanted))
        )

    return keeps


def _mentions(value: Any, wanted: str) -> bool:
    """Looks at text as a person would see it, whatever JSON escaped in it."""
    if isinstance(value, dict):
        return any(wanted in key.casefold() or _mentions(item, wanted) for key, item in value.items())
    if isinstance(value, list):
        return any(_mentions(item, wanted) for item in value)
    if not isinstance(value, str):
        return value is not None and wanted in json.dumps(value)
    if wanted in value.casefold():
        return True
    if (
        "\\" not in value
        or not value.startswith(("{", "["))
        or json.dumps(wanted)[1:-1] == wanted.replace("/", "")
    ):
        return False
    try:
        return _mentions(json.loads(value), wanted)
    except (ValueError, RecursionError):
        return False
