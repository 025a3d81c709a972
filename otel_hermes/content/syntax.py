"""Reads quotes, words and lines in text of unknown kind.

Tool results are mostly JSON, often with JSON inside its strings, so a quote or a line break can stand
under any number of backslashes. A line can begin with a line number, a file's name or a diff mark.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from otel_hermes.content.rules import has, regex
from otel_hermes.content.values import LONGEST_HARMLESS

# These four are for RE2 as well.
QUOTE = r"""\\*["']"""
GAP = r"(?:[ \t]|\\+t)*"
BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
#: What read_file, `cat -n`, `grep -n` or a diff puts in front of a line, and the line's indentation.
MARGIN = rf"(?:(?:[\w./-]+[:-]| *)[0-9]+(?:[|:\t-]|\\+t))?[-+<>]?{GAP}"

#: Escaped four times over at most.
OPENER = r"""(?:\\{0,15}+["']|`)"""
#: Within `line_before`, which can also hold what comes before the JSON string.
LINE_START = rf'(?:^|"){MARGIN}'
LINE_END = r"[\r\n]|(?<!\\)\\++[nr]|\Z"
_NUMBER_IN_FRONT = r"(?:[\w./-]{1,200}?[:-]| *)[0-9]+(?:[|:\t-]|\\+t)"
_WORD = (
    r"""(?:[^\s"'\\&;,<`|]++|\\++[^nrt"'\s]|[&;,](?![\w.%-]{1,40}=|[\w ]{1,30}=\w|[\s\\"'&]|\Z)"""
    r"""|<(?!\\*/\w+>|br\b)|\|(?!\|?\s)|(?<![=(\[{,:])(?:\\*+["']|`)(?=\w))*+"""
)


class Span(NamedTuple):
    start: int
    end: int


def line_end(text: str, start: int, most: int) -> int:
    """Where the line ends, if that is within `most` characters."""
    found = regex(r"[\r\n]|\\[nr]").search(text, start, start + most)
    return start + len(text[start : found.start()].rstrip("\\")) if found else min(len(text), start + most)


def line_before(text: str, position: int) -> str:
    """What stands before `position` on its line, or the last of that."""
    before = text[max(0, position - 240) : position]
    return before.rpartition("\n")[2].rpartition("\\n")[2]


def rest_of_line(text: str, position: int) -> str:
    """Or the first of that."""
    return text[position : line_end(text, position, 200)]


def name_around(text: str, position: int) -> Span:
    """All of the name that has a part at `position`. An escape, a colour code or a margin is none."""
    position += text[position] in "?&;"
    backwards = text[max(0, position - 64) : position][::-1]
    head = regex(r"(?:(?![nrt]\\|m[0-9;]{1,8}\[|-[0-9]+-)[\w.-])*").match(backwards)
    tail = regex(r"(?i:[a-z]+ (?=key))?[\w-]*+").match(text, position)
    return Span(position - (head.end() if head else 0), tail.end() if tail else position)


@functools.lru_cache(maxsize=64)
def closer(opener: str) -> re.Pattern[str]:
    """Finds a quote that is escaped exactly as deeply as `opener`."""
    depth = len(opener) - 1
    return re.compile(rf"(?<!\\)(?:\\{{{2 * depth + 2}}})*+\\{{{depth}}}{opener[-1]}")


def word(text: str, start: int, most: int | None = None) -> Span:
    """A value with no quotes: up to a blank, the next parameter or the end of what it stands in."""
    found = regex(_WORD).match(text, start, len(text) if most is None else start + most)
    end = found.end() if found else start
    while end > start and (opening := {")": "(", "]": "[", "}": "{"}.get(text[end - 1])):
        before = line_before(text, start)
        inside = text[max(start, end - LONGEST_HARMLESS) : end]
        if inside.count(opening) >= inside.count(text[end - 1]) or opening not in before:
            break
        end -= 1
    return Span(start, end)


def quoted(text: str, start: int, opener: str) -> Span | None:
    """The value that begins at `start`, after `opener`. None if that quote in fact closes a string."""
    if _closes_a_string(text, start, opener):
        return None
    if text.startswith(opener * 2, start):
        start += 2 * len(opener)
        end = text.find(opener * 3, start)
        return Span(start, end if end >= 0 else _end_of_cut_value(text, start))
    if not (close := closer(opener).search(text, start)):
        return Span(start, _end_of_cut_value(text, start))
    end = close.end() - len(opener)
    if not has_a_break(text[start:end], opener):
        return Span(start, end)
    ends_a_value = regex(rf"[,;)}}\]]*+ *(?:{LINE_END}|\\*\"|#)").match(text, close.end(), close.end() + 40)
    if ends_a_value and end - start < 8192 and text[end - 1] not in " =(":
        return Span(start, end)
    return Span(start, _end_of_cut_value(text, start))


def has_a_break(value: str, opener: str) -> bool:
    """Under a double quote, a break that is escaped more deeply than the quote is part of the value."""
    if opener[-1] != '"':
        return "\n" in value or "\\n" in value
    return "\n" in value or (len(opener) > 1 and has(rf"(?<!\\)\\{{1,{len(opener) - 1}}}n", value))


def _closes_a_string(text: str, start: int, opener: str) -> bool:
    """As in `input("Password: ")` and `grep "^TOKEN=" .env`."""
    after = text[start : start + 2]
    if regex(r"""[,:}\])](?:[\s"'\\,}\]]|\Z)|[\r\n]|\Z""").match(after):
        return not regex(rf"""[^\s"'\\,]{{6,200}}{re.escape(opener)}""").match(text, start)
    if after[0] not in " )]},;+.|%$\\":
        return False
    before = line_before(text, start - len(opener))
    quotes = list(closer(opener).finditer(before))
    return bool(quotes) and bool(
        regex(r"(?:^|[\s=(\[{,:+|])[fbru]{0,2}\Z").search(before[: quotes[-1].end() - len(opener)][-3:])
    )


def _end_of_cut_value(text: str, start: int) -> int:
    """The end of the line, or of the lines of base64 that go on from it."""
    line = regex(r"""(?:[^\r\n"\\]++|\\++[^nr"]|\\*+"(?![,}\]\\]|\Z))*+""").match(text, start)
    more = regex(rf"(?:{BREAK}{MARGIN}(?=[A-Za-z+/]*[0-9])[A-Za-z0-9+/=]{{12,}}+(?![^\s\\\"]))*+").match(
        text, line.end() if line else start
    )
    return more.end() if more else start


def value_at(text: str, start: int) -> Span | None:
    """A value in quotes or without. A long word is read only so far: see `whole`."""
    if opener := regex(OPENER).match(text, start):
        return quoted(text, opener.end(), opener[0])
    if reference := regex(r"\$?\{\{[^\n]{0,200}?\}\}|\$\([^\n)]{0,200}\)|<[A-Za-z _-]{1,60}>").match(
        text, start
    ):
        return Span(start, word(text, reference.end(), LONGEST_HARMLESS).end)
    return word(text, start, LONGEST_HARMLESS + 32)


def whole(text: str, value: Span) -> Span:
    """All of a value from `value_at`."""
    if value.end - value.start <= LONGEST_HARMLESS or text[value.start - 1] in "\"'`":
        return value
    return Span(value.start, max(value.end, word(text, value.start).end))


class Line(NamedTuple):
    #: A diff mark counts as indentation, like the blank that stands for it on other lines.
    indent: int
    start: int
    end: int


class Layout(NamedTuple):
    """How the lines of one text are written."""

    #: The backslashes before the `n` of a line break, or 0 for a real one.
    escapes: int
    numbered: bool

    @classmethod
    def around(cls, text: str, position: int) -> Layout:
        """That of the line at `position`."""
        found = regex(r"\n|(?<!\\)(\\++)n").search(text, position, position + 240)
        numbered = regex(rf'(?:^|"){_NUMBER_IN_FRONT}').search(line_before(text, position))
        return cls(len(found[1] or "") if found else 0, numbered is not None)

    def lines(self, text: str, position: int) -> Iterator[Line]:
        """From `position` to the end of the text, or of the JSON string that holds it."""
        escapes = self.escapes
        if escapes:
            pairs = rf"(?<!\\)(?:\\{{{2 * escapes}}})*+"
            ends = rf'{pairs}(?:((?:\\{{{escapes}}}r)?\\{{{escapes}}}n)|(\\{{0,{escapes - 1}}}"))|(\n|\Z)'
        else:
            ends = r"(\r?\n)|(\Z)"
        margin = regex(rf"(?:{_NUMBER_IN_FRONT})?" * self.numbered + rf"([-+<>]?{GAP})")
        while (front := margin.match(text, position)) and (end := regex(ends).search(text, front.end())):
            yield Line(len(front[1]), front.end(), end.start(end.lastindex or 0))
            if end.lastindex != 1:
                return
            position = end.end()

    def start_of_line(self, text: str, position: int) -> int:
        before = line_before(text, position)
        return position - len(before) + (before.rfind('"') + 1 if self.escapes else 0)
