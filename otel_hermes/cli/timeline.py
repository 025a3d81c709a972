"""Draws a run: one row for each request and call, with subagents and inner calls indented."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import to_builtins
from rich.console import Console
from rich.text import Text

from otel_hermes.base.printable import block
from otel_hermes.cli import call_rows, output
from otel_hermes.cli.output import text
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of
from otel_hermes.model.compressions import Compression
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import Totals
from otel_hermes.model.usage import Spending
from otel_hermes.query import repetition
from otel_hermes.query.runs import LoggedRun
from otel_hermes.query.steps import Step, steps

_LONGEST_PROMPT = 600


class _Row(NamedTuple):
    depth: int
    seq: str
    name: str
    outcome: str
    started_at: float
    duration_ms: float | None
    detail: str
    #: Why it was no success.
    cause: str | None = None


def draw(run: LoggedRun, console: Console) -> None:
    start, totals = run.start, run.end.metadata if run.end else Totals()
    facts = [
        output.clock(start.started_at),
        totals.model or start.model,
        output.duration(run.duration_ms) if run.end else None,
        output.spending(totals),
    ]
    ids = {
        "session": start.session_id,
        "trace": start.trace_id,
        "replay of": start.replay_of,
        "parent": start.parent_run_id,
    }
    status = text(run.status, output.STYLES.get(run.status or "", "yellow"))
    console.print(
        text(f"run {run.run_id}  ", "bold") + status + text("  " + "  ".join(filter(None, facts))),
        soft_wrap=True,
    )
    if (in_all := output.spending(run.spent_in_all())) != output.spending(totals):
        label = "with subagents and auxiliary requests" if run.end else "so far"
        console.print(text(f"{label}: {in_all}"), soft_wrap=True)
    if named := "  ".join(f"{label} {value}" for label, value in ids.items() if value):
        console.print(text(named, "dim"), soft_wrap=True)
    origin = {
        name: ",".join(v) if isinstance(v, list) else v for name, v in to_builtins(start.origin).items()
    }
    for label, pairs in (("origin", origin), ("tags", start.tags)):
        _say(console, label, "  ".join(f"{name}={value}" for name, value in pairs.items()))
    if prompt := start.asked:
        _say(console, "prompt", prompt[:_LONGEST_PROMPT] + "…" * (len(prompt) > _LONGEST_PROMPT))
    if start.imported:
        output.paragraph(console, "Imported from Hermes' database, which holds no durations.", "dim")
    if (repeats := run.repeats) >= repetition.MARKED_FROM:
        output.paragraph(
            console,
            f"It repeats itself: one call was made {repeats} times with equal arguments and result.",
            "yellow",
        )
    console.print()
    last_seen = max(each.last_seen() for each in run.with_subagents())
    _print_rows(list(_rows(run)), start.started_at, last_seen, console)
    if run.end:
        console.print()
        _say(console, "error", run.end.error)
        _say(console, "reasoning", run.requests[-1].reasoning if run.requests else None)
        _say(console, "answer", run.end.final_response)
    elif run.has_start:
        console.print(
            text("This run has no end on record: it is still going, or its process died.", "cyan"),
            soft_wrap=True,
        )


def _say(console: Console, label: str, words: str | None) -> None:
    if words:
        console.print(text(f"{label}: ", "bold"), end="")
        print(block(words))


def _print_rows(rows: list[_Row], began: float, ended: float, console: Console) -> None:
    seq_width, outcome_width = (
        max([least, *map(len, cells)])
        for least, cells in ((3, (row.seq for row in rows)), (7, (row.outcome for row in rows)))
    )
    took_width = max([4, *(len(output.duration(row.duration_ms)) for row in rows)])
    room = console.width - seq_width - outcome_width - took_width - 5
    name_width = min(max([4, *(2 * row.depth + len(row.name) for row in rows)]), max(16, room // 2))
    cells = min(40, console.width // 5, room - name_width - 20)
    cells = cells if cells >= len("timeline") else 0

    def columns(seq: str, name: Text, outcome: str, took: str, bar: str, style: str) -> Text:
        name.truncate(name_width, overflow="ellipsis", pad=True)
        marks = text(f" {outcome:{outcome_width}} ", style) + text(f"{took:>{took_width}} ")
        return text(f"{seq:>{seq_width}} ") + name + marks + text(f"{bar:{cells}} " * bool(cells), style)

    heading = columns("seq", text("step"), "outcome", "took", "timeline", "") + text("detail")
    console.print(heading, style="bold", no_wrap=True, overflow="ellipsis")
    scale, mark = cells / max(ended - began, 1e-6), "#" if console.options.ascii_only else "█"
    for row in rows:
        first = int(min(max(0.0, (row.started_at - began) * scale), cells - 1))
        length = int(max(1.0, min(cells - first, (row.duration_ms or 0) / 1000 * scale + 0.5)))
        bar = " " * first + ("|" if row.duration_ms is None else mark * length)
        indent = min(2 * row.depth, name_width // 2)
        name = text(" " * indent + output.shortened(row.name, name_width - indent), "" if row.seq else "dim")
        took, style = output.duration(row.duration_ms), output.STYLES.get(row.outcome, "dim")
        call_rows.print_row(
            console, columns(row.seq, name, row.outcome, took, bar, style), row.detail, row.cause
        )


def _rows(run: LoggedRun) -> Iterator[_Row]:
    """A compression stands before the next request of its run."""
    compressions = {each.run_id: deque(each.compressions) for each in run.with_subagents()}
    for depth, step in steps(run):
        if isinstance(step, ModelRequest):
            due = compressions[step.run_id]
            while due and due[0].started_at < step.started_at:
                yield _compression_row(depth, due.popleft())
        yield _row(depth, step)
    yield from (_compression_row(0, each) for each in compressions[run.run_id])


def _compression_row(depth: int, done: Compression) -> _Row:
    number = output.number
    detail = (
        f"{number(done.messages_before)} to {number(done.messages_after)} messages, "
        f"{number(done.characters_before)} to {number(done.characters_after)} characters"
    )
    return _Row(depth, "", "compressed", "", done.started_at, done.duration_ms, detail)


def _row(depth: int, step: Step) -> _Row:
    if isinstance(step, LoggedCall):
        seq, asked, cause = str(step.meta["seq"]), call_rows.asked(step), step.error or step.error_type
        return _Row(depth, seq, step.name, outcome_of(step), time_of(step), step.duration_ms, asked, cause)
    if isinstance(step, LoggedRun):
        name, prompt = f"subagent {output.short_id(step.run_id)}", step.start.prompt or ""
        return _Row(depth, "", name, step.status or "", step.start.started_at, step.duration_ms, prompt)
    outcome, detail = "error" if step.error_type else "", "" if step.error else step.text or ""
    if not isinstance(step, AuxiliaryRequest):
        detail = detail or (f"thought: {step.reasoning}" if step.reasoning else "")
        return _Row(depth, "", "model", outcome, step.started_at, step.duration_ms, detail, step.error)
    spent = Spending()
    spent.add(step.usage, step.estimated_cost_usd, step.billed_cost_usd)
    detail = "  ".join(filter(None, [step.model, output.spending(spent), detail]))
    return _Row(depth, "", step.task, outcome, step.started_at, step.duration_ms, detail, step.error)
