"""Secrets with only a blank before them: in commands, SQL, .netrc, Dockerfiles and servers' settings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from otel_hermes.content import syntax
from otel_hermes.content.finders.assignments import secret_at
from otel_hermes.content.names import STEM, Secrecy, secrecy
from otel_hermes.content.randomness import holds_generated, is_words
from otel_hermes.content.rules import Found, Rule, begins, ends, has, is_all, passed, regex
from otel_hermes.content.syntax import BREAK, LINE_END, LINE_START, MARGIN, QUOTE
from otel_hermes.content.values import is_secret, is_stand_in

_BLANK = r"(?:[ \t]|\\+t)+"
#: The rest of one command, which a backslash can carry over to the next line.
_ARGUMENTS = r"(?:\\(?:\r?\n|(?:\\++r)?\\++n)(?:[0-9]+\|)?|[^\n|;&\\]|\\++[^n\n])*?"
#: A program, and what stands between it and its secret.
_PROGRAMS = {
    "(?:mysql|mariadb)[a-z-]*|7za?": rf"{_ARGUMENTS} -p(?=\S)",
    "sshpass": " +-p *",
    "(?:docker|podman|registry|az|oc|cf) login|mongo[a-z]*": rf"{_ARGUMENTS} -p +",
    "redis-cli": rf"{_ARGUMENTS} (?:-a|AUTH) +",
    "sqlcmd|bcp|zip|mosquitto_[ps]ub|ipmitool": rf"{_ARGUMENTS} -P *",
    "ldap(?:search|add|modify|delete|whoami)": rf"{_ARGUMENTS} -w +",
    "htpasswd": r" +-(?=\w*b)(?:\w*n\w*|\w+ +\S+) +\S+ +",
    "secret set": rf"{_ARGUMENTS} (?:--value|--body|-b)[ =]",
    # A long value puts the type out of sight.
    "put-parameter": rf"(?={_ARGUMENTS}(?i:secure|{STEM}|--value[ =]\S{{200}})){_ARGUMENTS} --value[ =]",
    "secret generic": rf"{_ARGUMENTS} --from-literal[ =](?!\S*(?i:user|name|host)\w*=)[\w.-]+=",
}
#: What follows a flag in a program's help, and in prose about it.
_IN_HELP = (
    rf"[A-Z_]*(?:PASS|SECRET|TOKEN|KEY)[A-Z_]*|{STEM}(?:word)?|TEXT|STRING|VALUE"
    r"|[\[{<][A-Za-z_,|\[\]<>{}.-]*|(?:flags?|options?|argument|when|instead|with|string|first)\W*"
)
_SETTER = r"(?:\b|\\t)(?:[sS]et(?:[eE]nv|x| -\w+)?|config(?: --\w+)?|ENV) +(?:\S+:)?"
_NETRC = rf"(?:machine|login){_BLANK}\S+{_BLANK}"


def _program(text: str, match: Any) -> Iterator[Found]:
    start, end = match.span(1)
    between = next(after for name, after in _PROGRAMS.items() if is_all(name, text[start:end]))
    position = end
    while found := regex(between).match(text, position, end + 400):
        position = found.end()
        # Not the next flag, nor the ports in `docker run --name mongo -p 27017:27017`.
        if not regex("-|[0-9.]+:[0-9]+").match(text, position):
            yield from secret_at(text, position, "password")
    yield passed(position)


def _password(text: str, match: Any) -> Iterator[Found]:
    return secret_at(text, match.start(1), "password")


def _piped(text: str, match: Any) -> Iterator[Found]:
    """`echo SECRET | docker login --password-stdin`."""
    before = syntax.line_before(text, match.start())
    if echo := regex(r"(?:echo|printf) +(?:-n +|\S{0,4}%s\S{0,8} +)?(?=[^|]+\|[^|]*\Z)").search(before):
        start = match.start() - len(before) + echo.end()
        user = regex(rf"(?:{QUOTE})?[\w.-]+:").match(text, start) if match.group() == b"chpasswd" else None
        yield from secret_at(text, user.end() if user else start, "password")


def _after_user(text: str, match: Any) -> Iterator[Found]:
    password = text[slice(*match.span(1))]
    if not is_stand_in(password) and not is_all(r"(?:gid|group)\W*", password):
        yield Found(*match.span(1))


def _flag(text: str, match: Any) -> Iterator[Found]:
    name, position = text[slice(*syntax.name_around(text, match.end(1) - 1))], match.end() - 1
    if not begins("--?+(?!(?:no|ask|use|with|show|skip|prompt)-)", name):
        return
    if word := text[position : syntax.word(text, position, 200).end]:
        is_prose = secrecy(name) < Secrecy.PASSWORD and len(word) < 6 and is_words(word)
        if len(word) < 4 or is_prose or (is_all(_IN_HELP, word) and not holds_generated(word)):
            return
    yield from secret_at(text, position, name)


def _sql(text: str, match: Any) -> Iterator[Found]:
    start = match.start()
    statement = r"(?i:(?:(?:create|alter) (?:user|role)|grant )[^;]*|with )"
    if text[start + 1].isupper() or ends(statement, text[max(0, start - 120) : start]):
        yield from _password(text, match)


def _setting(text: str, match: Any) -> Iterator[Found]:
    """`password SECRET`, after a word that sets it or as a line of its own."""
    start, end = syntax.name_around(text, match.start(match.lastindex))
    yield passed(end)
    name, before = text[start:end], syntax.line_before(text, start)
    if not secrecy(name) or not (blank := regex(_BLANK).match(text, end)):
        return
    if ends(f"{_SETTER}|{_NETRC}", before):
        line = syntax.rest_of_line(text, blank.end())
        is_prose = begins(r"\(|[A-Za-z]+(?:[.,:]| (?!login|account|machine)[a-z])|[a-z]{1,4}(?: |$)", line)
        is_sure = name.isupper() or has("machine|login|config", before)
        if not is_prose and (is_sure or not is_words(line.partition(" ")[0])):
            yield from secret_at(text, blank.end(), name)
    elif secrecy(name) >= Secrecy.STRONG and name != "pass" and ends(f"{LINE_START}(?:# ?)?", before):
        yield from _line_of_its_own(text, start, name, blank.end())


def _line_of_its_own(text: str, start: int, name: str, position: int) -> Iterator[Found]:
    only_word = rf"""({QUOTE})?([^\s"'\\=:(][^\s"'\\]{{3,200}}?)(?(1)\1);?(?:{LINE_END}|\\*"[,}}])"""
    if not (line := regex(only_word).match(text, position)):
        return
    quote, word = line.groups()
    in_netrc = has(rf"(?:machine|login){_BLANK}\S+{BREAK}", text[max(0, start - 120) : start])
    is_a_type = is_words(word) or has(r"[\[\]*().]", word)  # as in a Go struct
    is_setting = quote or in_netrc or name == "requirepass" or (has("[0-9]", word) and not is_a_type)
    if is_setting and is_secret(word, name):
        yield Found(*line.span(2))


_AFTER_A_BLANK = (
    rf"((?:PASS|SECRET|TOKEN|KEY)[A-Z_]*|(?i:pass(?:word|wd)?|secret|token|[_-]key|apikey)){_BLANK}"
    rf"(?:{QUOTE})?(?:[A-Za-z_!@#+/-]*[0-9][^\s\\]{{3}}|[A-Za-z_!@#+/-]{{4,}}[0-9]|[A-Za-z+/]{{16}})"
    rf"|(?:(?:login|machine){_BLANK}[^\s\\]+(?:{_BLANK}|{BREAK}{MARGIN})(password)|(requirepass)"
    rf"|(?:define|set|ENV) [A-Z_]*(PASS|SECRET|TOKEN|KEY)[A-Z_]*){_BLANK}\S"
)

RULES = (
    Rule("program's option", rf"({'|'.join(_PROGRAMS)})(?: [^\s\\]+){{0,2}} +(?:-|\\+\s|\\\\)", _program),
    Rule(
        "program's argument",
        "(?:vault login |ConvertTo-SecureString (?:-String )?|-pass(?:in|out)? pass:|redis-cli (?i:auth) )"
        r"([^\s-])",
        _password,
    ),
    Rule("password piped to a program", "--password-stdin|--with-token|chpasswd|sudo -S", _piped),
    Rule(
        "password after --user",
        rf"""(?:\s-u |[ \t]-u|--user[ =])(?:{QUOTE})?[\w.@-]*:([0-9]*[^\s"'\\$0-9][^\s"'\\]*)""",
        _after_user,
    ),
    Rule(
        "command-line flag",
        r"(?:--|\s-)([\w-]*(?i:pass(?:word|wd|phrase)?|pwd|secret(?:-string|-binary)?|token|key)s?) +[^\s-]",
        _flag,
    ),
    Rule("SQL password", rf"(?i:identified (?:with \w+ )?by|password) +({QUOTE})", _sql),
    Rule("setting after a blank", _AFTER_A_BLANK, _setting),
)
