"""Secrets that their own shape gives away."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from otel_hermes.content.randomness import holds_generated, is_words
from otel_hermes.content.rules import Found, Rule, has, is_all, passed, regex
from otel_hermes.content.syntax import BREAK, MARGIN

# Where a short prefix such as sk- may begin: not inside a word, but after an escape or a colour code.
_EDGE = r"(?:^|[^A-Za-z]|\\[nrtbf]|[0-9]m|%[0-9][A-F])"
_TAIL = r"[A-Za-z0-9_-]"
#: Prefixes that also begin ordinary names, and those that do not.
_COMMON_PREFIX = "(?:hf|npm|gsk|r8|whsec|ntn|shpat|dop_v1|lin_api|sk|sbp)_|(?:tvly|pplx|xai|pypi|fc)-"
_RARE_PREFIX = (
    r"gh[pousr]_|github_pat_|gl(?:pat|rt)-|xox[abeprs]-|xapp-|sk-|A[KS]IA|AIza|GOCSPX-|hv[sb]\.|dckr_pat_|ya29\."
    r"|[sr]k_(?:live|test)_|SG\.|eyJ|AGE-SECRET-KEY-"
)
#: Hermes masks some tokens itself, but leaves their head and tail.
_MASKED = r"\.\.\.[\w-]{4}"
_TOKEN = "|".join(
    (
        rf"(?:{_COMMON_PREFIX}|{_RARE_PREFIX}|github|sk_)[\w-]{{0,6}}{_MASKED}",
        rf"(?:{_COMMON_PREFIX})(?:(?<=_)[A-Za-z0-9]{{20,}}|(?<=-)\w{{16}}{_TAIL}*)",
        r"A[KS]IA[A-Z0-9]{16}",
        r"ya29\.[\w.-]{16,}",
        rf"SG\.{_TAIL}{{16,}}+\.{_TAIL}{{16,}}",
        rf"eyJ{_TAIL}{{8,}}+\.{_TAIL}{{2,}}+(?:\.{_TAIL}*)+",
        rf"(?:xox.-|xapp-|[sr]k_(?:live|test)_){_TAIL}{{10,}}",
        rf"(?!A[KS]IA|SG|eyJ)(?:{_RARE_PREFIX}){_TAIL}{{16,}}",
    )
)
_NO_TOKEN = r"(?:[a-z]+[-_]|AIza|AKIA){1,4}(?:x[x-]+|X+|your[-_][a-z_-]+|(?:ecdsa-sha2|ssh-ed25519)[\w-]*)"


def _basic(text: str, match: Any) -> Iterator[Found]:
    credentials = text[slice(*match.span(1))]
    if credentials.endswith("=") or not is_words(credentials[:200]):
        yield Found(*match.span(1))


def _token(text: str, match: Any) -> Iterator[Found]:
    """Unless it is a stand-in, such as `sk-your-key-here` or `ghp_xxxxxxxxxxxxxxxx`."""
    start = match.start(1)
    if token := regex(_TOKEN).match(text, start):
        if not is_all(_NO_TOKEN, token[0][:200]):
            yield Found(*token.span())
    elif header := regex(rf"eyJ{_TAIL}*").match(text, start):
        yield passed(header.end() - 24)  # so as not to read the same run from each `eyJ` in it


def _bot_token(text: str, match: Any) -> Iterator[Found]:
    whole = regex(rf"[0-9]{{6,12}}:AA{_TAIL}{{30,}}")
    if token := whole.search(text, max(0, match.start() - 11), match.end()):
        yield Found(*token.span())


def _long_group(_: str, match: Any) -> Iterator[Found]:
    if match.end(1) - match.start(1) >= 16:
        yield Found(*match.span(1))


def _after_a_scheme(text: str, match: Any) -> Iterator[Found]:
    """`Bearer abc123`, but not `Bearer authentication-scheme`."""
    token = text[match.start(1) : match.end(1)].rstrip(".")
    is_prose = len(token) < 60 and is_words(token) and has("(?i)token|auth|your|key", token)
    if len(token) >= 6 and not is_prose:
        yield Found(*match.span(1))


_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\\"]*+"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\+/)"
#: In source code, the lines of a key can be strings.
_NEXT_LINE = rf"""(?:\\*+["'])?[ +,\\]{{0,4}}?{BREAK}(?>{MARGIN})(?:# |b?\\*+["'])?"""
_SHORT_LINE = rf"""(?![A-Z]?[a-z]++(?!{_BASE64})){_BASE64}++(?![^\r\n\\"']|\\*+["']\w)"""
_LONG_LINE = rf"{_BASE64}{{16,}}+"
_KEY_BODY = rf"(?: ?{_LONG_LINE}|(?:{_NEXT_LINE}){{1,3}}(?:{_KEY_HEADER}|{_LONG_LINE}|{_SHORT_LINE}))*+"


def _private_key(text: str, match: Any) -> Iterator[Found]:
    start, body = match.span()
    end = regex(r"-----END[A-Z0-9 ]{0,40}-----|-----BEGIN").search(text, body)
    if end and end[0] != "-----BEGIN":
        inside = text[body : min(end.start(), body + 600)]
        # Source code that only names both lines has no key between them.
        is_plain = is_all(r"(?=.*\w)(?:[A-Za-z0-9+/=\s|:,-]|\\+/)*+", regex(BREAK + MARGIN).sub(" ", inside))
        if is_plain or any(map(holds_generated, regex("[A-Za-z0-9+/]{20,}").findall(inside))):
            yield Found(start, end.end())
            return
    cut_short = regex(_KEY_BODY).match(text, body, end.start() if end else len(text))
    if cut_short and cut_short.end() > body:
        yield Found(start, cut_short.end())


RULES = (
    Rule(
        "token with a known prefix",
        rf"{_EDGE}((?:{_COMMON_PREFIX})(?:[A-Za-z0-9]{{10}}|[\w-]*{_MASKED})"
        rf"|github\w?{_MASKED}|(?:{_RARE_PREFIX})[\w.-]{{7}})",
        _token,
    ),
    Rule("Telegram bot token", rf"[0-9]:AA{_TAIL}{{4,}}", _bot_token),
    Rule(
        "webhook URL",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)",
        _long_group,
    ),
    Rule("password hash", r"(\$(?:2[aby]|apr1|[156y]|argon2id?)\$[\w./=,]+\$[\w./+$=,]+)", _long_group),
    Rule("PEM private key", r"-----BEGIN[A-Z0-9 ]* PRIVATE KEY(?: BLOCK)?-----", _private_key),
    Rule(
        "bearer token",
        r"(?i:bearer)[ \t]+((?:[A-Za-z_.-]*[0-9]|[\w.~+/-]{16})[\w.~+/=-]*)",
        _after_a_scheme,
    ),
    Rule(
        "basic credentials",
        r"Basic ([A-Za-z0-9+/]{6,}=+|[A-Za-z+/]*[0-9][A-Za-z0-9+/]{8,}=*|[A-Za-z+/]{20,})",
        _basic,
    ),
)
