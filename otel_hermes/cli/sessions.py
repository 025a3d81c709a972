"""`sessions`: list sessions."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from otel_hermes.cli import listing, output, selecting
from otel_hermes.cli.output import text
from otel_hermes.query.run_facts import cost_of
from otel_hermes.query.session_summaries import SessionSummary, summarize_sessions

if TYPE_CHECKING:
    from rich.console import Console

_DISPENSABLE = ("took", "platform", "tokens", "last run", "cost", "who")


def run(options: argparse.Namespace) -> int:
    wanted = selecting.run_filter(options)

    def draw(rows: list[SessionSummary]) -> None:
        console = output.console()
        listing.draw(console, [_row(console, each) for each in rows], _DISPENSABLE, options.sort)

    if source := selecting.open_log(options):
        listing.show(source, options, lambda _: summarize_sessions(source, wanted, options.sort), draw)
    return 0


def _row(console: Console, session: SessionSummary) -> listing.Row:
    seconds, cost = session.duration_seconds, cost_of(session)
    return listing.Row(
        {
            "last run": text(listing.when(console, session.last_run_at)),
            "session": text(session.session_id),
            "runs": text(session.runs),
            "failed": text(session.failed, output.STYLES["error"] if session.failed else ""),
            "took": text(output.duration(seconds and seconds * 1000)),
            "tokens": text(output.number(session.total_tokens)),
            "cost": text("" if cost is None else output.money(cost)),
            "platform": text(session.platform),
            "who": listing.who(console, session.origin),
            "prompt": text(session.prompt),
        }
    )
