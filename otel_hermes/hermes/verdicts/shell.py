"""Which commands of a shell script can have given it its exit code. Nothing is run or expanded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_QUOTED = r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`"""
_PLAIN = r"""[^()'"`\\]"""
_PARENTHESES = rf"\((?:{_PLAIN}|{_QUOTED}|\((?:{_PLAIN}|{_QUOTED})*+\))*+\)"
_WORD = rf"""(?:[$<>]{_PARENTHESES}|{_QUOTED}|[^\s;&|<>()'"`\\])++"""
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t\r]+|\\\n|\#[^\n]*)
    |(?P<test>\[\[\s.*?(?:\s\]\]|\Z)|(?=\(\(){_PARENTHESES})
    |(?P<redirect>(?![<>]\()(?:\d?(?:<<<|<<-?|>>|>\||[<>]&?)|&>>?))[ \t]*(?P<target>{_WORD})
    |(?P<word>{_WORD})
    |(?P<operator>&&|\|\||\|&|[;&|()\n])""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(r"""\\(.)|'([^']*+)'|"((?:[^"\\]|\\.)*+)["]""", re.DOTALL)
_OPENERS = {"(": ")", "{": "}", "if": "fi", "for": "done", "while": "done", "until": "done"}
#: On nested blocks and on one command's redirections, which keeps the time linear.
_LIMIT = 20


class Unreadable(ValueError):
    """The script is malformed, or uses more of the language than we follow, such as `case`."""


@dataclass(slots=True)
class Command:
    #: As written, with their quotes.
    words: list[str] = field(default_factory=list)
    #: In the order that they take effect, each with its target and no space, as in `2>/dev/null`.
    redirections: list[str] = field(default_factory=list)
    negated: bool = False


@dataclass(slots=True)
class _Block:
    closer: str = ""
    negated: bool = False
    #: The commands that can have set the exit code so far, and how many of them the next one leaves so.
    deciding: list[Command] = field(default_factory=list)
    kept: int = 0
    earlier_branches: list[Command] = field(default_factory=list)

    def add(self, commands: list[Command]) -> None:
        self.deciding[self.kept :] = commands


def deciding_commands(script: str) -> list[Command]:
    """Those whose failure would be the script's: in `a; b | c && d`, they are `c` and `d`."""
    blocks, command, everything = [_Block()], Command(), list[Command]()
    closed: list[Command] = []  # of the block that has just ended, which a redirection may follow
    pipefail = errexit = False
    for kind, token in _tokens(script):
        block, keyword = blocks[-1], token if kind == "operator" or not command.words else ""
        if kind == "redirect":
            command.redirections.append(token)
            if len(command.redirections) > _LIMIT:
                raise Unreadable(token)
        elif keyword == "!":
            command.negated = True
        elif keyword in _OPENERS:
            if command.words or len(blocks) > _LIMIT:
                raise Unreadable(token)
            blocks.append(_Block(_OPENERS[keyword], command.negated))
            command = Command()
        elif keyword in ("then", "do", "elif", "else"):
            block.earlier_branches += block.deciding if keyword in ("elif", "else") else []
            block.deciding, block.kept = [], 0
        elif kind == "word" and keyword not in ("}", "fi", "done"):
            command.words.append(token)
        else:
            if command.words:
                block.add([command])
                everything.append(command)
                if command.words[0] == "set":
                    pipefail |= "pipefail" in command.words
                    errexit |= any(re.fullmatch(r"-\w*e\w*|errexit", word) for word in command.words)
            for each in closed:
                each.redirections[:0] = command.redirections
            ended, command, closed = bool(command.words or closed), Command(), []
            if token == block.closer:
                closed = blocks.pop().earlier_branches + block.deciding
                for each in closed:
                    each.negated ^= block.negated
                blocks[-1].add(closed)
            elif token in (")", "}", "fi", "done"):
                raise Unreadable(token)
            elif token == "&&" or (token in ("|", "|&") and pipefail):
                block.kept = len(block.deciding)
            elif token == "&":
                block.deciding, block.kept = [], 0
            elif token in ("||", ";", "\n") and ended:
                block.kept = 0
    if len(blocks) > 1:
        raise Unreadable(blocks[-1].closer)
    if errexit:
        return everything
    return blocks[0].deciding + [each for each in everything if _may_leave_with_1(each.words)]


def _may_leave_with_1(words: list[str]) -> bool:
    return words[0] in ("exit", "return") and not (words[-1].isdigit() and words[-1] != "1")


def _tokens(script: str) -> Iterator[tuple[str, str]]:
    """Each token's kind and text. Here-documents are passed over."""
    script, position, delimiters = script + "\n", 0, list[str]()
    while position < len(script):
        if (found := _TOKEN.match(script, position)) is None:
            raise Unreadable(script[position : position + 20])
        position = found.end()
        if found["redirect"]:
            if found["redirect"] in ("<<", "<<-"):
                delimiters.append(unquoted(found["target"]))
            yield "redirect", found["redirect"] + found["target"]
        elif found["test"]:
            yield "word", found[0][:2]
        elif not found["blank"]:
            yield str(found.lastgroup), found[0]
        while found[0] == "\n" and delimiters:
            end = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}$", re.MULTILINE).search(script, position)
            position = end.end() if end else len(script)


def unquoted(word: str) -> str:
    return _QUOTING.sub(_quoted_text, word)


def _quoted_text(found: re.Match[str]) -> str:
    return found[1] or found[2] or re.sub(r'\\(["\\$`])', r"\1", found[3] or "")
