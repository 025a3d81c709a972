"""Draws a run: one row for each request and call, with subagents and inner calls indented."""

from __future__ import annotations

from typing import NamedTuple

from rich.console import Console

from otel_hermes.cli import output
from otel_hermes.cli.output import text
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of
from otel_hermes.model.requests import AuxiliaryRequest
from otel_hermes.model.runs import Totals
from otel_hermes.model.usage import Spending
from otel_hermes.query.runs import LoggedRun
from otel_hermes.query.steps import Step, steps


class _Row(NamedTuple):
    depth: int
    seq: str
    name: str
    outcome: str
    started_at: float
    duration_ms: float | None
    detail: str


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
    _say(console, "prompt", start.prompt)
    console.print()
    last_seen = max(each.last_seen() for each in run.with_subagents())
    _print_rows([_row(*each) for each in steps(run)], start.started_at, last_seen, console)
    if run.end:
        console.print()
        _say(console, "error", run.end.error)
        _say(console, "answer", run.end.final_response)
    elif run.has_start:
        console.print(
            text("This run has no end on record: it is still going, or its process died.", "cyan"),
            soft_wrap=True,
        )


def _say(console: Console, label: str, words: str | None) -> None:
    if words:
        console.print(
            text(f"{label}: ", "bold") + text(words[:600] + "…" * (len(words) > 600)), soft_wrap=True
        )


def _print_rows(rows: list[_Row], began: float, ended: float, console: Console) -> None:
    cells = 0 if console.width < 60 else min(40, console.width // 5)
    headings = ["seq", "step", "outcome", "took", *["timeline"] * bool(cells), "detail"]
    table = output.table(*headings, right=("seq", "took"), flexible="detail")
    scale, mark = cells / max(ended - began, 1e-6), "#" if console.options.ascii_only else "█"
    for row in rows:
        style = output.STYLES.get(row.outcome, "dim")
        first = int(min(max(0.0, (row.started_at - began) * scale), cells - 1))
        length = int(max(1.0, min(cells - first, (row.duration_ms or 0) / 1000 * scale + 0.5)))
        bar = (" " * first + ("|" if row.duration_ms is None else mark * length)).ljust(cells)
        name = text("  " * row.depth + row.name[:32], "" if row.seq else "dim")
        took = text(output.duration(row.duration_ms))
        table.add_row(
            text(row.seq),
            name,
            text(row.outcome, style),
            took,
            *[text(bar, style)] * bool(cells),
            text(row.detail),
        )
    console.print(table)


def _row(depth: int, step: Step) -> _Row:
    if isinstance(step, LoggedCall):
        seq, gist = str(step.meta["seq"]), output.gist(step)
        return _Row(depth, seq, step.name, outcome_of(step), time_of(step), step.duration_ms, gist)
    if isinstance(step, LoggedRun):
        name, prompt = f"subagent {output.short_id(step.run_id)}", (step.start.prompt or "")[:200]
        return _Row(depth, "", name, step.status or "", step.start.started_at, step.duration_ms, prompt)
    outcome, detail = "error" if step.error_type else "", (step.error or step.text or "")[:200]
    if not isinstance(step, AuxiliaryRequest):
        return _Row(depth, "", "model", outcome, step.started_at, step.duration_ms, detail)
    spent = Spending()
    spent.add(step.usage, step.estimated_cost_usd, step.billed_cost_usd)
    detail = "  ".join(filter(None, [step.model, output.spending(spent), detail]))
    return _Row(depth, "", step.task, outcome, step.started_at, step.duration_ms, detail)
