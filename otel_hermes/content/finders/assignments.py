"""A secret right after its name: `password = "..."`, `TOKEN=...`, `"api_key": "..."`, `?key=...`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from otel_hermes.content import syntax
from otel_hermes.content.names import SUFFIX, TELLING, Secrecy, secrecy
from otel_hermes.content.randomness import holds_generated, is_words
from otel_hermes.content.rules import MARK, Found, Rule, begins, ends, is_all, passed, regex
from otel_hermes.content.source_code import MADE_UP, NAME_IN_CODE, is_code
from otel_hermes.content.syntax import BREAK, GAP, LINE_START, MARGIN, OPENER, QUOTE
from otel_hermes.content.values import is_secret, is_sentence

_TYPE = r"(?:: ?&?[\w.]+(?:\[[\w |]+\])?(?: \| \w+)?| string)"
_SIGN = "(?:=>|[:?]?=|:)"
_STRING_PREFIX = "(?:[bru@]|rb|br)?"
#: All that stands between a name and its value.
_JOINT = (
    rf"(?P<quote>{QUOTE})?(?:\]|{_TYPE}(?= ?= ?{_STRING_PREFIX}{OPENER}))?{GAP}(?P<sign>===?|{_SIGN})"
    rf"(?:{GAP}{BREAK}{MARGIN}(?={QUOTE}[^\"'\\]))?{GAP}(?:(?P<prefix>{_STRING_PREFIX}|f)(?={OPENER}))?"
)
_PHRASE = r"""[A-Za-z][A-Za-z-]*(?: +(?![#(|]|&&|>)(?:[^\s"'\\]|'(?=\w))+)+"""
#: After a colon with no blank: more of a path in code or of a URN, a scope, or a permission.
_QUALIFIED = r":|//|[a-z0-9.-]{1,12}:|(?:read|write)\b|(?:Get|List|Create|Delete|Update|Put|Batch)[A-Z][a-z]"
_HEADER = r"(?i).*(?:authorization (?:[a-z-]{1,11}|AWS4\S+) +\S|cookie [\w.%-]+=[^\s=,;])"


def secret_at(text: str, start: int, name: str, level: Secrecy | None = None) -> Iterator[Found]:
    """The value that begins at `start`, with or without a quote, if it is a secret."""
    if not (value := syntax.value_at(text, start)):
        return
    # Of ${NAME:-default}, only the default can be a secret.
    if default := regex(r"\$\{[\w.]+:[-=]?([^{}?]+)\}").fullmatch(text, *value):
        value = syntax.Span(*default.span(1))
    if is_secret(text[value.start : value.end], name, level):
        yield Found(*syntax.whole(text, value))


def _assignment(text: str, match: Any) -> Iterator[Found]:
    start, end = syntax.name_around(text, match.start())
    yield passed(end)
    name = text[start:end]
    if not (level := secrecy(name)) or not (joint := regex(_JOINT).match(text, end, end + 400)):
        return
    position, quote, lead = joint.end(), joint["quote"], syntax.line_before(text, start)
    if _is_in_doubt(lead, name, joint, text[position : position + 200]):
        level = Secrecy.FAINT
    if regex(OPENER).match(text, position):
        yield from secret_at(text, position, name, level)
    elif quote and (number := regex(r"-?[0-9][0-9.eE+-]*+(?!\w)").match(text, position)):
        if is_secret(number[0], name, level):
            yield Found(*number.span(), quote + MARK + quote)  # JSON stays JSON
    elif lead.endswith("${") and joint["sign"] == ":":
        default = regex(r"""-?+([^\s{}?+$"'\\][^\s{}"'\\]{0,200})\}""").match(text, position)
        if default and is_secret(default[1], name, level):
            yield Found(*default.span(1))
    elif joint[0] == "=" and (name.isupper() or name[0] == "-" or lead.endswith(("?", "&", ";"))):
        yield from _variable(text, position, name, level)
    elif not joint["sign"].startswith("=="):
        yield from _unquoted(text, lead, name, level, joint)


def _is_in_doubt(lead: str, name: str, joint: re.Match[str], after: str) -> bool:
    """Whether the name's surroundings say that what follows need not be its value."""
    if joint["sign"].startswith("==") or (joint["quote"] and ends(r"\? *\\*.", lead[-8:])):
        return True  # a comparison, or a choice between two strings
    if joint["prefix"] == "f" or after.startswith("`"):
        return begins(r"""\\*.[^"'`\n]*\{""", after)  # a template
    if name.lower() == "pass" and joint[0].startswith(":"):  # `PASS: test_login`, `second pass: sorting`
        return name != "pass" or (ends(r"\w ", lead[-2:]) and not begins("[A-Za-z]*[0-9!@#]", after))
    return False


def _variable(text: str, position: int, name: str, level: Secrecy) -> Iterator[Found]:
    """An environment variable, a flag or a parameter, whose value is never a bare name in code."""
    line = syntax.rest_of_line(text, position)
    is_argument = name[0] != "-" and begins(rf"(?=[\w$]*[._]){NAME_IN_CODE}(?:, |,$|[)(\[])", line)
    if (is_argument or line[:1] in "$[{(") and is_code(line, name, level, "="):
        return
    if not line.startswith("[^"):  # which is a pattern that looks for one
        yield from secret_at(text, position, name, Secrecy.STRONG if level == Secrecy.WEAK else level)


def _unquoted(text: str, lead: str, name: str, level: Secrecy, joint: re.Match[str]) -> Iterator[Found]:
    """YAML, INI, a header, a line of a log; or else code or prose."""
    position = joint.end()
    line = syntax.rest_of_line(text, position)
    if is_code(line, name, level, joint[0]) or _is_something_else(lead, name, level, joint[0], line):
        return
    first = line[: syntax.word(text, position, len(line)).end - position]
    if is_words(first):
        if first.isidentifier() and _is_in_a_statement(lead, name, level, joint, first):
            return
        if joint[0] != "=" and (phrase := regex(_PHRASE).match(line)):
            # "API keys: see the page", "secrets: stored apart"
            is_heading = level < Secrecy.PASSWORD and len(first) < 16 and (name.endswith("s") or " " in name)
            if (is_heading or is_sentence(phrase[0], level)) and not holds_generated(phrase[0]):
                return
            is_all_secret = ends(rf"{LINE_START}(?:- )?", lead) or not is_sentence(phrase[0], Secrecy.WEAK)
            if level == Secrecy.PASSWORD and is_all_secret:
                yield Found(position, position + phrase.end())
                return
    if len(first) >= 4 or first.startswith("${"):
        yield from secret_at(text, position, name, level)


def _is_something_else(lead: str, name: str, level: Secrecy, joint: str, line: str) -> bool:
    if joint == ":" and lead.endswith("/"):
        return begins("[0-9]+:|[a-z_-]+:x:", line)  # a file that grep names
    if joint == ":" and (
        ends(r"\b[au]rn:\S*", lead) or (level < Secrecy.PASSWORD and begins(_QUALIFIED, line))
    ):
        return True
    is_documentation = ends(r":(?:param|type|arg|i?var|key|keyword) (?:\S+ )?", lead[-40:])
    # These two headers have rules of their own.
    return joint[0] == ":" and (is_documentation or begins(_HEADER, f"{name} {line[:60]}"))


def _is_in_a_statement(lead: str, name: str, level: Secrecy, joint: re.Match[str], word: str) -> bool:
    if joint["quote"]:
        return joint["sign"] == ":"  # in a dict
    if joint[0] != " = ":
        return False
    is_indented = lead.endswith("    ") or name.startswith("self.")
    if is_indented and level < Secrecy.PASSWORD and "_" in word and not begins(MADE_UP, word):
        return True
    return lead.endswith(", ") and is_all(rf'(?:.*")?{MARGIN}(?:[\w.]+, )+', lead)  # `user, password = pair`


def _parameter(text: str, match: Any) -> Iterator[Found]:
    yield from secret_at(text, match.end(), "parameter", Secrecy.WEAK)


# A match costs a second scan, so these patterns leave out the commonest code: `token = next()`, `key=""`.
_ASSIGN = rf"(?:{QUOTE}\]?)?{GAP}{_SIGN}{GAP}"
_STRING = (
    rf"""{_STRING_PREFIX}(?:{QUOTE}|`)"""
    rf"""(?:[^"'\\`*]|\\+[^"'\\]|\*+[^"'\\*]|\\+"[^\s",)}}\\]|'\w|{QUOTE}{QUOTE}[^"'])"""
)
_END = r"""(?:[\s"'\\&;]|$)"""
_UNLIKE_A_NAME = (
    r"[A-Za-z_.]*[0-9!@#%^*+/~?\x80-\xff-]|[A-Za-z]{12,}(?:[^\w(\[]|_|$)|[A-Za-z_]+\$"
    rf"|[A-Za-z]*[$(\[{{<&|][A-Za-z]*[0-9]\w{{3}}|\$\{{\w+:|[A-Za-z]+{QUOTE}(?:[A-Za-z]*[0-9]|[A-Za-z]{{6}})"
)
_AFTER_A_NAME = (
    rf"{_ASSIGN}(?:{_STRING}|{_UNLIKE_A_NAME}|f{QUOTE}[\w -]*[0-9])"
    rf"""|(?:{_TYPE} ?= ?{_STRING_PREFIX}|(?:{QUOTE}:| =){GAP}{BREAK}{MARGIN}){QUOTE}[^"'\\]"""
    rf"| ===? {QUOTE}[\w-]*[0-9]"
)
#: Of a word other than None, True and False.
_START = "(?:[A-EG-MO-SU-Za-z_]|N[^o]|No[^n]|T[^r]|Tr[^u]|F[^a]|Fa[^l]|(?:Non|Tru|Fal)[A-Za-z_]{3})"
#: Such a word of four letters or more, unless it ends like `api_key` or `access_token`.
_PLAIN_WORD = (
    rf"{_START}[A-Za-z_]+(?:[A-Za-z_][A-Za-mo-xz_]|[^e\W][yn]|[^k\W]e[yn]|[^_\W]key|[^o\W]ken|[a-z]token"
    "|(?:et|er|st|ev|y)_key)"
)
_WITH_OTHER_NAMES = "|".join(
    (
        rf"(?i:{TELLING}|[_-]token){SUFFIX}{GAP}{_SIGN}{GAP}"
        rf"(?:{_PLAIN_WORD}(?:{_END}|,\w)|{_START}[A-Za-z]{{3,}}[,)]|(?:my|super|dev)_\w+,)",
        rf"(?i:password){GAP}{_SIGN}{GAP}(?:[A-Za-z]*[(\[{{<&|]\w+{_END}|[A-Za-z]{{1,3}} [a-z])",
        # A variable, a flag or a parameter.
        r"(?:(?:PASS|PWD|SECRET|TOKEN|KEY)[A-Z0-9_]*|[?&;-]\w*"
        r"""(?i:pass|password|pwd|secret|token|key|auth|authorization|cookie|jwt|credentials?))=[^\s"'\\`]""",
        # A name that is faint or has a suffix, and a value with a digit.
        rf"(?:(?i:password|secret|token|key)[_A-Z-][\w-]*|[_-](?i:key)|Key){_ASSIGN}(?:{QUOTE})?"
        r"(?:[A-Za-z+/_-]*[0-9][\w+/-]{4}|[A-Za-z+/_-]{6,}[0-9])",
    )
)

RULES = (
    Rule("value after a name", _AFTER_A_NAME, _assignment, follows_a_name=True, otherwise=_WITH_OTHER_NAMES),
    Rule("query parameter", r"[?&](?i:key|sig|(?:x-[a-z]+-)?signature)=", _parameter),
)
