"""The public way to list runs."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import get_args

from otel_hermes.base import typed_times
from otel_hermes.base.errors import UsageError
from otel_hermes.config import home
from otel_hermes.log.source import Source
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.summaries import Order, RunSummary, summarize_runs


def load_runs(
    path: str | os.PathLike[str] | None = None,
    *,
    session: str | None = None,
    since: float | date | timedelta | str | None = None,
    until: float | date | timedelta | str | None = None,
    failed: bool = False,
    grep: str | None = None,
    platform: str | None = None,
    user: str | int | None = None,
    job: str | int | None = None,
    tags: Mapping[str, object] | None = None,
    model: str | None = None,
    tools: str | Sequence[str] = (),
    sort: Order = "time",
    limit: int | None = None,
) -> list[RunSummary]:
    """The rows of `otel-hermes runs`, the newest first, from a log folder or file.

    The filters are that command's. A time is epoch seconds, a `datetime`, a `date`, a `timedelta`
    before now, or text such as "2h".
    Raises `ValueError` for a wrong value, a prefix of several sessions, or a file that is no log.
    """
    if sort not in get_args(Order):
        raise UsageError(f"sort must be one of {', '.join(get_args(Order))}, not {sort!r}")
    if limit is not None and limit < 0:
        raise UsageError(f"limit must not be negative, and is {limit}")
    wanted = RunFilter(
        session=session,
        since=None if since is None else _period(since)[0],
        until=None if until is None else _period(until)[1],
        failed=failed,
        text=grep or "",
        platform=platform,
        user=None if user is None else str(user),
        job=None if job is None else str(job),
        tags={name: str(value) for name, value in (tags or {}).items()},
        model=model,
        tools=[tools] if isinstance(tools, str) else tools,
    )
    location = home.log_folder() if path is None else Path(path).expanduser()
    if path is None and not location.exists():
        return []
    return list(summarize_runs(Source(location), wanted, sort, limit or None))


def _period(when: float | date | timedelta | str) -> tuple[float, float]:
    if isinstance(when, timedelta):
        when = time.time() - abs(when.total_seconds())
    elif isinstance(when, datetime):
        when = when.timestamp()
    if not isinstance(when, date | str):
        return when, when
    try:
        return typed_times.parse(str(when), time.time())
    except typed_times.NotATime as reason:
        raise UsageError(f"{str(when)[:60]!r} {reason}") from None
