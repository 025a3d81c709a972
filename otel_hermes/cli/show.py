"""`show`: a run as a timeline, or one of its calls whole."""

from __future__ import annotations

import argparse
from typing import Any

from otel_hermes.base.errors import UsageError
from otel_hermes.cli import output, selecting, timeline, unfolding
from otel_hermes.model.calls import LoggedCall, full_outcome, outcome_of
from otel_hermes.model.lines import as_logged
from otel_hermes.query import runs
from otel_hermes.query.runs import LoggedRun
from otel_hermes.query.seen import Seen


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    with selecting.progress(source):
        found = runs.load(source, options.run)
    if options.seq is None:
        if options.json:
            output.print_json(_as_json(found))
        else:
            timeline.draw(found, output.console())
        return 0
    if (call := found.call(options.seq)) is None:
        raise UsageError(
            f"run {found.run_id} has no call {options.seq}; `otel-hermes show {options.run}` lists its calls"
        )
    seen = Seen(source).result(call)
    if options.json:
        output.print_json({**as_logged(call), "seen": None if seen == call.result else seen})
    else:
        asking = (each for each in found.requests if options.seq in (sent.seq for sent in each.calls))
        _print_whole(call, seen, next((each.reasoning for each in asking), None))
    return 0


def _as_json(found: LoggedRun) -> dict[str, Any]:
    return {
        "run_id": found.run_id,
        "finish_reason": found.status,
        "start": as_logged(found.start),
        "requests": [as_logged(each) for each in found.requests],
        "auxiliary": [as_logged(each) for each in found.auxiliary],
        "compressions": [as_logged(each) for each in found.compressions],
        "calls": [as_logged(each) for each in found.calls],
        "unfinished": [as_logged(each) for each in found.unfinished()],
        "subagents": [_as_json(each) for each in found.subagents],
        "end": found.end and as_logged(found.end),
        "repeats": found.repeats,
        "total": found.spent_in_all(),
    }


def _print_whole(call: LoggedCall, seen: str | None, reasoning: str | None) -> None:
    console, outcome = output.console(), outcome_of(call)
    facts = {
        "tool": call.name,
        "outcome": full_outcome(call),
        "error": call.error if call.error != call.error_type else None,
        "took": call.duration_ms is not None and output.duration(call.duration_ms),
        "approval": call.approval_wait_ms and f"waited {output.duration(call.approval_wait_ms)}",
        "started": call.started_at and output.clock(call.started_at),
        "call": f"{call.meta['seq']} of run {call.meta['run_id']}"
        + (f", id {call.call_id}" if call.call_id else ""),
        "model saw": seen is not None and _how_seen(call, seen),
        "redacted": ", ".join(call.redacted),
        "truncated": ", ".join(call.truncated),
        "omitted": ", ".join(call.omitted),
    }
    for label, fact in facts.items():
        if fact:
            style = output.STYLES.get(outcome, "") if label == "outcome" else ""
            console.print(output.text(f"{label:10}", "bold") + output.text(fact, style), soft_wrap=True)
    if reasoning:
        output.section(console, "reasoning", reasoning)
    for label, value in (("arguments", call.raw_arguments or call.args), ("result", call.result)):
        if value is not None:
            output.section(console, label, unfolding.laid_out(value))
    if seen and seen != call.result:
        output.section(console, "result as the model saw it", unfolding.laid_out(seen))


def _how_seen(call: LoggedCall, seen: str) -> str:
    if seen == call.result:
        return "the result as it is"
    if not seen:
        return "no result"
    return f"{len(seen):,} characters in place of {len(str(call.result or '')):,}; see below"
