"""A session's messages, each once.

Compression stores what it keeps a second time, around its summary, in the same session or in a new one.
A branch begins with a copy of its parent. Before 0.22 nothing marks such a copy: it can have altered text,
and has a new time unless its original was read back from the database.
But copies are written in one go, and end as the history before them ends.
"""

from __future__ import annotations

import bisect
import json
import math
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import msgspec

from otel_hermes.hermes import text
from otel_hermes.hermes.stored import wording
from otel_hermes.hermes.stored.database import OddRow, Row, Session
from otel_hermes.hermes.turn import id_key

_JSON_MARK = "\0json:"
#: The longest pause between two copies: in one transaction, and where each may have its own.
_IN_BULK_S, _ONE_BY_ONE_S = 0.001, 1.0
#: So many equal messages settle where the copies end.
_MOST_COMPARED = 50


@dataclass(slots=True)
class Call:
    id: str
    name: str
    arguments: str
    result: str | None = None
    answered_at: float | None = None


@dataclass(slots=True)
class Message:
    """The user's, or the assistant's with the results of its calls."""

    session: Session
    row: Row
    text: str
    calls: list[Call]
    #: Rows, its results included.
    size: int = 1
    history_length: int = 0
    #: What a copy has in common with it.
    gist: Hashable = field(init=False)

    def __post_init__(self) -> None:
        self.gist = self.row.role, tuple((call.id, call.name) for call in self.calls) or self.text

    @property
    def time(self) -> float:
        return self.row.timestamp

    @property
    def marks(self) -> list[Hashable]:
        """Whatever has one of these too is surely its copy."""
        return [(self.gist, self.time), *filter(None, [self.row.message_uid])]

    def may_copy(self, other: Message) -> bool:
        """A copy can have a summary, a note or a neighbour joined to it."""
        if self.calls or other.calls:
            return self.gist == other.gist
        return self.row.role == other.row.role and other.text in self.text


def originals(session: Session, rows: Sequence[Row], before: Sequence[Message]) -> list[Message]:
    """`before` is the history that the session was made from, if any."""
    messages, history = _messages(session, rows), list(before)
    marks = {mark for each in history for mark in each.marks}
    gists = {each.gist for each in history}
    newest = list(accumulate((each.time for each in messages), max, initial=session.started_at))
    # A summary that is joined to a copy can bear that message's old time.
    summary_times = [
        each.time
        for index, each in enumerate(messages)
        if wording.is_summary(each.text) and each.time >= newest[index]
    ]
    copies_end = active_rows = rows_since_copying = 0
    was_copy = False
    for index, message in enumerate(messages):
        is_copy = not marks.isdisjoint(message.marks) or wording.is_from_compression(message.text)
        if index == 0 and (is_copy or message.gist in gists):  # of a branch or a new session
            together = _written_together(messages, 0, newest[0], _ONE_BY_ONE_S, gists)
            copies_end = _count_copies(together, history, gists)
        elif not was_copy and (is_copy or _is_near(message.time, summary_times)):
            together = _written_together(messages, index, newest[index], _IN_BULK_S, gists)
            if any(wording.is_summary(each.text) for each in together):
                copies_end = index + _count_copies(together, history, gists)
        is_copy = is_copy or index < copies_end
        if is_copy and not was_copy:
            rows_since_copying = 0
        if not is_copy:
            message.history_length = rows_since_copying if message.row.active == 0 else active_rows
            history.append(message)
            marks.update(message.marks)
            gists.add(message.gist)
        rows_since_copying += message.size
        active_rows += message.size * (message.row.active != 0)
        was_copy = is_copy
    return history[len(before) :]


def _is_near(time: float, times: list[float]) -> bool:
    return bisect.bisect(times, time - _IN_BULK_S) < bisect.bisect(times, time + _IN_BULK_S)


def _written_together(
    messages: list[Message], start: int, since: float, pause_s: float, gists: set[Hashable]
) -> list[Message]:
    """From `start` to the first pause, or to the first response that is new.

    A time up to `since` is an original's, and says nothing of when its copy was written.
    """
    latest = math.inf
    for end in range(start, len(messages)):
        each = messages[end]
        is_new = each.row.role == "assistant" and each.gist not in gists and not wording.is_summary(each.text)
        if is_new or each.time > latest + pause_s:
            return messages[start:end]
        if each.time > since:
            latest = max([each.time, *(call.answered_at or 0.0 for call in each.calls)])
    return messages[start:]


def _count_copies(together: list[Message], history: list[Message], gists: set[Hashable]) -> int:
    """They end where most of them agree with the history's end, since new messages can repeat old ones."""

    def agreement(count: int) -> int:
        most = min(count, len(history), _MOST_COMPARED)
        return next((n for n in range(most) if not together[count - 1 - n].may_copy(history[-1 - n])), most)

    summaries = [count for count, each in enumerate(together, 1) if wording.is_summary(each.text)]
    best = max(range(max(summaries, default=0), len(together) + 1), key=agreement)
    if agreement(best):
        return best
    # The history's end was undone, or the branch left it out.
    answers = (n for n, each in enumerate(together, 1) if each.row.role == "assistant" and each.gist in gists)
    return max(answers, default=0)


def _messages(session: Session, rows: Sequence[Row]) -> list[Message]:
    messages: list[Message] = []
    waiting: defaultdict[str, deque[Call]] = defaultdict(deque)  # ids can repeat
    for row in rows:
        if row.role == "tool" and (calls := waiting[id_key(row.tool_call_id)]):
            call = calls.popleft()
            call.result, call.answered_at = _text(row.content), row.timestamp
            messages[-1].size += 1
        elif row.role in ("user", "assistant") and not row.observed:
            messages.append(Message(session, row, _text(row.content), _calls(row)))
            if row.role == "assistant":
                waiting.clear()
            for call in messages[-1].calls:
                waiting[id_key(call.id)].append(call)
    return messages


def _text(content: Any) -> str:
    if isinstance(content, bytes):
        return content.decode("utf-8", "replace")
    if isinstance(content, str) and content.startswith(_JSON_MARK):
        try:
            return text.of_content(json.loads(content.removeprefix(_JSON_MARK)))
        except (ValueError, RecursionError):
            pass
    return text.of_content(content)


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _StoredCall(_Function):
    """Some of Hermes' writers leave out `function`, and put its keys here."""

    id: str | int | None = None
    function: _Function | None = None


def _calls(row: Row) -> list[Call]:
    try:
        stored = msgspec.convert(json.loads(row.tool_calls or "[]") or [], list[_StoredCall])
    except (ValueError, RecursionError) as error:
        raise OddRow(f"message {row.id}: column `tool_calls` is no list of calls ({error})") from None
    return [
        Call(str(each.id or ""), function.name or "", text.of_arguments(function.arguments))
        for each in stored
        for function in [each.function or each]
    ]
