"""`name=value,name=value`, as people type it."""

from __future__ import annotations

import re

_QUOTED = r"""  "[^"]*"  |  '[^']*'  |  “[^“”]*”  |  ‘[^‘’]*’  """  # noqa: RUF001
_QUOTES = tuple("\"'“”‘’")  # noqa: RUF001
_is_quoted = re.compile(_QUOTED, re.X).fullmatch
#: Up to the next comma or line break that is not in a quoted value.
_ENTRY = re.compile(rf"[^=,\n]*+ = [ \t]*+ (?:{_QUOTED}) (?=[ \t\r]*+(?:[,\n]|$))  |  [^,\n]+", re.X)
_ANOTHER_TAG = re.compile(r"[\s;\N{FULLWIDTH COMMA}][\w.-]++ *+=")


def parse(text: str) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The tags, and each faulty entry with what is wrong with it."""
    tags, problems = {}, []
    for entry in filter(None, map(str.strip, _ENTRY.findall(_unquoted(text)))):
        name, equals, value = map(str.strip, _unquoted(entry).partition("="))
        name, is_literal = _unquoted(name), _is_quoted(value) or _is_quoted(entry)
        if not name or not equals:
            problems.append((entry, f"has no {'name' if equals else '='}, and is left out"))
        elif name.startswith(_QUOTES) or (not is_literal and value.startswith(_QUOTES)):
            problems.append((entry, "has a stray quote, and is left out"))
        else:
            tags[name] = _unquoted(value)
            if not is_literal and _ANOTHER_TAG.search(value):
                problems.append((entry, "counts as one tag: add a comma, or quote its value"))
    return tags, problems


def _unquoted(text: str) -> str:
    return text[1:-1] if _is_quoted(text) else text
