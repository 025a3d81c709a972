"""Gathers the lines that a run needs to be read and replayed without the rest of the log."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from otel_hermes.content import wire
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import Redactor
from otel_hermes.log import pieces, writing
from otel_hermes.log.source import Source
from otel_hermes.model.capture import Capture
from otel_hermes.model.compressions import Compression
from otel_hermes.model.context import Piece
from otel_hermes.model.lines import Line
from otel_hermes.model.runs import RunEnd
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
        for line in context.lines_to_save(self.source, saved) if capture == "all" else ():
            yield pieces.encode(_redacted(line, redactor) if isinstance(line, Piece) else line)


def excerpt(source: Source, reference: str) -> Excerpt:
    run = runs.load(source, reference)
    return Excerpt(source, run, sessions.earlier_runs(source, run)[0])


def _records(run: LoggedRun, capture: Capture) -> Iterator[Line]:
    if run.has_start:
        yield run.start
    yield from (*run.requests, *run.auxiliary)
    for call in run.calls:
        # A withheld error leaves its type, and a `ToolCallLogger`'s line may have none.
        needs_type = capture != "all" and call.error and not call.error_type
        yield replace(call, error_type="tool_error") if needs_type else call
    # In the log's order: /compress moves a session to another id after its run has ended.
    closing: list[Compression | RunEnd] = [*run.compressions, *filter(None, [run.end])]
    yield from sorted(closing, key=lambda line: line.ended_at)


def _redacted(piece: Piece, redactor: Redactor) -> Piece:
    """By today's rules, like every other line: a secret may have become known since it was logged."""
    if isinstance(piece.value, list):  # the ids of other pieces
        return piece
    cleaner = Cleaner(redactor, LOG_VALUE_BYTES)
    value = cleaner.field("value", piece.value)
    if not cleaner.redacted:
        return piece
    texts = {tuple(path): str(text) for _, path, text in wire.results_in(piece.value)}
    results = [
        replace(place, at=len(cleaner.field("value", texts.get(tuple(place.path), "")[: place.at])))
        for place in piece.results
    ]
    return replace(piece, value=value, results=results, redacted=cleaner.redacted)
