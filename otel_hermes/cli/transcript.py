"""`transcript`: a whole conversation, uncut."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

from msgspec.structs import asdict
from rich.console import Console

from otel_hermes.base.printable import block, one_line
from otel_hermes.cli import output, selecting
from otel_hermes.query import transcript
from otel_hermes.query.runs import LoggedRun
from otel_hermes.query.transcript import Said, ToolUse

_INDENT = "    "


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    with selecting.progress(source):
        found = transcript.conversation(source, options.conversation)
    console = output.console()
    for each in found:
        if options.json:
            _print_json(each)
        else:
            _print_run(each, console, "")
    return 0


def _print_json(logged: LoggedRun) -> None:
    whose = {key: getattr(logged.start, key) for key in ("run_id", "session_id", "kind", "parent_run_id")}
    for entry in transcript.entries(logged):
        if isinstance(entry, LoggedRun):
            _print_json(entry)
        else:
            output.print_json(whose | asdict(entry))


def _print_run(logged: LoggedRun, console: Console, margin: str) -> None:
    start = logged.start
    facts = [
        f"== {'run' if start.kind == 'user' else start.kind} {start.run_id}",
        output.clock(start.started_at),
        logged.status,
        start.session_id and f"session {start.session_id}",
        "imported" if start.imported else None,
    ]
    _print_heading(console, margin + "  ".join(filter(None, facts)), "bold underline")
    print()
    for entry in transcript.entries(logged):
        if isinstance(entry, LoggedRun):
            _print_run(entry, console, margin + _INDENT)
        else:
            _print_entry(entry, console, margin)


def _print_entry(entry: Said, console: Console, margin: str) -> None:
    turn = f", turn {entry.turn}" if entry.turn else ""
    content = entry.content if entry.captured else "[not captured]"
    if isinstance(entry, ToolUse):
        cause = f" ({entry.error_type})" if entry.error_type else ""
        heading = f"call {entry.seq}{turn}: {entry.tool_name}  {entry.outcome}{cause}"
        _print_heading(console, margin + heading, output.STYLES.get(entry.outcome, ""))
        _print_body(entry.arguments, f"{margin}  > ")
    else:
        _print_heading(console, f"{margin}{entry.role}{turn}", output.STYLES.get(entry.role, "bold"))
    _print_body(content, f"{margin}  ")
    print()


def _print_heading(console: Console, words: str, style: str) -> None:
    if console.is_terminal:
        console.print(output.text(words, style), soft_wrap=True)
    else:  # many times faster
        print(one_line(words))


def _print_body(value: Any, margin: str) -> None:
    """Each line is indented, so that no logged text can pass for a heading."""
    if value is not None and value != "":
        words = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        sys.stdout.write(margin + block(words).replace("\n", f"\n{margin}") + "\n")
