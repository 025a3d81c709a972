"""Draws a run: one row for each request and call, with subagents and inner calls indented."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import Console

from otel_hermes.cli import output
from otel_hermes.cli.output import text
from otel_hermes.log.schema import LoggedCall, ModelLine, Totals, outcome_of, time_of
from otel_hermes.query.runs import LoggedRun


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
        None if totals.total_tokens is None else f"{totals.total_tokens:,} tokens",
        None if totals.estimated_cost_usd is None else output.money(totals.estimated_cost_usd),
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
    if named := "  ".join(f"{label} {value}" for label, value in ids.items() if value):
        console.print(text(named, "dim"), soft_wrap=True)
    _say(console, "prompt", start.prompt)
    console.print()
    _print_rows(
        list(_rows(run, 0)), start.started_at, max(each.last_seen() for each in run.with_subagents()), console
    )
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


def _rows(run: LoggedRun, depth: int) -> Iterator[_Row]:
    calls = sorted([*run.calls, *run.unfinished()], key=lambda call: call.meta["seq"])
    seqs = {call.meta["seq"] for call in calls}
    below: defaultdict[Any, list[LoggedCall | LoggedRun]] = defaultdict(list)
    for call in calls:
        parent = call.meta.get("parent_seq")
        below[
            parent if type(parent) is int and parent in seqs and parent < call.meta["seq"] else None
        ].append(call)
    for child in run.subagents:
        below[child.start.parent_seq if child.start.parent_seq in seqs else None].append(child)
    asked_by = {asked.seq: index for index, request in enumerate(run.requests) for asked in request.calls}

    def rows_of(item: LoggedCall | LoggedRun, depth: int) -> Iterator[_Row]:
        if isinstance(item, LoggedRun):
            took, name = item.duration_ms, f"subagent {output.short_id(item.run_id)}"
            yield _Row(
                depth,
                "",
                name,
                item.status or "",
                item.start.started_at,
                took,
                (item.start.prompt or "")[:200],
            )
            yield from _rows(item, depth + 1)
            return
        seq = item.meta["seq"]
        yield _Row(
            depth, str(seq), item.name, outcome_of(item), time_of(item), item.duration_ms, output.gist(item)
        )
        for inner in below.pop(seq, ()):
            yield from rows_of(inner, depth + 1)

    shown = 0
    for item in below[None]:
        due = asked_by.get(item.meta["seq"], -1) + 1 if isinstance(item, LoggedCall) else 0
        yield from (_request_row(request, depth) for request in run.requests[shown:due])
        shown = max(shown, due)
        yield from rows_of(item, depth)
    yield from (_request_row(request, depth) for request in run.requests[shown:])


def _request_row(request: ModelLine, depth: int) -> _Row:
    detail = (request.error or request.text or "")[:200]
    return _Row(
        depth,
        "",
        "model",
        "error" if request.error_type else "",
        request.started_at,
        request.duration_ms,
        detail,
    )
