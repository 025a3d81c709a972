"""Whether exit code 1 was an answer, such as "no match", or a failure.

Hermes' `exit_code_meaning` cannot tell: it looks only at the last command, and excuses all of git and find.
"""

from __future__ import annotations

import re
from itertools import dropwhile

from otel_hermes.hermes.verdicts.shell import Command, Unreadable, deciding_commands, unquoted

#: The commands for which 1 means "no", with a pattern for their arguments, each followed by a space.
ANSWERING = {
    "grep egrep fgrep zgrep bzgrep xzgrep ggrep rg ag ack": "",
    "diff colordiff zdiff cmp": "",
    "test [ [[ (( expr": "",
    "pgrep pidof which type": "",
    "command": r"-[vV] ",
    "jq": r"(.* )?(-[a-z]*e[a-z]*|--exit-status) ",
    "git": r"(-[Cc] \S+ |-\S+ )*+(grep|diff|diff-index|diff-files|diff-tree|check-ignore|merge-base|show-ref"
    r"|rev-parse|config (--\S+ )*?(--get\S*|get)|config (--global |--local )?[^-]\S*(?= $)) ",
}
#: These run the rest of their line, and have these options that take a value.
WRAPPERS = {
    "sudo": "-u -g -h -p -C -D --user --group",
    "doas": "-u",
    "env": "-u -C --unset --chdir",
    "timeout": "-k -s --kill-after --signal",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "command": "",
    "builtin": "",
    "exec": "-a",
}
#: These never fail without a line such as `cd: nowhere: No such file or directory`.
COMPLAINING = re.compile(
    r"cd|pushd|popd|pwd|echo|printf|true|:|export|unset|set|sleep|date|ls|cat|head|tail|wc|sort|uniq|cut|tr"
    r"|sed|tee|find|stat|file|du|mkdir|touch|cp|mv|rm|ln|chmod|source|\."
)
_ARGUMENTS = {name: pattern for names, pattern in ANSWERING.items() for name in names.split()}
_SHELLS = ("sh", "bash", "dash", "zsh")
_ASSIGNMENT = re.compile(r"\w+\+?=")
#: Opens a diagnostic: the shell's name, a program's, or both.
_COMPLAINT = re.compile(r"^(?=\S+: )(?:\S*/)?((?:ba|da|z)?sh: (?:\S+ \d+: )?)?([^\s:]+(?=: ))?", re.MULTILINE)
_SHELL = "the shell"
_MAX_NESTED_SHELLS = 3


def is_answer(script: str, output: str) -> bool:
    """True if a command that answers can have given the code, and no other command can have."""
    complainers = set()
    for shell, program in _COMPLAINT.findall(output):
        complainers |= {program, _SHELL} if shell else {program}
    try:
        return _is_answer(script, bool(output), complainers, 0)
    except Unreadable:
        return False


def _is_answer(script: str, printed: bool, complainers: set[str], depth: int) -> bool:
    answered = False
    for command in deciding_commands(script):
        wrappers, (name, *arguments) = _unwrapped(command.words)
        if complainers & _names_in_complaints(name, wrappers, command):
            return False
        if (
            name in _SHELLS
            and arguments[1:]
            and re.fullmatch("-l?c", arguments[0])
            and depth < _MAX_NESTED_SHELLS
        ):
            if not _is_answer(arguments[1], printed, complainers, depth + 1):
                return False
            answered = True
        elif _answers(name, arguments) and not _opens_a_file_unheard(command):
            answered = True
        elif command.negated or _hides_errors(command) or not _shows_no_failure(name, printed, complainers):
            return False
    return answered


def _unwrapped(written: list[str]) -> tuple[list[str], list[str]]:
    """The wrappers' names, and the program's with its arguments. Assignments alone do what `true` does."""
    words, wrappers, index = [unquoted(word) for word in written], list[str](), 0
    while index < len(words):
        word = words[index]
        name = word.rpartition("/")[2]
        if wrappers and re.match(r"-|[\d.]+[smhd]?$", word):
            index += word in WRAPPERS[wrappers[-1]].split()
        elif _ASSIGNMENT.match(word):
            pass
        elif name in WRAPPERS and not _answers(name, words[index + 1 : index + 2]):
            wrappers.append(name)
        else:
            return wrappers, [name, *words[index + 1 :]]
        index += 1
    return wrappers, ["" if any("$(" in word or "`" in word for word in written) else "true"]


def _names_in_complaints(name: str, wrappers: list[str], command: Command) -> set[str]:
    """Who would speak up if the command had failed before it could answer."""
    names = {*wrappers, *(("error", "fatal") if name == "git" else ())}
    if name in ("source", ".", "((") or command.redirections or any("${" in word for word in command.words):
        names.add(_SHELL)
    return names


def _answers(name: str, arguments: list[str]) -> bool:
    pattern = _ARGUMENTS.get(name)
    if not pattern:
        return pattern is not None
    return re.match(pattern, "".join(re.sub(r"\s|^$", "_", each) + " " for each in arguments)) is not None


def _hides_errors(command: Command) -> bool:
    hiding = [each for each in command.redirections if each.startswith(("2>", "&>", ">&"))]
    return bool(hiding) and command.redirections not in (["2>&1"], [">&2"])


def _opens_a_file_unheard(command: Command) -> bool:
    """As in `grep a 2>/dev/null <missing`, which the shell fails without a word."""
    later = list(dropwhile(lambda each: not each.startswith(("2>", "&>")), command.redirections))[1:]
    return any(not re.match(r"<<|\d?[<>]+(&|/dev/null)", each) for each in later)


def _shows_no_failure(name: str, printed: bool, complainers: set[str]) -> bool:
    if name == "git":  # its failures have no fixed form, but none is silent
        return not printed
    return COMPLAINING.fullmatch(name) is not None and name not in complainers
