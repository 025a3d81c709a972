"""Calls as rows. On a narrow terminal the arguments give way, and an error takes a line of its own."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any

from otel_hermes.base.printable import one_line
from otel_hermes.cli import output
from otel_hermes.cli.output import text
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of
from otel_hermes.model.lines import as_logged

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_LONGEST_DETAIL = 200
_BESIDE_A_CAUSE = 60
_SEEN = {True: "seen by the model", False: "NOT seen by the model", None: "match"}


def asked(call: LoggedCall) -> str:
    if isinstance(call.args, dict) and call.raw_arguments is None:
        return " ".join(f"{key}={_brief(value)}" for key, value in list(call.args.items())[:8])
    return call.raw_arguments or ("" if call.args is None else _brief(call.args))


def _brief(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:_LONGEST_DETAIL]


def _in_one_line(detail: str, cause: str | None) -> str:
    if not cause:
        return _joined(detail)
    return f"{_joined(detail)[:_BESIDE_A_CAUSE]} -> {_joined(cause)}".lstrip()


def _joined(lines: str) -> str:
    return " ↵ ".join(filter(None, map(str.strip, lines[:_LONGEST_DETAIL].split("\n"))))


def print_row(console: Console, columns: Text, detail: str, cause: str | None) -> None:
    """`cause` is why it was no success."""
    whole = columns + text(_in_one_line(detail, cause))
    fits = not cause or whole.cell_len <= console.width
    row = whole if fits else columns + text(_joined(detail))
    row.rstrip()
    console.print(row, no_wrap=True, overflow="ellipsis")
    if cause and not fits:
        _print_below(console, f"-> {_joined(cause)}")


def _print_below(console: Console, words: str) -> None:
    for line in text(words).wrap(console, max(1, console.width - 6), overflow="fold", no_wrap=False):
        line.rstrip()
        console.print(text(" " * 6) + line)


class CallPrinter:
    """Prints calls one by one, in fixed columns, so that a million of them need no memory."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        has_width = sys.stdout.isatty() or os.environ.get("COLUMNS")
        self._console = output.console() if has_width and not as_json else None
        self._width = self._console.width if self._console else output.PIPED_WIDTH
        self.count = 0
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")

    def print(self, call: LoggedCall, **found: Any) -> None:
        """`found` is `match` and `seen_by_model`, after a search for text."""
        self.count += 1
        if self._as_json:
            return output.print_json(as_logged(call) | found)
        if self.count == 1:
            self._print(
                self._columns("time", "run", "seq", "outcome", "took", "tool") + "arguments", bold=True
            )
        meta, outcome, took = call.meta, outcome_of(call), output.duration(call.duration_ms)
        when, cause = output.clock(time_of(call)), call.error or call.error_type
        columns = self._columns(when, meta["run_id"], str(meta["seq"]), outcome, took, call.name)
        match = f"{_SEEN[found['seen_by_model']]}: {_joined(found['match'])}" if found.get("match") else ""
        if self._console is None:  # one line for each call, as `grep` and `wc` expect
            return self._print(f"{columns}{_in_one_line(asked(call), cause)}  {match}")
        styled = text(columns)
        styled.highlight_words([f" {outcome} "], output.STYLES.get(outcome, ""))
        print_row(self._console, styled, asked(call), cause)
        if match:
            _print_below(self._console, match)

    def _columns(self, when: str, run: str, seq: str, outcome: str, took: str, tool: str) -> str:
        when = f"{when:19} " if self._width >= 110 else f"{when[-14:]:14} " if self._width >= 72 else ""
        if self._console and when and len(seq) > 3:  # a nested call's number takes the date's room
            when = f"{when[-9:]:>{max(0, len(when) + 3 - len(seq))}}"
        head = f"{when}{output.short_id(run):8} {seq:>3} {outcome:7} {took:>8} "
        return f"{head}{output.shortened(tool, max(12, self._width - len(head) - 2)):12} "

    def _print(self, line: str, bold: bool = False) -> None:
        if self._console:
            self._console.print(text(line, "bold" * bold), no_wrap=True, overflow="ellipsis")
        else:
            sys.stdout.write(one_line(line).rstrip() + "\n")
