"""A secret's name and its value as two fields, elements or arguments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from otel_hermes.content import syntax
from otel_hermes.content.finders.assignments import secret_at
from otel_hermes.content.finders.blocks import block_under
from otel_hermes.content.names import STEM, Secrecy, secrecy
from otel_hermes.content.randomness import is_words
from otel_hermes.content.rules import Found, Rule, begins, ends, has, passed, regex
from otel_hermes.content.source_code import is_code
from otel_hermes.content.syntax import BREAK, GAP, MARGIN, OPENER, QUOTE
from otel_hermes.content.values import is_secret

_SPACE = rf"{GAP}(?:{BREAK}{MARGIN})?"
_SIGN = rf"(?:{QUOTE})?{GAP}(?:=>?|:){GAP}"
_SCALAR = rf"""(?:{QUOTE}[^"'\n]*?{QUOTE}|[^\s"'\\,{{}}<>]+)"""
_VALUE = "(?:(?:Parameter)?[Vv]alue|default|content)"
_VALUE_FIELD = rf"(?:{QUOTE})?{_VALUE}{_SIGN}"
_OTHER_FIELD = rf"(?:{QUOTE})?(?!(?i:name|key)\b)\w++{_SIGN}(?>{_SCALAR})"
_VALUE_AHEAD = rf"(?:{QUOTE})?(?: \{{)?(?:,?{_SPACE}{_OTHER_FIELD}){{0,4}}?,?{_SPACE}{_VALUE_FIELD}"
#: In a diff, the new value follows the removed lines.
_NEW_VALUE = rf"(?:{BREAK}-(?:[^\r\n\\]|\\++[^nr])*+)*+{BREAK}\+{GAP}{_VALUE_FIELD}"
_VALUE_BEHIND = (
    rf"(?:- |\{{{_SPACE}|<\w+ ){_VALUE_FIELD}({_SCALAR}),?{_SPACE}"
    rf"(?:{QUOTE})?(?i:name|key){_SIGN}(?:{QUOTE})?[\w./:-]*\Z"
)
_CONTENT = (
    rf"(?:<\\*/(?:key|name)>{_SPACE}<(?:string|value)|{QUOTE}|(?: [\w:]+=(?>{_SCALAR})){{0,4}})>{_SPACE}"
    rf"(?:<!\[CDATA\[([^\n]{{1,4096}}?)\]\]>|([^<>\s\\](?:[^<>\r\n\\]|\\++[^nr])*+)){_SPACE}<\\*/"
)
_OR_ELSE = rf"(?:{QUOTE}[)\]])? (?:\|\||\?\?|or) "


def _value_field(text: str, match: Any) -> Iterator[Found]:
    """Kubernetes' `name:` and `value:`, XML's attributes, a Terraform variable and its default."""
    start, end = syntax.name_around(text, match.start(match.lastindex))
    yield passed(end)
    name = text[start:end]
    if not (level := Secrecy.PASSWORD if name == "SecureString" else secrecy(name)):
        return
    field = regex(f"{_VALUE_AHEAD}|(?:{QUOTE})?{_NEW_VALUE}").match(text, end, end + 500)
    if not field and (behind := regex(_VALUE_BEHIND).search(text, max(0, start - 300), start)):
        yield from secret_at(text, behind.start(1), name, level)
    while field:
        position = field.end()
        line = syntax.rest_of_line(text, position)
        is_variable = name.isupper() and field[0].endswith(": ") and not begins(r"[\w.]+[,(]", line)
        if line.startswith(("|", ">")):
            yield from block_under(text, position, level)
        elif is_variable or begins(OPENER, line) or not is_code(line, name, level, ": "):
            yield from secret_at(text, position, name, level)
        position = syntax.line_end(text, position, 4096)
        is_removed = has(f"{BREAK}- ", field[0])
        field = regex(_NEW_VALUE).match(text, position, position + 1024) if is_removed else None


def _element(text: str, match: Any) -> Iterator[Found]:
    """`<password>`, `<entry key="password">`, and `<name>password</name><value>`."""
    start, end = syntax.name_around(text, match.start())
    is_in_a_page = ends(r"""(?:id|class|for|href|type)=\\*["'][^"']*""", syntax.line_before(text, start))
    content = None if is_in_a_page else regex(_CONTENT).match(text, end)
    if content and is_secret(content[1] or content[2], text[start:end]):
        yield Found(*content.span(content.lastindex or 0))


def _argument(text: str, match: Any) -> Iterator[Found]:
    """`define("DB_PASSWORD", "...")`, `setPassword("...")`, `["--token", "..."]`, `env.TOKEN || "..."`."""
    start, end = syntax.name_around(text, match.start())
    name, before = text[start:end], syntax.line_before(text, start)
    found = regex(rf"(?:(\()|{QUOTE}(,) ?|{_OR_ELSE})(?={QUOTE}([^\"'\\\n-][^\"'\\\n]*))").match(
        text, end, end + 240
    )
    if not found or not (level := secrecy(name)):
        return
    is_called, is_listed, value = found.groups()
    if is_listed and not name.startswith("--") and not ends(r"[(\[]\\*.", before):
        return
    if is_called:
        is_set = has(r"(?:^|\.)(?:set|with)|\.password\Z", name)
    else:
        setter = r"(?i:define|environ\.\w+|property|\.put|header|env)\(\\*."
        is_set = not is_listed or name.startswith("--") or ends(setter, before)
    if not (is_words(value) and (secrecy(value) or level < Secrecy.PASSWORD)):
        yield from secret_at(text, found.end(), name, level if is_set else Secrecy.FAINT)


def _after_a_user(text: str, match: Any) -> Iterator[Found]:
    """`auth=("bob", "...")`, `smtp.login("bob", "...")`."""
    name = text[slice(*syntax.name_around(text, match.start()))]
    is_last = regex(rf"""{QUOTE}[^"'\n]{{1,200}}{QUOTE}\)""").match(text, match.start(1))
    if is_last and ends(r"(?i:(?:^|_|\.|basic|digest|plain)auth|credentials?|\.login)", name):
        yield from secret_at(text, match.start(1), "password")


_LINES = rf"(?:[ \t,]|{BREAK}{MARGIN})+(?:{QUOTE})?"
#: A name with its value or its type next, or else after its value.
_VALUE_BESIDE_A_NAME = (
    rf"""(?:(?i:name|key|type|id)(?:: |=|[ :=>"'\\]*["'])|(?:variable|output) \\*")"""
    rf"[\w./:-]*?({STEM}|SecureString)[\w./-]*"
    rf"""(?:{QUOTE} \{{|(?:{QUOTE})?{_LINES}(?:{_VALUE}|[Tt]ype)[ "'\\]*[:=]|{BREAK}- +valueFrom)"""
    rf"""|[Vv]alue[:="'\\]+ ?[^\s,]+{_LINES}(?i:name|key)[ :="'\\]+[\w./:-]*?((?i:pass|secret|token|key))"""
)
_TO_CONTENT = (
    rf"(?:{QUOTE}| \w+={QUOTE}\w*{QUOTE})?>(?:(?:{BREAK}{MARGIN})?[^<>\s\\`][^<>\n]*<\\*/|<!\[)"
    r"|<\\*/(?:key|name)>"
)
_TO_AN_ARGUMENT = (
    rf"""(?:\(|{QUOTE}, ?|{_OR_ELSE}){QUOTE}(?:[A-Za-z+/_ -]*[0-9][^\s"'\\]{{3}}|[A-Za-z]{{6,}}[0-9])"""
)
_PASSWORD_ARGUMENT = rf"""(?:Password\(|(?:PASSWORD|--password){QUOTE}, ?){QUOTE}[^\s"'\\]+{QUOTE}[)\],]"""

RULES = (
    Rule("value field beside a name", _VALUE_BESIDE_A_NAME, _value_field),
    Rule("XML element", _TO_CONTENT, _element, follows_a_name=True),
    Rule("argument", _TO_AN_ARGUMENT, _argument, follows_a_name=True, otherwise=_PASSWORD_ARGUMENT),
    Rule(
        "password after a user",
        rf"(?:[Aa]uth|[Cc]redentials?|login)(?: ?= ?)?\({_SCALAR}, ?({QUOTE})",
        _after_a_user,
    ),
)
