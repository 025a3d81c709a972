"""Which runs and calls a question is about."""

from __future__ import annotations

import fnmatch
import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from otel_hermes.log import layout
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of


@dataclass(frozen=True)
class Scope:
    #: Any of a session's ids, or a unique prefix of one.
    session: str | None = None
    #: Epoch seconds. The period includes `since`, and not `until`.
    since: float | None = None
    until: float | None = None
    #: All the ids of `session`, once `session_ids.resolved` has looked them up.
    session_ids: frozenset[str] = field(default=frozenset(), kw_only=True)

    def in_period(self, when: float) -> bool:
        return (self.since is None or when >= self.since) and (self.until is None or when < self.until)

    def days(self, source: Source) -> list[DayFiles]:
        """Those that may hold something from the period, the oldest first."""
        return list(filter(self._may_hold, source.days))

    def _may_hold(self, files: DayFiles) -> bool:
        if files.day is None:
            return True
        end = layout.end_of(files.day)
        if self.until is not None and self.until < end - 86400 < math.inf:
            return False
        if self.since is None or end > self.since - 86400:
            return True
        # A long run goes on writing to the files of the day when it began.
        return any(path.stat().st_mtime >= self.since for path in files.paths)


@dataclass(frozen=True)
class RunFilter(Scope):
    #: The run itself, whatever became of its calls.
    failed: bool = False
    #: In the prompt or the answer, in any case.
    text: str = ""
    platform: str | None = None
    #: An id, or a name in any case.
    user: str | None = None
    job: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    #: A name, which may hold `*` and `?`, of a model that was asked for the answer.
    model: str | None = None
    #: Names, which may hold `*` and `?`. The run called one of them.
    tools: Sequence[str] = ()


@dataclass(frozen=True)
class CallFilter(Scope):
    #: Names, which may hold `*` and `?`.
    tools: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    #: In the arguments, the result or the error, in any case.
    text: str = ""

    def predicate(self) -> Callable[[LoggedCall], bool]:
        tools, outcomes, wanted = self.tools, self.outcomes, self.text.casefold()
        sessions = self.session and {self.session, *self.session_ids}
        timed = self.since is not None or self.until is not None

        @functools.lru_cache(maxsize=1024)
        def is_tool(name: str) -> bool:
            return any(fnmatch.fnmatchcase(name, pattern) for pattern in tools)

        def keeps(call: LoggedCall) -> bool:
            return not (
                (outcomes and outcome_of(call) not in outcomes)
                or (tools and not is_tool(call.name))
                or (sessions and str(call.meta.get("session_id")) not in sessions)
                or (timed and not self.in_period(time_of(call)))
                or (wanted and not mentions([call.args, call.result, call.error, call.raw_arguments], wanted))
            )

        return keeps


def mentions(value: Any, wanted: str) -> bool:
    """Looks at text as a person would see it, whatever JSON escaped in it."""
    if isinstance(value, dict):
        return any(wanted in key.casefold() or mentions(item, wanted) for key, item in value.items())
    if isinstance(value, list):
        return any(mentions(item, wanted) for item in value)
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
        return mentions(json.loads(value), wanted)
    except (ValueError, RecursionError):
        return False
