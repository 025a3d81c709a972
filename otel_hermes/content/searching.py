"""Runs the rules' patterns, with RE2."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2

from otel_hermes.content.names import ENDING
from otel_hermes.content.rules import Found, Rule
from otel_hermes.content.syntax import name_around

#: Says in one pass which of some patterns a text has.
Which = Callable[[bytes], list[int] | None]


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # byte by byte
    options.log_errors = False
    options.max_mem = 32 << 20
    return options


@functools.lru_cache(maxsize=64)
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode("latin-1"), _options())


def _set_of(patterns: Iterable[str], empty: Any) -> Which:
    for pattern in patterns:
        empty.Add(pattern.encode("latin-1"))
    empty.Compile()
    which: Which = empty.Match
    return which


def anywhere(patterns: Iterable[str]) -> Which:
    return _set_of(patterns, re2.Set.SearchSet(_options()))


@functools.lru_cache(maxsize=64)
def _at_the_start(patterns: tuple[str, ...]) -> Which:
    return _set_of(patterns, re2.Set.MatchSet(_options()))


def forget_patterns() -> None:
    re2.purge()
    _compiled.cache_clear()
    _at_the_start.cache_clear()


class Search:
    def __init__(self, rule: Rule) -> None:
        self._locate, self.pattern = rule.locate, rule.pattern

    def finds(self, data: bytes, text: str) -> Iterator[Found]:
        search, position = _compiled(self.pattern).search, 0
        while position < len(data) and (match := search(data, position)):
            reached = 0
            for found in self._locate(text, match):
                reached = max(reached, found.end)
                if found.end > found.start:
                    yield found
            position = reached if reached > match.start() else match.end()


class SharedSearch:
    """For all the rules that follow a name, so that the names are compiled and looked for only once."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules, self._patterns = rules, tuple(rule.pattern for rule in rules)
        self._others = [index for index, rule in enumerate(rules) if rule.otherwise]
        # No groups: RE2 is many times slower when it has to report them.
        after_a_name = f"{ENDING}(?:{'|'.join(self._patterns)})"
        self.pattern = "|".join([after_a_name, *(rules[index].otherwise for index in self._others)])

    def finds(self, data: bytes, text: str) -> Iterator[Found]:
        search, which = _compiled(self.pattern).search, _at_the_start(self._patterns)
        position, reached = 0, [0] * len(self._rules)
        while position < len(data) and (match := search(data, position)):
            start, end = match.span()
            # What one rule has read is still open to the others.
            position = max(start + 1, name_around(text, start).end)
            for index in which(data[position : end + 1]) or self._others:
                if start >= reached[index]:
                    for found in self._rules[index].locate(text, match):
                        reached[index] = max(reached[index], found.end)
                        if found.end > found.start:
                            yield found
