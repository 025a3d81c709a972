"""Decides what `prune` leaves of a day's context. Runs share pieces, so a piece goes with its last user."""

from __future__ import annotations

from collections.abc import Callable

from otel_hermes.log import pieces
from otel_hermes.log.context_reading import StoredContext
from otel_hermes.log.source import DayFiles
from otel_hermes.model.context import Piece, SentContext
from otel_hermes.model.kinds import ContextLine


class ContextSieve:
    """It must sift the context before the day's calls go, because their results may have to be put back."""

    def __init__(self, files: DayFiles, pruned_runs: set[str], goes: Callable[[SentContext], bool]) -> None:
        self._stored = stored = StoredContext(files)
        self._goes = goes
        self._kept_runs, self._kept_lines, self._kept_pieces = set[str](), set[str](), set[str]()
        for run_id in stored.by_run.keys() - pruned_runs:
            lines = stored.of_run(run_id)
            kept = [line.id for line in lines if not goes(line)]
            self._kept_lines.update(kept)
            if len(kept) == len(lines):
                self._kept_runs.add(run_id)
        for run_id in stored.by_run.keys() - pruned_runs:
            for line in stored.of_run(run_id):
                if not goes(line):
                    self._kept_pieces.update(stored.piece_ids(stored.standing_alone(line, self._kept_lines)))

    def sift(self, record: ContextLine, line: bytes) -> bytes:
        """What is to stand in the line's place. A line that is written meanwhile brings back its pieces."""
        stored, is_kept = self._stored, self._kept_runs.__contains__
        stored.learn(record)
        if isinstance(record, Piece):
            if record.id not in self._kept_pieces:
                return b""
            whole = stored.with_results(record, is_kept)
            return line if whole is record else pieces.encode(whole)
        if self._goes(record):
            return b""
        alone = stored.standing_alone(record, self._kept_lines)
        dropped = (each for each in stored.piece_ids(alone) if each not in self._kept_pieces)
        restored = [pieces.encode(piece) for each in dropped if (piece := stored.piece(each, is_kept))]
        return b"".join(restored) + (line if alone is record else pieces.encode(alone))
