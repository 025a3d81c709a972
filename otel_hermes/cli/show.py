"""`show`: a run as a timeline, or one of its calls whole."""

from __future__ import annotations

import argparse
import json
from typing import Any

from otel_hermes.base.errors import UsageError
from otel_hermes.base.printable import block
from otel_hermes.cli import output, selecting, timeline
from otel_hermes.model.calls import LoggedCall, full_outcome, outcome_of
from otel_hermes.model.lines import as_logged
from otel_hermes.query import runs
from otel_hermes.query.runs import LoggedRun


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
    if options.json:
        output.print_json(as_logged(call))
    else:
        _print_whole(call)
    return 0


def _as_json(found: LoggedRun) -> dict[str, Any]:
    return {
        "run_id": found.run_id,
        "finish_reason": found.status,
        "start": as_logged(found.start),
        "requests": [as_logged(each) for each in found.requests],
        "auxiliary": [as_logged(each) for each in found.auxiliary],
        "calls": [as_logged(each) for each in found.calls],
        "unfinished": [as_logged(each) for each in found.unfinished()],
        "subagents": [_as_json(each) for each in found.subagents],
        "end": found.end and as_logged(found.end),
        "total": found.spent_in_all(),
    }


def _print_whole(call: LoggedCall) -> None:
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
        "redacted": ", ".join(call.redacted),
        "truncated": ", ".join(call.truncated),
        "omitted": ", ".join(call.omitted),
    }
    for label, fact in facts.items():
        if fact:
            style = output.STYLES.get(outcome, "") if label == "outcome" else ""
            console.print(output.text(f"{label:10}", "bold") + output.text(fact, style), soft_wrap=True)
    for label, value in (("arguments", call.raw_arguments or call.args), ("result", call.result)):
        if value is not None:
            console.print()
            console.print(output.text(label, "bold"))
            print(block(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)))
