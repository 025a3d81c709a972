"""Finds secrets and images in text, in one pass when there are none."""

from __future__ import annotations

import bisect
import functools
import json
import os
import re
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from otel_hermes.content import images, searching, secrets
from otel_hermes.content.names import Secrecy, secrecy
from otel_hermes.content.rules import MARK, Found, Rule, passed
from otel_hermes.content.searching import Search, SharedSearch
from otel_hermes.content.values import is_path

_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:SECRET|PASSWORD|PASSWD|TOKEN|KEY|APIKEY|PAT|DSN)(?:_|$)", re.IGNORECASE
)
#: Endings of variables that only say something about a secret, such as where it is kept.
_ABOUT_A_SECRET = (
    *(
        "_FILE",
        "_PATH",
        "_DIR",
        "_URL",
        "_URI",
        "KEY_ID",
        "TOKEN_ID",
        "_NAME",
        "_TYPE",
        "_MODE",
        "_ENV",
        "_HEADER",
    ),
    *("_LIMIT", "_TTL", "HERMES_SESSION_KEY", "PUBLIC_KEY"),
)
_HEAD_BYTES = 64
#: What Hermes puts where it has cut a result or a file, and how much of a secret before it is known again.
_HERMES_CUT, _SHORTEST_STUMP = r"\n\.\.\.\n|\n\n\[\.*[Tt]runcated|(?:\n\n|\\n\\n)\.\.\. \[OUTPUT TRUNCATED", 8
_MOST_PASSES = 8
_redactors: weakref.WeakSet[Redactor] = weakref.WeakSet()


class Redactor:
    """Replaces whatever its rules find. It always finds images; with `rules`, secrets too."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        given = list(rules)
        self.finds_secrets = bool(given)
        self._searches: list[Search | SharedSearch] = [
            Search(rule) for rule in (*images.RULES, *given) if not rule.follows_a_name
        ]
        if after_a_name := [rule for rule in given if rule.follows_a_name]:
            self._searches.append(SharedSearch(after_a_name))
        #: The rules that may apply to some UTF-8 text; None for the usual text, which is clean.
        self.suspects: searching.Which = self._compile_and_match
        _redactors.add(self)

    def forget_patterns(self) -> None:
        self.suspects = self._compile_and_match

    def _compile_and_match(self, text: bytes) -> list[int] | None:
        self.suspects = searching.anywhere(search.pattern for search in self._searches)
        return self.suspects(text)

    def replace(self, data: bytes, suspects: list[int]) -> tuple[bytes, bool, bool]:
        """Return the new text, whether it had a secret, and whether it had an image."""
        kinds: set[bool] = set()
        # What is left can read differently beside a mark. Looking again makes the result final.
        for _ in range(_MOST_PASSES):
            data, found = self._replace_once(data, suspects)
            kinds |= found
            if not found or not (suspects := self.suspects(data) or []):
                break
        return data, True in kinds, False in kinds

    def _replace_once(self, data: bytes, suspects: list[int]) -> tuple[bytes, set[bool]]:
        text = data.decode("latin-1")
        finds = [
            (found, index >= len(images.RULES))
            for index in suspects
            for found in self._searches[index].finds(data, text)
        ]
        # Rules look on their own and their finds are joined, so that none can hide a secret from another.
        finds.sort(key=lambda each: (each[0].start, -each[0].end))
        pieces, position, kinds = [], 0, set()
        for (start, end, replacement), is_secret in finds:
            if start >= position:
                pieces += [text[position:start], replacement]
            if end > position and (start < position or text[start:end] != replacement):
                kinds.add(is_secret)
            position = max(position, end)
        return "".join([*pieces, text[position:]]).encode("latin-1") if kinds else data, kinds


def _after_fork() -> None:
    """RE2 locks a pattern while it matches, and the thread that was matching is gone."""
    searching.forget_patterns()
    for redactor in _redactors:
        redactor.forget_patterns()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@functools.cache
def images_only() -> Redactor:
    return Redactor()


def redactor_for(variables: Mapping[str, str]) -> Redactor:
    """A redactor that also knows the values of the secret ones among these environment variables."""
    return _redactor(frozenset(filter(_is_distinctive, _secret_values(variables))))


@functools.lru_cache(maxsize=16)
def _redactor(values: frozenset[str]) -> Redactor:
    spellings = {each for value in values for each in _spellings(value)}
    if not spellings:
        return Redactor(secrets.RULES)

    def locate(_: str, match: Any) -> Iterator[Found]:
        start, head = match.start(), match.group()
        lengths = (_shared_length(each, match.string, start) for each in spellings if each.startswith(head))
        yield Found(start, start + max(lengths))

    def locate_stump(_: str, match: Any) -> Iterator[Found]:
        end = match.start()
        before = match.string[max(0, end - _HEAD_BYTES) : end]
        for each in spellings:
            if each[:_SHORTEST_STUMP] in before:
                lengths = range(len(before), _SHORTEST_STUMP - 1, -1)
                yield from (Found(end - n, end) for n in lengths if each.startswith(before[-n:]))
        yield passed(match.end())

    # Only the head of each goes into the pattern, which a whole private key would burst.
    heads = sorted({each[:_HEAD_BYTES] for each in spellings}, key=len, reverse=True)
    pattern = "|".join("".join(f"\\x{byte:02x}" for byte in head) for head in heads)
    return Redactor(
        [
            *secrets.RULES,
            Rule("value of a secret variable", pattern, locate),
            Rule("what a cut left of such a value", _HERMES_CUT, locate_stump),
        ]
    )


def _shared_length(secret: bytes, text: bytes, start: int) -> int:
    """How much of the secret stands at `start`. A tool may have cut it short."""
    return bisect.bisect(
        range(1, len(secret) + 1), False, key=lambda n: not text.startswith(secret[:n], start)
    )


def _secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        if name.startswith("OTEL_") and name.endswith("_HEADERS"):
            for header in value.split(","):
                key, _, content = header.partition("=")
                if not key.strip().lower().endswith(("tenant", "dataset", "project", "orgid")):
                    yield from unquote(content).split()[-1:]
        elif (
            name.strip("_") != "PWD"
            and not name.upper().endswith(_ABOUT_A_SECRET)
            and (_SECRET_VARIABLE.search(name) or secrecy(name) > Secrecy.FAINT)
        ):
            yield value.strip()
            yield from (line.strip() for line in value.splitlines()[:64] if len(line) >= 16)


def _is_distinctive(value: str) -> bool:
    """Leaves out the likes of API_KEY=ollama, which would blank an everyday word everywhere."""
    if value in MARK or (value.startswith(("/", "~/")) and is_path(value)):
        return False
    return len(value) >= 8 or (len(value) >= 6 and not value.isalpha() and not value.isdigit())


def _spellings(value: str) -> set[bytes]:
    forms = escaped = {value}
    for _ in range(3):  # JSON inside JSON
        escaped = {json.dumps(each, ensure_ascii=plain)[1:-1] for each in escaped for plain in (True, False)}
        forms = forms | escaped
    forms.add(quote(value, safe="", errors="replace"))
    return {form.encode("utf-8", "replace") for form in forms}
