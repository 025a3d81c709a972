"""Puts a request back together as it was sent."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from otel_hermes.content import wire
from otel_hermes.log import layout
from otel_hermes.log.context_reading import StoredContext
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.context import SentContext
from otel_hermes.model.kinds import ContextLine
from otel_hermes.query.runs import LoggedRun

#: Stands in a system prompt for a part that is lost.
LOST_PART = "[this part is not in the log]\n\n"
#: Each day that is kept at hand holds files open.
_DAYS_AT_HAND = 8
#: An edited line cannot claim more lost messages than this.
_MOST_LOST = 100_000


class _Content(NamedTuple):
    system: str | None
    tools: list[Any]
    messages: list[Any]
    missing: list[str]
    redacted: list[str]
    truncated: list[str]


class Sent:
    """What one attempt gave the model, read when it is first asked for.

    A lost schema or message is None in its list. `missing`, `redacted` and `truncated` name pieces as
    `system`, `tools[3]` or `messages[7]`.
    """

    def __init__(self, line: SentContext, stored: StoredContext) -> None:
        self.line, self.stored = line, stored
        self.turn, self.api_mode = line.turn, line.api_mode

    @property
    def system(self) -> str | None:
        return self.content.system

    @property
    def tools(self) -> list[Any]:
        return self.content.tools

    @property
    def messages(self) -> list[Any]:
        return self.content.messages

    @property
    def missing(self) -> list[str]:
        return self.content.missing

    @functools.cached_property
    def content(self) -> _Content:
        line, missing = self.stored.standing_alone(self.line), list[str]()
        redacted, truncated = list[str](), list[str]()

        def value_of(piece_id: str | None, name: str) -> Any:
            piece = self.stored.piece(piece_id) if piece_id else None
            if piece is None or piece.results:
                missing.append(name)
            if piece is None:
                return None
            redacted.extend([name] * bool(piece.redacted))
            truncated.extend([name] * bool(piece.truncated))
            return piece.value

        system = None
        if line.system:
            parts = [value_of(each, "system") for each in _ids(value_of(line.system, "system"))] or [None]
            system = "".join(part if isinstance(part, str) else LOST_PART for part in parts)
        schema_ids = _ids(value_of(line.tools, "tools")) if line.tools else []
        tools = [value_of(each, f"tools[{number}]") for number, each in enumerate(schema_ids)]
        message_ids: list[str | None] = [*[None] * min(line.start, _MOST_LOST), *line.messages]
        messages = [value_of(each, f"messages[{number}]") for number, each in enumerate(message_ids)]
        for number in line.boxed:
            if 0 <= number < len(messages) and isinstance(messages[number], dict):
                messages[number] = wire.boxed(messages[number])
        return _Content(system, tools, messages, list(dict.fromkeys(missing)), redacted, truncated)


def _ids(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []


class Contexts:
    def __init__(self, source: Source) -> None:
        self._days = days = [files for files in source.days if files.context]
        self._stored = functools.lru_cache(_DAYS_AT_HAND)(lambda index: StoredContext(days[index]))

    def of(self, run: LoggedRun) -> list[Sent]:
        """Each of its attempts that is on record, in the order sent."""
        stored = self.holding(run.run_id, run.start.started_at)
        return [Sent(line, stored) for line in stored.of_run(run.run_id)] if stored else []

    def holding(self, run_id: str, when: float) -> StoredContext | None:
        """The day of the run, which was going on at that time."""
        for index, files in reversed(list(enumerate(self._days))):
            if _may_hold(files, when) and run_id in (stored := self._stored(index)).by_run:
                return stored
        return None


def _may_hold(files: DayFiles, when: float) -> bool:
    """A long run goes on writing to the files of the day when it began."""
    if files.day is None or abs(when - layout.end_of(files.day)) <= 86400:
        return True
    return layout.end_of(files.day) < when <= max(map(os.path.getmtime, files.paths), default=0)


def lines_to_save(source: Source, runs: Iterable[LoggedRun]) -> Iterator[ContextLine]:
    """The context of exactly these runs, for a file that also holds their calls."""
    contexts, saved = Contexts(source), {run.run_id: run for run in runs}
    written_lines, written_pieces = set[str](), set[str]()
    for run in sorted(saved.values(), key=lambda run: run.start.started_at):
        for sent in contexts.of(run):
            line = sent.stored.standing_alone(sent.line, written_lines)
            for piece_id in sent.stored.piece_ids(line):
                if piece_id not in written_pieces and (
                    piece := sent.stored.piece(piece_id, saved.__contains__)
                ):
                    written_pieces.add(piece_id)
                    yield piece
            written_lines.add(line.id)
            yield line
