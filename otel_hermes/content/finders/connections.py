"""Secrets in what opens a connection: URLs, connection strings and HTTP headers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from otel_hermes.content import syntax
from otel_hermes.content.finders.assignments import secret_at
from otel_hermes.content.names import Secrecy
from otel_hermes.content.randomness import holds_generated, is_words
from otel_hermes.content.rules import Found, Rule, begins, has, is_all, passed, regex
from otel_hermes.content.source_code import is_code
from otel_hermes.content.syntax import GAP, LINE_END, LINE_START
from otel_hermes.content.values import is_stand_in

_URL_PART = r"""[^\s/"\\]"""
_USER_INFO = "|".join(
    (
        rf"""[^\s/"\\:?#]*:{_URL_PART}+|[^\s/"\\:@?#]+:""",
        # A password with a slash in it, as against a port and a path.
        rf"""[^\s/"\\:@?#]+:[0-9]*[^\s/"\\0-9@]{_URL_PART}*(?:/{_URL_PART}+){{1,2}}""",
        r"[A-Za-z0-9_-]{16,}",
    )
)


def _user_info(text: str, match: Any) -> Iterator[Found]:
    """The password, and the user if that is a token."""
    start, end = match.span(1)
    user, _, password = text[start:end].partition(":")
    if is_all(r"(?i)\[?user(?:name)?\[?:pass(?:word|wd)?\]?", text[start:end]):
        return
    if holds_generated(user[:200]) or (len(user) >= 16 and not password and not is_stand_in(user)):
        yield Found(start, start + len(user))
    if password and not is_stand_in(password):
        yield Found(end - len(password), end)


def _oracle_address(text: str, match: Any) -> Iterator[Found]:
    if not is_stand_in(text[slice(*match.span(1))]):
        yield Found(*match.span(1))


def _go_address(text: str, match: Any) -> Iterator[Found]:
    user = regex(r"""\w:([^\s"'\\:]+)\Z""").search(text, max(0, match.start() - 1024), match.start())
    if user and not is_stand_in(user[1]):
        yield Found(*user.span(1))


def _pgpass(text: str, match: Any) -> Iterator[Found]:
    """host:port:database:user:password, alone on its line."""
    yield passed(match.start() + 1)
    start = match.start(1)
    before = syntax.line_before(text, start)
    fields = regex(rf"{LINE_START}(?:[\w.-]+|\*):(\d+|\*)(?::[^:]+){{2}}:\Z").search(before)
    line = regex(rf"""((?:[^\s"\\]|\\+[^nr"]){{1,200}}+)(?:{LINE_END}|\\*")""").match(text, start)
    if not fields or not line or is_stand_in(line[1]) or line[1] == "password" or "arn:" in before:
        return
    # An IPv6 address, and a line that grep found in a file, have as many colons.
    is_other = has(r"(?::[0-9a-f]+){3}:$|\.(?:py|[jt]s|go|txt|log|md|json|csv|ya?ml):", fields[0])
    if fields[1] in ("*", "5432") or not is_other:
        yield Found(*line.span(1))


_PARAMETER = r"""([\w.%\[\]-]++)=(?:(\\*+")(?![\s,}\]])([^"\r\n]*?)\2|((?:[^\s"'\\;,`]|,(?=\w)|\\+/)*+))"""
_SCHEME = r"[A-Za-z][A-Za-z-]{1,10}|(?:[A-Z][a-z]+-?){2,3}|AWS4-\S{1,30}|OAuth2"
_COOKIE_ATTRIBUTES = frozenset(("path", "domain", "expires", "max-age", "samesite", "priority", "version"))
_PUBLIC_PARAMETERS = frozenset(("realm", "uri", "qop", "nc", "algorithm", "signedheaders", "username"))


def _parameters(text: str, position: int, between: str, kept: frozenset[str]) -> Iterator[Found]:
    while parameter := regex(_PARAMETER).match(text, position):
        start, end = parameter.span(3 if parameter[2] else 4)
        value = text[start:end]
        if value and parameter[1].lower() not in kept and not is_stand_in(value):
            yield Found(start, end)
        yield passed(parameter.end())
        if not (gap := regex(between).match(text, parameter.end())):
            return
        position = gap.end()


def _cookie(text: str, match: Any) -> Iterator[Found]:
    # Between two cookies there can be the rest of a date, and flags such as HttpOnly.
    between = r"(?:, \d\d[\w :-]{1,30})?(?:; *\w{1,20}(?=;))*[;,] *"
    return _parameters(text, match.start(1), between, _COOKIE_ATTRIBUTES)


def _authorization(text: str, match: Any) -> Iterator[Found]:
    start = match.start(1)
    line = syntax.rest_of_line(text, start)
    scheme = regex(rf"({_SCHEME}) +(?![\s=|]|- )(?=.)").match(line)
    if not scheme:
        is_prose = begins(r"/?[A-Za-z]{1,11}[.,`]* |(?i:bearer|basic|token)\b(?![-_:=])", line)
        if not is_prose and not is_code(line, "authorization", Secrecy.STRONG, ": "):
            yield from secret_at(text, start, "authorization")
        return
    start += scheme.end()
    if not is_all("(?i)bearer|basic", scheme[1]) and regex(r"""[\w-]{1,40}=(?:\\*")?\w""").match(text, start):
        yield from _parameters(text, start, " *[,;] *| ", _PUBLIC_PARAMETERS)
        return
    word = text[start : syntax.word(text, start, 200).end]
    if is_all("(?i)bearer|basic|token|bot|api-?key", scheme[1]):
        is_prose = is_all(
            r"(?i)(?:tokens?|keys?|header|credentials?|scheme|auth|instead|and|or|for|with)\W?", word
        )
    else:
        is_prose = len(word) < 12 and is_words(word)
    if not is_prose:
        yield from secret_at(text, start, "authorization")


RULES = (
    Rule("credentials in a URL", rf":\\*/\\*/({_USER_INFO})@{_URL_PART}", _user_info),
    Rule("Go's MySQL address", r"@(?:tcp|unix)\(", _go_address),
    Rule("Oracle address", r"""(?:oracle:\w+:|sqlplus (?:-\w+ )*)\w+/([^\s"'\\@]+)""", _oracle_address),
    Rule(".pgpass line", r":(?:[0-9]{4,5}|\*):[A-Za-z*][\w-]*:[A-Za-z*][\w.@-]*:(\S)", _pgpass),
    Rule("Cookie header", rf"""(?i:cookie){GAP}:{GAP}([\w.%-]+=)""", _cookie),
    Rule("Authorization header", rf"""(?i:authorization){GAP}:{GAP}([^\s"'\\\[])""", _authorization),
)
