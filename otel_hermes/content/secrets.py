"""What secrets look like in text.

Each rule is an RE2 pattern, which runs in linear time, and a function that says how far the secret
reaches. That function reads only what it then claims, or a bounded stretch, so the whole stays linear.
Tool results are mostly JSON, often with JSON inside its strings, so every rule allows for quotes and
line breaks under any number of backslashes.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

MARK = "[REDACTED]"


class Found(NamedTuple):
    start: int
    end: int
    replacement: bytes = MARK.encode()


class Rule(NamedTuple):
    name: str
    pattern: str
    locate: Callable[[bytes, Any], Found | None]


_KEY_KINDS = "api|access|secret|private|signing|encryption|master|client|account|auth|licen[sc]e|subscription"
_STRONG = rf"pass(?:word|wd|phrase)s?|[_-]pass|[_-]pwd|secrets?|(?:{_KEY_KINDS})[_ -]?keys?|[_-]token"
_WORD = rf"{_STRONG}|token|credentials?|authorization|cookies?|auth|jwt"
_SUFFIX = (
    r"(?:[_-]?(?:[0-9]{1,3}|hash|value|data|base|prod|production|staging|dev|test|old|new|confirmation))?"
)
_KEY = rf"(?i:(?:{_WORD}){_SUFFIX})"
_QUOTE = r"""\\*["']"""
_GAP = r"(?:[ \t]|\\+t)*"
_WIDE_GAP = r"(?:\s|\\+[nrt])*"
# Where a short prefix such as sk- may begin: not inside a word, but after an escape or a colour code.
_EDGE = r"(?:^|[^A-Za-z]|\\[nrtbf]|[0-9]m|%[0-9][A-F])"

# A page token is no secret, and without it calls for different pages would look the same.
_CURSOR = re.compile(rb"""(?i:(?:page|next|continuation)[_-]?token)[\\"'\s:=\],]*(?:value)?\Z""")
_SECRET_NAME = re.compile(rf"(?:{_KEY}|(?i:^(?:pass|bearer|pw))|[A-Z0-9]_KEY)$")


def is_secret_name(name: str) -> bool:
    """Whether a key names a secret: `github_token` and `X-Api-Key` do, `max_tokens` does not."""
    return _is_secret_ending(name[-48:])


@functools.lru_cache(maxsize=4096)
def _is_secret_ending(ending: str) -> bool:
    ending = ending.rstrip()
    return bool(_SECRET_NAME.search(ending)) and not _CURSOR.search(ending.encode("utf-8", "replace"))


def _follows_a_cursor(text: bytes, match: Any) -> bool:
    start = match.start(1)
    return _CURSOR.search(text[max(0, start - 60) : start]) is not None


def _group(_: bytes, match: Any) -> Found:
    return Found(*match.span(1))


# ---- Values in quotes or brackets


@functools.lru_cache(maxsize=32)
def _closer(opener: bytes) -> re.Pattern[bytes]:
    """Finds a quote that is escaped exactly as deeply as `opener`."""
    depth = len(opener) - 1
    return re.compile(rb"(?<!\\)(?:\\{%d})*+\\{%d}%s" % (2 * depth + 2, depth, opener[-1:]))


_LINE_END = re.compile(rb"[\r\n]|(?<!\\)\\++n|\Z")
_AFTER_A_STRING = re.compile(rb"""[,:}\])](?:[\s"'\\,}\]]|\Z)""")
_BRACKET_OR_QUOTE = re.compile(rb"""[\[\]{}"']""")
_NUMBER = re.compile(rb"[-+.\deE]*")


def _line_end(text: bytes, start: int) -> int:
    found = _LINE_END.search(text, start)
    return found.start() if found else len(text)


def _under_quoted_key(text: bytes, match: Any) -> Found | None:
    """``"password": VALUE``, where JSON stays JSON."""
    if _follows_a_cursor(text, match):
        return None
    quote, opener = match.group(1), match.group(2)
    start, end = match.span(2)
    if opener[-1:] in b"\"'":
        close = _closer(opener).search(text, end)
        stop = close.end() - len(opener) if close else len(text)
        return Found(end, stop) if stop > end else None
    if opener in b"[{":
        stop = _container_end(text, start, quote)
        if stop - start <= 2:
            return None
    else:
        number = _NUMBER.match(text, start)
        stop = number.end() if number else end
    return Found(start, stop, quote + MARK.encode() + quote)


def _container_end(text: bytes, position: int, quote: bytes) -> int:
    depth = 0
    while token := _BRACKET_OR_QUOTE.search(text, position):
        position = token.end()
        if token[0] == quote[-1:]:
            close = _closer(quote).search(text, position)
            position = close.end() if close else len(text)
        elif token[0] in b"[]{}":
            depth += 1 if token[0] in b"[{" else -1
            if not depth:
                return position
    return len(text)


def _quoted_value(text: bytes, match: Any) -> Found | None:
    """``password = "VALUE"``."""
    opener, start = match.group(1), match.end()
    # In "Enter password: " the quote closes a string.
    if _AFTER_A_STRING.match(text, start) or _follows_a_cursor(text, match):
        return None
    if text.startswith(opener * 2, start):  # three quotes
        start += 2 * len(opener)
        stop = text.find(opener * 3, start)
        return Found(start, len(text) if stop < 0 else stop)
    close = _closer(opener).search(text, start, start + 4096)
    stop = close.end() - len(opener) if close else _line_end(text, start)
    return Found(start, stop) if stop > start else None


# ---- Values with no quotes

_BARE = re.compile(rb"""(?:[^\s"'\\&;,]++|\\++[^nrt"'\s]|[&;,](?![\w.%-]{1,40}=|[\s\\"'&]|\Z))*+""")
_CODE = re.compile(
    rb"[<{%\[]|\$(?![a-z]+[0-9])"  # a placeholder or a variable
    rb"|[A-Za-z_][A-Za-z_.]*(?:[0-9]+[a-z_.]*)?[(\[]"  # a call or a subscript
    rb"|(?:self|this|cls|args|os|env|process|config|settings|options|request)\."
    rb"|(?i:none|null|nil|undefined|true|false|str|string|bytes|int|bool|any|await|new|required|optional"
    rb"|(?:[a-z]+[_.])*(?:password|passwd|secret|token|api_?key))(?![^\s,;:)\\\"'|])"
)


def _bare_value(text: bytes, match: Any) -> Found | None:
    """``PASSWORD=VALUE``, up to the next blank, quote or parameter."""
    start = match.start(1)
    value = None if _follows_a_cursor(text, match) else _BARE.match(text, start)
    return Found(start, value.end()) if value and value.end() > start else None


def _bare_unless_code(text: bytes, match: Any) -> Found | None:
    start = match.start(1)
    if _CODE.match(text[start : start + 80]):
        return None
    found = _bare_value(text, match)
    return found if found and found.end - found.start >= 4 else None


_REST_OF_LINE = re.compile(rb"""(?:(?<=\w)=\\*+"(?![\s,}\]])[^"\r\n]*+"|[^\r\n"'\\])*+""")


def _rest_of_line(text: bytes, match: Any) -> Found | None:
    """A header, which can have quoted parts, or a pass phrase."""
    start = match.start(1)
    rest = None if _CODE.match(text[start : start + 80]) else _REST_OF_LINE.match(text, start)
    return Found(start, rest.end()) if rest else None


def _indented_block(text: bytes, match: Any) -> Found:
    """YAML's ``password: |`` and the lines under it."""
    lead, end = match.group(1), _line_end(text, match.end())
    while text.startswith(lead, end):
        end = _line_end(text, end + len(lead))
    return Found(match.end(), end)


# ---- Shapes

_PEM_END = re.compile(rb"-----END[A-Z0-9 ]{0,40}-----|-----BEGIN")
_PEM_BODY = re.compile(rb"(?:[A-Za-z0-9+/=\s|:,-]++|\\++[nr/])*+")


def _private_key(text: bytes, match: Any) -> Found:
    end = _PEM_END.search(text, match.end())
    if end is None or end[0] == b"-----BEGIN":  # cut short, so take what looks like its body
        end = _PEM_BODY.match(text, match.end(), end.start() if end else len(text))
    return Found(match.start(), end.end() if end else match.end())


_TAIL = r"[A-Za-z0-9_-]"
_PREFIXED = "|".join(
    (
        r"gh[pousr]_[A-Za-z0-9]{16,}",
        r"github_pat_\w{16,}",
        rf"(?:glpat|tvly|pplx|xai|pypi|fc)-[A-Za-z0-9_]{{16}}{_TAIL}*",
        rf"(?:xox[abeprs]|xapp)-{_TAIL}{{10,}}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        rf"AIza{_TAIL}{{20,}}",
        rf"GOCSPX-{_TAIL}{{16,}}",
        r"ya29\.[\w.-]{16,}",
        r"[sr]k_(?:live|test)_\w{10,}",
        r"(?:hf|npm|gsk|r8|whsec|ntn|shpat|dop_v1|lin_api|sk)_[A-Za-z0-9]{20,}",
        rf"SG\.{_TAIL}{{16,}}\.{_TAIL}{{16,}}",
        rf"eyJ{_TAIL}{{8,}}\.{_TAIL}{{2,}}(?:\.{_TAIL}*)+",
        r"AGE-SECRET-KEY-[A-Z0-9]+",
    )
)
_URL_PART = r"""[^\s/"\\]"""
_FLAG = rf"--(?i:[a-z-]*(?:{_STRONG}|token))"
_ASSIGN = rf"{_GAP}(?:=>|:=|[:=]){_GAP}"

_SLASH = r"\\*/"
_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
_QUOTED_KEY = rf"(?:{_KEY}|[A-Z0-9]_KEY|{_QUOTE}(?i:pass|bearer|pw))"
_SUBSCRIPT_OR_TYPE = rf"(?:{_QUOTE}\]|: ?\w+(?:\[\w+\])?)"
_USER_INFO = "|".join(
    (
        rf"""[^\s/"\\:@?#]*:{_URL_PART}+""",
        # A password with a slash in it, as against a port and a path.
        rf"""[^\s/"\\:@?#]+:[0-9]*[^\s/"\\0-9@]{_URL_PART}*(?:/{_URL_PART}+){{1,2}}""",
        rf"{_TAIL}{{16,}}",
    )
)
_MASKED = r"(?:sk[-_]|gh[pousr]_|github|xox.-|AKIA|AIza|hf_|eyJ|glpat-|xai-|gsk_)[\w-]{0,6}\.\.\.[\w-]{4}"

RULES = (
    # Hermes masks some tokens itself, but leaves their head and tail.
    Rule("token with a known prefix", rf"{_EDGE}({_PREFIXED}|sk-{_TAIL}{{16,}}|{_MASKED})", _group),
    Rule("Telegram bot token", rf"([0-9]{{6,12}}:AA{_TAIL}{{30,}})", _group),
    Rule(
        "webhook URL",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})",
        _group,
    ),
    Rule("PEM private key", r"-----BEGIN[A-Z0-9 ]* PRIVATE KEY(?: BLOCK)?-----", _private_key),
    Rule("credentials in a URL", rf":{_SLASH}{_SLASH}({_USER_INFO})@{_URL_PART}", _group),
    Rule(
        "Authorization or Cookie header",
        r"""(?i:authorization|cookie)[ \t]*:[ \t]*([^\s"'\\\[][^\r\n"'\\]{3})""",
        _rest_of_line,
    ),
    Rule(
        "bearer token",
        r"(?i:bearer)[ \t]+((?:[A-Za-z_.-]*[0-9][\w.~+/-]{5}|[\w.~+/-]{16})[\w.~+/=-]*)",
        _group,
    ),
    Rule("basic credentials", r"Basic ([A-Za-z0-9+/]{6,}=+|[A-Za-z]+[0-9][A-Za-z0-9+/]{8,}=*)", _group),
    Rule(
        "password after --user",
        rf"""(?:\s-u ?|--user[ =])(?:{_QUOTE})?[\w.@-]*:([0-9]*[^\s"'\\$0-9][^\s"'\\]*)""",
        _group,
    ),
    Rule(
        "JSON container or number under a key",
        rf"{_KEY}({_QUOTE}){_GAP}:{_WIDE_GAP}([\[{{0-9-])",
        _under_quoted_key,
    ),
    Rule(
        "JSON string under a key", rf"{_QUOTED_KEY}({_QUOTE}){_GAP}:{_WIDE_GAP}({_QUOTE})", _under_quoted_key
    ),
    Rule(
        "JSON name and value pair",
        rf"{_QUOTED_KEY}{_QUOTE},{_WIDE_GAP}{_QUOTE}[Vv]alue({_QUOTE}):{_WIDE_GAP}({_QUOTE})",
        _under_quoted_key,
    ),
    Rule(
        "quoted assignment",
        rf"(?:(?:{_KEY}|[A-Z0-9]_KEY)(?:{_SUBSCRIPT_OR_TYPE}{_GAP}={_GAP}|{_ASSIGN})[br]?"
        rf"|{_FLAG} +)({_QUOTE}|`)",
        _quoted_value,
    ),
    Rule(
        "variable or query parameter",
        rf"""(?:(?:PASS(?:WORD|WD|PHRASE)|_PASS|_PWD|; ?P[Ww][Dd]|SECRET|TOKEN|_KEY|APIKEY)(?i:{_SUFFIX})="""
        rf"""|[?&](?i:key|sig|(?:x-[a-z]+-)?signature|[a-z_]*(?:{_WORD}))=)([^\s"'\\$=\[{{])""",
        _bare_value,
    ),
    Rule("command-line flag", rf"""{_FLAG} +([^\s"'\\-])""", _bare_unless_code),
    Rule(
        "unquoted assignment",
        rf"{_KEY}{_ASSIGN}([A-Za-z_.]*[0-9!@#%^*+/~?\x80-\xff-]|[A-Za-z]{{12}}|[A-Za-z_]+\$|\$[a-z]+[0-9])",
        _bare_unless_code,
    ),
    Rule(
        "plain word under a strong key",
        rf"""(?i:(?:{_STRONG}){_SUFFIX}){_ASSIGN}([A-Za-z_]{{4,}})(?:[\s"'\\&;,]|$)""",
        _bare_unless_code,
    ),
    Rule("pass phrase", r"(?i:pass(?:word|phrase)): +([A-Za-z]+ [A-Za-z]+)", _rest_of_line),
    Rule("YAML block", rf"{_KEY}: [|>][-+]?({_BREAK} +)", _indented_block),
    Rule(
        "YAML value on the next line",
        rf"(?i:{_STRONG}):{_BREAK} +([A-Za-z]*[0-9][\w+/=.!@-]{{3,}})(?:{_BREAK}|$|{_QUOTE})",
        _group,
    ),
    Rule("XML element", rf"{_KEY}>([^<>\s\\][^<>\r\n]*)<{_SLASH}", _group),
)
