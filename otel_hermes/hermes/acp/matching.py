"""Finds the stored timing of each call in a history.

Session and call id are no key: providers reuse ids, and compression and undo remove calls. So calls
are matched by digests, from the most specific key to the least, and paired in order only where both
sides have equally many. Anything else is ambiguous, and gets no timing.
"""

from __future__ import annotations

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes import text

#: Compression cuts the strings in old arguments to this length.
_KEPT_CHARACTERS = 200
_SUMMARY_MARKS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY")
_UNIQUE_ID_LENGTH = 16


@dataclass(slots=True, eq=False)
class Timed:
    """A row of the store. A call that never ran has no times, but still holds its place."""

    call: str
    prompt: str
    result: str | None = None
    started_at: str | None = None
    completed_at: str | None = None
    duration_ms: float | None = None


@dataclass(slots=True, eq=False)
class PastCall:
    call_id: str
    keys: Timed
    #: Whether id, name and arguments alone may identify it.
    loosely: bool
    #: A client cannot tell apart calls that share an id within one message.
    shares_id: bool
    timing: Timed | None = None


def digest(content: Any) -> str:
    data = text.of_content(content).strip().encode("utf-8", "replace")
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def id_digest(call_id: str) -> str:
    return digest(call_id.partition("|")[0])


def call_digest(call_id: str, name: str, arguments: Any) -> str:
    written = text.of_arguments(arguments)
    shortened = _shortened(parse_arguments(written))
    return digest(json.dumps([call_id.partition("|")[0].strip(), name, shortened], sort_keys=True))


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return value[:_KEPT_CHARACTERS] if isinstance(value, str) else value


def read_history(history: list[dict[str, Any]]) -> tuple[list[PastCall], list[PastCall]]:
    """The calls in the order in which Hermes replays their starts, and in that of their results."""
    starts: list[PastCall] = []
    ends: list[PastCall] = []
    unanswered: defaultdict[str, list[PastCall]] = defaultdict(list)
    #: Hermes replays a result only if it is the first for a call that it has replayed, or names its tool.
    open_ids: set[str] = set()
    prompt, compressed = "", False
    for row in history:
        role, content = row.get("role"), row.get("content")
        if role == "tool":
            call_id = str(row.get("tool_call_id") or "").strip()
            waiting = unanswered.get(call_id)
            call = waiting.pop() if waiting else PastCall(call_id, Timed("", ""), False, False)
            call.keys.result = digest(content)
            if call_id in open_ids or (call_id and row.get("tool_name")):
                ends.append(call)
            open_ids.discard(call_id)
            continue
        said = text.of_content(content)
        compressed = compressed or any(mark in said for mark in _SUMMARY_MARKS)
        if role == "user":
            prompt = digest(said)
        asked = [each for each in row.get("tool_calls") or () if isinstance(each, dict)]
        if role != "assistant" or not asked:
            continue
        ids = [
            str(each.get("id") or each.get("call_id") or each.get("tool_call_id") or "").strip()
            for each in asked
        ]
        uses, calls = Counter(ids), []
        for call_id, each in zip(ids, asked, strict=True):
            function = each.get("function") or each
            keys = Timed(call_digest(call_id, str(function.get("name")), function.get("arguments")), prompt)
            if call_id:
                calls.append(
                    PastCall(
                        call_id, keys, compressed or len(call_id) >= _UNIQUE_ID_LENGTH, uses[call_id] > 1
                    )
                )
        starts += calls
        open_ids.update(call.call_id for call in calls)
        unanswered.clear()
        for call in reversed(calls):
            unanswered[call.call_id].append(call)
    return starts, ends


def match(calls: list[PastCall], stored: list[Timed]) -> None:
    """Sets `timing` on each call that has exactly one row."""
    for fields in (("prompt", "result"), ("prompt",), ("result",), ()):
        groups: defaultdict[tuple[Any, ...], tuple[list[PastCall], list[Timed]]] = defaultdict(
            lambda: ([], [])
        )
        for call in calls:
            groups[_key(call.keys, fields)][0].append(call)
        for row in stored:
            groups[_key(row, fields)][1].append(row)
        used: set[PastCall | Timed] = set()
        for key, (these, rows) in groups.items():
            if not these or not rows or None in key:
                continue
            used.update(these, rows)  # ambiguous ones too: a looser key cannot make them less so
            if len(these) == len(rows):
                for call, row in zip(these, rows, strict=True):
                    if (fields or call.loosely) and not call.shares_id:
                        call.timing = row
        calls = [call for call in calls if call not in used]
        stored = [row for row in stored if row not in used]


def _key(row: Timed, fields: tuple[str, ...]) -> tuple[Any, ...]:
    return row.call, *(getattr(row, field) for field in fields)
