"""Writes what each request held to the day's context file, at the cost of what is new in it.

Hermes builds its messages anew for each request, so they are compared with copies of the last ones.
Only those that differ are redacted and digested.
"""

from __future__ import annotations

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from itertools import compress, count
from pathlib import Path
from typing import Any, NamedTuple

from otel_hermes.content import wire
from otel_hermes.content.redaction import Redactor
from otel_hermes.log import layout, pieces
from otel_hermes.log.append import LineFile
from otel_hermes.log.pieces import NewPieces
from otel_hermes.log.stored_ids import StoredIds
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.context import SentContext


class History(NamedTuple):
    """The messages of a conversation's latest request."""

    redactor: Redactor | None
    messages: list[Any]
    ids: list[str]
    #: For each message, a digest of the ids up to it.
    heads: list[str]
    boxed: list[int]


NO_HISTORY = History(None, [], [], [], [])
#: Often no earlier request is a whole beginning of this one: Hermes takes thinking and injected text out of
#: the messages that it sent last time. So a line can also be found by every so many of its messages.
_STEM_EVERY = 4


class _Recent(NamedTuple):
    """A system prompt or a list of schemas. Agents mostly share these."""

    redactor: Redactor
    value: Any
    ids: list[str]


class ContextFile:
    def __init__(self, folder: Path, day: str) -> None:
        self.day = day
        path = str(folder / layout.file_name("context", day))
        self._file, self._stored = LineFile(path), StoredIds(path)
        self._recent: deque[_Recent] = deque(maxlen=16)
        self._lock = threading.Lock()

    def write(
        self,
        line: SentContext,
        sent: wire.Input,
        history: History,
        calls: Mapping[str, LoggedCall],
        redactor: Redactor,
    ) -> tuple[History, int]:
        """Completes the line, and writes it after its new pieces. Also returns how many bytes that took."""
        with self._lock:
            self._stored.catch_up()
            for _ in range(2):  # once more if `prune` took stored pieces away meanwhile
                new = NewPieces(self._stored.ids, redactor, calls)
                line.system = self._id_of(sent.system, new, new.add_system)
                line.tools = self._id_of(sent.tools, new, new.add_tools)
                history = _continued(history, sent.messages, line.api_mode, new)
                _name_messages(line, history, self._stored)
                data = b"".join((*new.lines.values(), pieces.encode(line)))
                if not (end := self._file.append(data)):
                    break
                self._stored.note_appended(data, new.lines, line, end)
                if self._stored.ids is new.stored:
                    break
        return history, len(data)

    def _id_of(self, value: Any, new: NewPieces, add: Callable[[Any], list[str]]) -> str | None:
        if not value:
            return None
        for recent in self._recent:
            if (
                recent.value == value
                and recent.redactor is new.redactor
                and new.stored.issuperset(recent.ids)
            ):
                return recent.ids[0]
        self._recent.appendleft(recent := _Recent(new.redactor, _copy(value), add(value)))
        return recent.ids[0]


def _continued(old: History, messages: list[Any], api_mode: str | None, new: NewPieces) -> History:
    if old.redactor is not new.redactor or not new.stored.issuperset(old.ids):
        old = NO_HISTORY
    shared = min(len(old.messages), len(messages))
    same = next(compress(count(), map(operator.ne, old.messages, messages)), shared)
    boxed = [number for number in old.boxed if number < same]
    history = History(new.redactor, old.messages[:same], old.ids[:same], old.heads[:same], boxed)
    head = history.heads[-1] if same else ""
    for number, message in enumerate(messages[same:], same):
        if is_boxed := wire.is_boxed(message, api_mode):
            boxed.append(number)
        if number < shared and old.messages[number] == message:
            copy, piece_id = old.messages[number], old.ids[number]
        else:
            copy, piece_id = _copy(message), new.add_message(wire.unboxed(message) if is_boxed else message)
        history.messages.append(copy)
        history.ids.append(piece_id)
        history.heads.append(head := pieces.digest((head + piece_id).encode()))
    return history


def _name_messages(line: SentContext, history: History, stored: StoredIds) -> None:
    heads = history.heads
    #: How many messages each earlier line is known to share with this one, the most first.
    shared: dict[str, int] = {}
    for length in range(len(heads), 0, -1):
        if earlier := stored.line_with(heads[length - 1]):
            shared.setdefault(earlier, length)
            if len(shared) == 2:
                break
    line.after, line.start = (list(shared), min(shared.values())) if len(shared) == 2 else ([], 0)
    line.messages, line.boxed = history.ids[line.start :], history.boxed
    new_stems = range(max(shared.values(), default=0) + 1, len(heads))
    line.stems = [heads[length - 1] for length in new_stems if length % _STEM_EVERY == 0]
    line.id = heads[-1] if heads else ""
    if line.id in stored.ids:  # with one id for two lines, they could name each other in a circle
        line.id = pieces.digest(f"{line.id} {line.run_id} {line.started_at}".encode())


def _copy(value: Any) -> Any:
    """Hermes also changes messages and schemas in place. Strings are shared."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else _copy(item) for key, item in value.items()}
    return list(map(_copy, value)) if isinstance(value, list) else value


#: Only each folder's latest day is kept, since it holds all of that day's ids.
_latest: dict[Path, ContextFile] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_latest.clear)  # a lock may be held


def context_file(folder: Path, day: str) -> ContextFile:
    if (found := _latest.get(folder)) and found.day != day:
        _latest.pop(folder, None)
    return found if found and found.day == day else _latest.setdefault(folder, ContextFile(folder, day))
