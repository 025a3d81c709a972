"""Lays changes out for reading. Folded, a long report keeps the beginning of each of its parts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from rapidfuzz.distance import Prefix

from otel_hermes.base.printable import counted
from otel_hermes.query.diff_values import Change

_MOST_LINES = 150
#: Past this many lines, a section shows no further change, and a change no further hunk.
_SECTION_LINES = 40
#: Of the removed or added lines in one place.
_BLOCK_LINES = 10
_LINE_LENGTH = 300
#: How much of a long line is shown before its first difference.
_LEAD_IN = 60


class Report:
    def __init__(self, whole: bool) -> None:
        self.lines: list[str] = []
        self.has_folds = False
        self._whole = whole

    @property
    def is_full(self) -> bool:
        return not self._whole and len(self.lines) >= _MOST_LINES

    def add_section(self, title: str, changes: list[Change]) -> None:
        self.lines += ["", title]
        end = len(self.lines) + _SECTION_LINES
        for index, change in enumerate(changes):
            if not self._whole and len(self.lines) >= end:
                self.lines.append(f"  {self.fold(len(changes) - index, 'more change')}")
                return
            self.lines.append(f"  {change.path}")
            shown = change.lines if self._whole else self._folded(change.lines)
            self.lines += (f"    {line}" for line in shown)

    def fold(self, count: int, noun: str) -> str:
        """The line that stands for what is left out."""
        self.has_folds = True
        return f"… {counted(count, noun)}"

    def _folded(self, lines: list[str]) -> Iterator[str]:
        blocks = [list(block) for _, block in groupby(lines, lambda line: line[0])]
        shown = 0
        for place, block in enumerate(blocks):
            sign = block[0][0]
            if shown >= _SECTION_LINES and sign != "+":
                yield self.fold(sum(map(len, blocks[place:])), "more line")
                return
            counterparts = iter(_opposite(blocks, place))
            yield from (self._shortened(line, next(counterparts, "")) for line in block[:_BLOCK_LINES])
            if len(block) > _BLOCK_LINES:
                yield f"{sign} {self.fold(len(block) - _BLOCK_LINES, 'more line')}"
            shown += min(len(block), _BLOCK_LINES)

    def _shortened(self, line: str, counterpart: str) -> str:
        """A long line, from a little before the place where it parts from its counterpart."""
        if max(len(line), len(counterpart)) <= _LINE_LENGTH:
            return line
        text = line[2:]
        start = Prefix.similarity(text, counterpart[2:]) - _LEAD_IN
        start = start if start > _LEAD_IN else 0
        rest = len(text) - start - _LINE_LENGTH
        before = f"[{self.fold(start, 'character')}] " if start else ""
        after = f" [{self.fold(rest, 'character')}]" if rest > 0 else ""
        return f"{line[:2]}{before}{text[start : start + _LINE_LENGTH]}{after}"


def _opposite(blocks: list[list[str]], place: int) -> list[str]:
    """The lines that replace those of a block, or that it replaces."""
    step, sign = {"-": (1, "+"), "+": (-1, "-")}.get(blocks[place][0][0], (0, ""))
    return blocks[other] if 0 <= (other := place + step) < len(blocks) and blocks[other][0][0] == sign else []
