"""Printing. What comes from the log is untrusted, so it reaches the terminal only as spelled-out `Text`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec

from otel_hermes.base.printable import block, one_line
from otel_hermes.model.usage import Spending

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

STYLES = {
    "success": "green",
    "stop": "green",
    "error": "bold red",
    "empty": "bold red",
    "blocked": "yellow",
    "skipped": "dim",
    "retry": "magenta",
    "in flight": "bold cyan",
    "unfinished": "cyan",
}
PIPED_WIDTH = 160


def console(stderr: bool = False) -> Console:
    from rich.console import Console

    class Quiet(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() or os.environ.get("COLUMNS") else PIPED_WIDTH
    plain: dict[str, Any] = {"color_system": None} if os.environ.get("NO_COLOR") else {}
    return Quiet(stderr=stderr, markup=False, emoji=False, highlight=False, width=width, **plain)


def text(value: Any, style: str = "") -> Text:
    from rich.text import Text

    return Text(one_line("" if value is None else str(value)), style, no_wrap=True, overflow="ellipsis")


def paragraph(console: Console, words: str, style: str = "") -> None:
    console.print(text(words, style), no_wrap=False, overflow="fold")


def section(console: Console, title: str, body: str) -> None:
    console.print()
    console.print(text(title, "bold"), soft_wrap=True)
    print(block(body))


def shortened(name: str, width: int) -> str:
    """An MCP tool's name begins with its server's, so the cut is nearer the start."""
    if len(name) <= width:
        return name
    head = (width - 1) // 3
    return f"{name[:head]}…{name[len(name) - (width - 1 - head) :]}"


def say(message: str) -> None:
    """A remark that is no part of the output."""
    print(one_line(message), file=sys.stderr)


def table(*headings: str, right: Iterable[str] = (), flexible: str = "") -> Table:
    """`flexible` names the column that gives way on a narrow terminal."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold", expand=bool(flexible), collapse_padding=True)
    for heading in headings:
        ratio = 1 if heading == flexible else None
        grid.add_column(heading, justify="right" if heading in right else "left", no_wrap=True, ratio=ratio)
    return grid


def print_json(value: Any) -> None:
    """ASCII only, so that no control character hides in it."""
    try:
        data = msgspec.json.encode(value)
        line = (
            data.decode() if data.isascii() else json.dumps(msgspec.json.decode(data), separators=(",", ":"))
        )
    except UnicodeEncodeError:
        line = json.dumps(msgspec.to_builtins(value), separators=(",", ":"))
    sys.stdout.write(line.replace("\x7f", "\\u007f") + "\n")


def clock(epoch_seconds: float | None) -> str:
    try:
        return f"{datetime.fromtimestamp(epoch_seconds):%Y-%m-%d %H:%M:%S}" if epoch_seconds else "-"
    except (OverflowError, ValueError, OSError):
        return "-"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "-"
    if milliseconds < 999.5:
        return f"{milliseconds:.1f} ms" if milliseconds < 9.95 else f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:.1f} s" if milliseconds < 120_000 else f"{milliseconds / 60_000:.1f} min"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "-"
    return "<$0.0001" if 0 < dollars < 0.0001 else f"${dollars:,.4f}"


def spending(spent: Spending) -> str:
    facts = [
        None if spent.total_tokens is None else f"{spent.total_tokens:,} tokens",
        None if spent.estimated_cost_usd is None else money(spent.estimated_cost_usd),
        None if spent.billed_cost_usd is None else f"billed {money(spent.billed_cost_usd)}",
    ]
    return "  ".join(filter(None, facts))


def number(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"


def short_id(run_id: str) -> str:
    """Our own ids are random, so a prefix will do. A user's may differ only at the end."""
    return run_id[:8] if len(run_id) == 16 and not run_id.strip("0123456789abcdef") else run_id
