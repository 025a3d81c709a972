"""Secrets inside something that a secret's name opens: brackets, a YAML block, a here-document."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from otel_hermes.content import syntax
from otel_hermes.content.names import Secrecy, secrecy
from otel_hermes.content.randomness import holds_generated
from otel_hermes.content.rules import MARK, Found, Rule, has, passed, regex
from otel_hermes.content.syntax import BREAK, GAP, MARGIN, OPENER, QUOTE, Layout, name_around
from otel_hermes.content.values import is_secret, is_secret_member, is_stand_in

_BETWEEN = rf"(?:{BREAK}{MARGIN}|[ \t,]|\\+t)*+"
_TOKEN = (
    rf"{_BETWEEN}(?:(?P<opens>[\[{{])|(?P<closes>[\]}}])|(?P<quote>{OPENER})"
    r"|(?P<number>-?[0-9][0-9.eE+-]*+)|(?P<word>[A-Za-z_][\w.]*+)|:)"
)


def in_brackets(text: str, begin: int, name: str, level: Secrecy, quote: str) -> Iterator[Found]:
    """The secret members of a JSON container, read for as long as the text is like JSON."""
    brackets: list[str] = []
    keys: list[str] = []  # the latest of each object that is open
    finds, position = [], begin
    while token := regex(_TOKEN).match(text, position):
        position = start = token.end()
        if token["opens"]:
            brackets.append(token["opens"])
            keys += [""] * (token["opens"] == "{")
        elif token["closes"]:
            if brackets.pop() == "{":
                keys.pop()
            if not brackets:
                break
        elif opener := token["quote"]:
            close = syntax.closer(opener).search(text, start)
            if not close or len(opener) < len(quote) or syntax.has_a_break(text[start : close.end()], opener):
                if holds_generated(text[start : syntax.word(text, start, 200).end]):  # cut short
                    finds.append(Found(*syntax.word(text, start)))
                break
            value, position = text[start : close.end() - len(opener)], close.end()
            if is_key := bool(keys) and text.startswith((":", " :"), position):
                keys[-1] = value
            if (
                is_secret(value, name, Secrecy.FAINT)
                if is_key
                else is_secret_member(value, keys, name, level)
            ):
                finds.append(Found(start, start + len(value)))
        elif token["number"] and is_secret_member(token["number"], keys, name, level):
            finds.append(Found(*token.span("number"), quote + MARK + quote))
        elif token["word"] and keys and text.startswith(":", position):
            keys[-1] = token["word"]
    first_line = syntax.line_end(text, begin, position - begin)
    for found in finds:
        # If it never closes, later lines may be of something else.
        if not brackets or found.end <= first_line or holds_generated(text[found.start : found.end][:200]):
            yield found
    yield passed(position)


def _container(text: str, match: Any) -> Iterator[Found]:
    start, end = name_around(text, match.start())
    name, bracket = text[start:end], regex(r"[\[{]").search(text, end)
    is_a_package = "node_modules/" in text[max(0, start - 60) : start].rpartition('"')[2]
    if not bracket or not secrecy(name) or is_a_package:
        return
    if quote := regex(QUOTE).match(text, end):
        yield from in_brackets(text, bracket.start(), name, secrecy(name), quote[0])
    else:  # as often a variable in code that lists the names of secrets
        yield from in_brackets(text, bracket.start(), name, Secrecy.FAINT, "")


def block_under(text: str, position: int, level: Secrecy) -> Iterator[Found]:
    """The lines of the YAML block that opens on the line at `position`."""
    layout = Layout.around(text, position)
    lines = layout.lines(text, layout.start_of_line(text, position))
    head = next(lines)
    indent = head.indent + 2 * text.startswith("- ", head.start)
    for line in lines:
        if line.start < line.end and line.indent <= indent:
            return
        content = text[line.start : line.end]
        if content and not is_stand_in(content) and (level > Secrecy.FAINT or holds_generated(content[:200])):
            yield Found(line.start, line.end)
        yield passed(line.end)


def _yaml_block(text: str, match: Any) -> Iterator[Found]:
    name = text[slice(*name_around(text, match.start()))]
    if level := secrecy(name):
        yield from block_under(text, match.start(), level)


def _lines_below(text: str, match: Any) -> Iterator[Found]:
    """A value on the next line, or a list of them."""
    start, end = name_around(text, match.start())
    name, lines = text[start:end], Layout.around(text, start).lines(text, end)
    level = secrecy(name)
    if name.endswith("s") and level < Secrecy.PASSWORD:  # under `secrets:` there are often only their names
        level = min(level, Secrecy.FAINT)
    item = regex(rf"(?:- |(?:value|default): )?({QUOTE})?([\w+/=.!@-]{{4,}}+)(?(1)\1)")
    next(lines)
    for line in lines:
        value = item.fullmatch(text, line.start, line.end) if line.indent else None
        if not value:
            return
        if is_secret(value[2], name, level if has("[0-9]", value[2]) else min(level, Secrecy.FAINT)):
            yield Found(*value.span(2))
        yield passed(line.end)


def _here_document(text: str, match: Any) -> Iterator[Found]:
    name = text[slice(*name_around(text, match.start()))]
    tag = text[slice(*match.span(1))]
    finds: list[Found] = []
    for line in Layout.around(text, match.end(1)).lines(text, match.end(1)):
        content = text[line.start : line.end]
        yield passed(line.end)
        if content == tag:
            yield from finds
            return
        if line.start > match.end(1) + 4096:
            break
        if is_secret(content, name):
            finds.append(Found(line.start, line.end))
    # It was cut short, so only its first lines are known to be part of it.
    yield from takewhile(lambda found: is_secret(text[found.start : found.end], name, Secrecy.FAINT), finds)


RULES = (
    Rule(
        "brackets under a name",
        rf"{QUOTE}{GAP}:(?:\s|\\+[nrt])*[\[{{]| ?[:=] ?\[[\s\"'\\]",
        _container,
        follows_a_name=True,
    ),
    Rule("YAML block", rf": +[|>][-+0-9]*{BREAK}", _yaml_block, follows_a_name=True),
    Rule(
        "YAML value on the next line",
        rf":{BREAK}{MARGIN}(?:- |value: |default: )?(?:{QUOTE})?(?:[A-Za-z_+/-]*[0-9]|[A-Za-z]{{20}})",
        _lines_below,
        follows_a_name=True,
    ),
    Rule("here-document", rf"(?i:password|secret|key|token) *= *<<[-~]?([A-Z]+){BREAK}", _here_document),
)
