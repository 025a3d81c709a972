"""Gathers the lines that a run needs to be read and replayed without the rest of the log."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import Redactor
from otel_hermes.log import pieces, writing
from otel_hermes.log.source import Source
from otel_hermes.model.capture import Capture
from otel_hermes.model.lines import Line
from otel_hermes.query import context, runs, sessions
from otel_hermes.query.runs import LoggedRun


@dataclass(frozen=True)
class Excerpt:
    source: Source
    run: LoggedRun
    #: The turns that its history was made of. Their subagents are no part of that.
    earlier: list[LoggedRun]

    def lines(self, redactor: Redactor, capture: Capture) -> Iterator[bytes]:
        saved = [*self.earlier, *self.run.with_subagents()]
        for run in saved:
            for record in _records(run, capture):
                yield writing.encode(record, Cleaner(redactor, LOG_VALUE_BYTES), capture)
        if capture == "all":  # these are stored by their content, and so are not cleaned again
            yield from map(pieces.encode, context.lines_to_save(self.source, saved))


def excerpt(source: Source, reference: str) -> Excerpt:
    run = runs.load(source, reference)
    return Excerpt(source, run, sessions.earlier_runs(source, run)[0])


def _records(run: LoggedRun, capture: Capture) -> Iterator[Line]:
    if run.has_start:
        yield run.start
    yield from (*run.requests, *run.auxiliary, *run.compressions)
    for call in run.calls:
        # A withheld error leaves its type, and a `ToolCallLogger`'s line may have none.
        needs_type = capture != "all" and call.error and not call.error_type
        yield replace(call, error_type="tool_error") if needs_type else call
    if run.end:
        yield run.end
