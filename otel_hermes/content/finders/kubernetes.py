"""The data of a Kubernetes Secret, whatever its keys. `kind` can come before the data or after it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from otel_hermes.content.finders.blocks import in_brackets
from otel_hermes.content.names import Secrecy
from otel_hermes.content.rules import Found, Rule, begins, is_all, passed, regex
from otel_hermes.content.syntax import QUOTE, Layout, Line
from otel_hermes.content.values import is_stand_in

_KIND = rf"kind: +(?:{QUOTE})?Secret\b"
_DATA = rf"""["'](?:data|stringData){QUOTE}: ?(?=\{{)"""


class _Mapping:
    def __init__(self, indent: int) -> None:
        self.indent, self.is_a_secret, self.is_in_data = indent, False, False
        self.data: list[Line] = []


def _in_yaml(text: str, match: Any) -> Iterator[Found]:
    """Reads all of the YAML at once, with every Secret in it."""
    layout, begin = Layout.around(text, match.start()), match.pos
    if layout.escapes:  # from the start of the JSON string that holds it
        for quote in regex(rf'(?<!\\)\\{{0,{layout.escapes - 1}}}"').finditer(text, begin, match.start()):
            begin = quote.end()
    lines = list(layout.lines(text, begin))
    for mapping in _mappings(text, lines):
        if mapping.is_a_secret:
            yield from _values(text, mapping.data)
    yield passed(max(lines[-1].end, match.end()))


def _mappings(text: str, lines: list[Line]) -> list[_Mapping]:
    mappings: list[_Mapping] = []
    opened: list[_Mapping] = []
    for line in lines:
        content = text[line.start : line.end].rstrip()
        if not content or content[0] == "#":
            continue
        if line.indent < 2 and begins("-{2,3}$|@@ |diff ", content):
            opened.clear()
            continue
        if opened and opened[-1].is_in_data and line.indent > opened[-1].indent:
            opened[-1].data.append(line)
            continue
        # At the very start of a line, an item's dash has been read as a diff mark.
        is_item = content.startswith("- ") or text.endswith("- ", 0, line.start)
        indent, content = line.indent + 2 * content.startswith("- "), content.removeprefix("- ")
        while opened and opened[-1].indent + is_item > indent:
            opened.pop()
        if not opened or opened[-1].indent < indent:
            opened.append(_Mapping(indent))
            mappings.append(opened[-1])
        opened[-1].is_a_secret |= begins(_KIND, content)
        opened[-1].is_in_data = content in ("data:", "stringData:")
    return mappings


def _values(text: str, data: list[Line]) -> Iterator[Found]:
    for indent, start, end in data:
        if indent <= data[0].indent:  # an entry, and not a further line of one
            key = regex(r"\S+: +").match(text, start, end)
            start = key.end() if key else end
        if (quote := regex(QUOTE).match(text, start, end)) and text.endswith(quote[0], quote.end(), end):
            start, end = quote.end(), end - len(quote[0])
        if not is_all("(?:[|>][-+]?)?", text[start:end]) and not is_stand_in(text[start:end]):
            yield Found(start, end)


def _in_json(text: str, match: Any) -> Iterator[Found]:
    quote = text[slice(*match.span(1))]
    if before := regex(rf"{_DATA}(\{{)[^{{}}]*+\}}[^{{}}]{{0,200}}\Z").search(text, match.pos, match.start()):
        yield from in_brackets(text, before.start(1), "", Secrecy.PASSWORD, quote)
    depth = 0
    for token in regex(rf"({_DATA})|[{{}}]").finditer(text, match.end(), match.end() + 8192):
        if token[1] and not depth:
            yield from in_brackets(text, token.end(), "", Secrecy.PASSWORD, quote)
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth < 0:
            return
        yield passed(token.end())


RULES = (
    Rule("Kubernetes Secret in YAML", _KIND, _in_yaml),
    Rule("Kubernetes Secret in JSON", rf"kind({QUOTE}): ?{QUOTE}Secret{QUOTE}", _in_json),
)
