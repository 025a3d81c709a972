"""`demo`: one real run, with nothing to set up."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from rich.console import Console

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.cli import output, timeline
from otel_hermes.cli.output import text
from otel_hermes.config import home
from otel_hermes.log.source import Source
from otel_hermes.offline import demo
from otel_hermes.offline.scratch import scratch
from otel_hermes.query import runs


def run(options: argparse.Namespace) -> int:
    console = output.console()
    if not options.json:
        _say(console, "Running real Hermes and its real tools in a scratch home. The model is scripted.")
    with scratch() as place:
        log = Path(options.log).expanduser().absolute() if options.log else place.log
        if log.is_file():
            raise UsageError(f"--log needs a folder, and {log} is a file")
        log.mkdir(parents=True, exist_ok=True)
        demo.prepare(place)
        # Keeping the demo's log must never delete anything that is in that folder already.
        logging = {"OTEL_HERMES_LOG": str(log), "OTEL_HERMES_LOG_MAX_MB": "inf"}
        result = place.call("offline.demo:play", {}, {**place.environment(home.variables()), **logging})
        logged = runs.load(Source(log), result["metadata"]["run_id"])
    if options.json:
        output.print_json(result)
    else:
        _say(console, '\nresult["tool_call_log"]', "bold")
        _print_entries(result["tool_call_log"], console)
        _say(console, "\notel-hermes show last", "bold")
        timeline.draw(logged, console)
        if options.log:
            _say(console, f"\nThe log is kept. Try: otel-hermes calls --outcome error --log {options.log}")
    if result["export_failed"]:
        raise Failure(f"{result['exported_to']} did not take the trace; `otel-hermes doctor` says why")
    if not options.json and result["exported_to"]:
        _say(console, f"\nExported to {result['exported_to']} as trace {result['metadata']['trace_id']}")
    return 0


def _say(console: Console, words: str, style: str = "") -> None:
    for line in words.split("\n"):
        console.print(text(line, style), soft_wrap=True)


def _print_entries(entries: list[dict[str, Any]], console: Console) -> None:
    fields = ("seq", "tool_name", "outcome", "error_type", "duration_ms", "response")
    table = output.table(*fields, right=("seq", "duration_ms"), flexible="response")
    for entry in entries:
        styles = {"outcome": output.STYLES[entry["outcome"]]}
        table.add_row(*(text(str(entry[name])[:200], styles.get(name, "")) for name in fields))
    console.print(table)
