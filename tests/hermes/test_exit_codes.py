"""Exit code 1 is a success only where it is an answer. The commands run in a real shell."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.hermes.verdicts import judge

ANSWERS = [
    "grep absent a",
    "grep -c absent a",
    "grep absent a;",
    "grep absent a # or; false\n\n",
    "grep absent \\\n  a",
    "grep 'x; false' a",
    'grep "x\\" && false" a',
    "grep x\\;false a",
    "grep absent $(ls a; true)",
    'grep "$(echo "absent")" a',
    "grep absent a 2>/dev/null",
    "grep absent < a > /dev/null 2>&1",
    "grep absent <<< one",
    "grep absent <<'END'\nit's; false\nEND",
    "cat > note <<-END\n\t(\n\tEND\ngrep absent note",
    "LC_ALL=C A='b c' grep absent a",
    "env -u A B=1 grep absent a",
    "timeout -s KILL 5s nice -n 1 grep absent a",
    "time grep absent a",
    "command grep absent a",
    "/usr/bin/env \\grep absent a",
    '"grep" absent a',
    "bash -c 'cd sub && grep absent ../a'",
    "cat a | grep absent",
    "false | grep absent",
    "cat a |\n grep one |& grep absent",
    "false; grep absent a",
    "false || grep absent a",
    "cd sub || exit 2; grep absent ../a",
    "sleep 0 & grep absent a",
    "cd sub && grep absent ../a",
    "cd sub &&\n  ls .. && echo 'Looking:' && grep absent ../a",
    "A=1 && export B=2 && source /dev/null && grep absent a",
    "grep -q absent a && echo found",
    "(cd sub && grep absent ../a)",
    "{ false; grep absent a; } 2>&1",
    "for f in a b; do grep absent $f; done",
    "if true; then grep absent a; else diff a b; fi",
    "set -euo pipefail; cat a | grep absent",
    "! grep -q one a",
    "diff a b",
    "cd sub && diff ../a <(echo 'cd: two')",
    "cmp a b",
    "test -f missing",
    "[ -f missing ] && cat missing",
    "[[ -f a && ( -f missing ) ]]",
    "(( 1 > 2 ))",
    "command -v no-such-program",
    "type no-such-program",
    "git diff --exit-code",
    "git --no-pager -C . -c a.b=c diff --quiet",
    "git diff --no-index a b",
    "git status -s >/dev/null && git diff --quiet",
    "git grep absent",
    "git check-ignore a",
    "git config no.such",
    "git config --local --get no.such",
    "git rev-parse -q --verify no-such-branch",
]
FAILURES = [
    "false",
    "grep one a; false",
    "grep one a\nfalse",
    "grep one a | false",
    "grep absent a || false",
    "grep absent a || exit 1",
    "grep one a && false",
    "false && grep one a",
    "false # grep",
    "false 'a; grep' \"| grep\"",
    "false <<END\ngrep absent a\nEND",
    "cd nowhere && grep one a",
    "cd nowhere 2>/dev/null && grep one a",
    "cd nowhere >/dev/null 2>&1 && grep one a",
    "{ cd nowhere && grep one a; } &>/dev/null",
    "cd nowhere && cat a | grep one",
    "cd nowhere && for f in a; do grep one $f; done",
    "cd nowhere || exit; grep one a",
    "cat missing && grep one a",
    "/bin/cat missing && grep one a",
    "source missing && grep one a",
    "A=$(false) && grep one a",
    "test -f a && cat missing",
    "grep one < missing",
    "grep one 2>/dev/null < missing",
    "{ grep one < missing; } 2>/dev/null",
    "grep one a > nowhere/out",
    "set -e; false; grep one a",
    "set -o pipefail; false | grep one a",
    "if grep -q one a; then false; fi",
    "if true; then false; else grep one a; fi",
    "while grep -q one a; do exit 1; done",
    "case a in a) false;; b) grep one a;; esac",
    "grep() { false; }; grep one a",
    "! true",
    "bash -c 'grep one a; false'",
    "sh -c 'cat missing && grep one a'",
    "find missing",
    "git checkout no-such-branch",
    "git checkout no-such-branch && git diff --quiet",
    "git commit -m grep",
    "git grepp one",
    "git config invalid",
    "git diff --no-index a missing",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    setup = "git init -q && git config user.name A && git config user.email a@example.test && mkdir sub"
    setup += " && echo 0 > a && git add a && git commit -qm 0 && echo one > a && echo two > b"
    subprocess.run(setup, shell=True, cwd=folder, check=True)
    return folder


def verdict(command, output="", exit_code=1):
    result = json.dumps({"output": output, "exit_code": exit_code, "error": None})
    return judge("terminal", result, {"command": command})[:2]


@pytest.mark.parametrize("command", ANSWERS + FAILURES)
def test_a_command_that_exits_1(folder, command):
    done = subprocess.run(
        ["bash", "-c", command], cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == 1, done.stdout
    assert verdict(command, done.stdout) == (
        ("success", None) if command in ANSWERS else ("error", "exit_code")
    )


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("sudo -u root /usr/bin/rg absent", "", "success"),
        ("sudo grep absent a", "sudo: a password is required", "error"),
        ("sudo -u grep false", "", "error"),
        ("jq -e .a f", "null", "success"),
        ("jq .a f", "", "error"),
        ("pgrep -f nginx", "", "success"),
        ("cd x && grep a b", "/usr/bin/bash: Zeile 3: cd: x: Datei oder Verzeichnis nicht gefunden", "error"),
    ],
)
def test_programs_and_languages_that_may_not_be_installed(command, output, outcome):
    assert verdict(command, output)[0] == outcome


def test_no_other_code_is_an_answer():
    assert verdict("grep a missing", exit_code=2) == ("error", "exit_code")


@pytest.mark.parametrize("piece", ["(", "$(", '"', "'", "[[ ", "(( ", "a && ", "<<a ", ">a ", "sudo ", "\\"])
def test_a_long_and_malformed_script_is_a_failure(piece):
    assert verdict(piece * 20_001 + " false") == ("error", "exit_code")


PIECES = [
    "grep",
    "git",
    "sudo",
    "bash -c",
    "if",
    "then",
    "fi",
    "do",
    "done",
    "<<",
    "2>",
    "&&",
    "||",
    "$(",
    "[[",
]


@given(st.lists(st.sampled_from(PIECES) | st.text("a (){}'\"`\\;&|<>!#\n=", max_size=3), max_size=12))
def test_any_script_gets_a_verdict_and_needs_a_command_that_answers(pieces):
    script = " ".join(pieces)
    assert verdict(script)[0] == "error" or any(word in script for word in ("grep", "[[", "(("))
