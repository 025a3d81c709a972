"""What a rule is: an RE2 pattern for where to look, and a function that says what is found there.

RE2 runs in linear time. The function reads only a bounded stretch, or what it then reports as found or
`passed`, so the whole stays linear. It gets the text with one character for each byte, as RE2 counts.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

MARK = "[REDACTED]"


class Found(NamedTuple):
    start: int
    end: int
    replacement: str = MARK


class Rule(NamedTuple):
    name: str
    pattern: str
    locate: Callable[[str, Any], Iterable[Found]]
    #: The pattern is only what follows a secret's name, and has no groups.
    follows_a_name: bool = False
    #: For such a rule, a further pattern that has its own names.
    otherwise: str = ""


def passed(position: int) -> Found:
    """Replaces nothing. The rule goes on from here, and not from the end of its match."""
    return Found(position, position, "")


@functools.cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiled when first needed, which for most patterns in most processes is never."""
    return re.compile(pattern, re.ASCII)


def begins(pattern: str, text: str) -> bool:
    return regex(pattern).match(text) is not None


def ends(pattern: str, text: str) -> bool:
    return regex(rf"(?:{pattern})\Z").search(text) is not None


def has(pattern: str, text: str) -> bool:
    return regex(pattern).search(text) is not None


def is_all(pattern: str, text: str) -> bool:
    return regex(pattern).fullmatch(text) is not None
