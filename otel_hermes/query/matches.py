"""Where in a call a searched text stands."""

from __future__ import annotations

import contextlib
import json
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from otel_hermes.model.calls import LoggedCall

_SHOWN_AROUND = 40


class Match(NamedTuple):
    in_arguments: bool
    text: str
    start: int
    end: int

    @property
    def found(self) -> str:
        return self.text[self.start : self.end]

    def excerpt(self) -> str:
        start, end = max(0, self.start - _SHOWN_AROUND), self.end + _SHOWN_AROUND
        return "…" * bool(start) + self.text[start:end] + "…" * (end < len(self.text))

    def in_place(self, around: int) -> list[str]:
        """With so many of its line's characters before it, and with so many after it. A cut may spare one."""
        before = self.text[max(0, self.start - around) : self.start].rpartition("\n")[2]
        after = self.text[self.end : self.end + around].partition("\n")[0]
        sides = (before + self.found, self.found + after)
        return [each for each in sides if each.strip() != self.found.strip()] or [self.found]


def first_match(call: LoggedCall, searched: str) -> Match | None:
    wanted = searched.casefold()
    for in_arguments, value in ((True, [call.args, call.raw_arguments]), (False, [call.result, call.error])):
        for text in _texts(value):
            if (start := (folded := text.casefold()).find(wanted)) < 0:
                continue
            end = start + len(wanted)
            if len(folded) != len(text):  # ß becomes ss
                ends = list(accumulate(len(each.casefold()) for each in text))
                start, end = bisect_left(ends, start + 1), bisect_left(ends, end) + 1
            return Match(in_arguments, text, start, end)
    return None


def _texts(value: Any) -> Iterator[str]:
    """The strings inside JSON come before the JSON itself, since they read better."""
    if isinstance(value, dict):
        yield from _texts(list(value.values()))
        yield from value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        if "\\" in value and value.startswith(("{", "[")):
            with contextlib.suppress(ValueError, RecursionError):
                yield from _texts(json.loads(value))
        yield value
    elif value is not None:
        yield json.dumps(value)
