"""Adds the lines that a day's index lacks."""

from __future__ import annotations

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from otel_hermes.log import reading
from otel_hermes.log.source import DayFiles, Numbering
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of
from otel_hermes.model.compressions import Compression
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.query import repetition
from otel_hermes.query.index.day import Day
from otel_hermes.query.index.files import LogFile, parse
from otel_hermes.query.index.schema import SPENT, Database, place_of, storable
from otel_hermes.query.ledger import Ledger
from otel_hermes.query.run_facts import cost_of, has_failed, stand_in

#: How many of each are held before they are written.
_BATCH_OF_CALLS, _BATCH_OF_RUNS = 20_000, 2_000
_spent = attrgetter(*SPENT)


class Mark(NamedTuple):
    """A row of `files`."""

    number: int
    name: str
    stamp: str | None = None
    size: int = 0
    checksum: int = 0
    lines: int = 0
    #: Whether reading can be taken up at `size`.
    can_go_on: bool = True
    any_read: bool = False
    failure: str | None = None


def marks_that_hold(database: Database, logs: Sequence[LogFile]) -> list[Mark] | None:
    """None unless the files are as they were read, but for lines that were appended."""
    marks = [Mark(*row) for row in database.execute("SELECT * FROM files ORDER BY number")]
    if [mark.name for mark in marks] != [storable(log.path.name) for log in logs]:
        return None
    return marks if all(map(_holds, marks, logs)) else None


def _holds(mark: Mark, log: LogFile) -> bool:
    if log.stamp and log.stamp == mark.stamp:
        return True
    has_grown = log.size > mark.size and mark.can_go_on and log.is_plain
    return (log.size == mark.size or has_grown) and log.checksum(0, mark.size) == mark.checksum


class _Run:
    """What the index keeps of a run."""

    def __init__(self, number: int, first: RunLine | LoggedCall, place: int, length: int) -> None:
        self.number = number
        self.places = array("q")
        self.ledger = Ledger()
        self.moves: list[str] = []
        self._start_at: tuple[int, int] = place, length
        self._end_at: tuple[int, int] | tuple[None, None] = None, None
        self._start = first if isinstance(first, RunStart) else stand_in(first)
        self._has_start = self._failed = False
        self._totals = Totals()

    def add(self, line: RunLine, place: int, length: int) -> None:
        self.places.extend((place, length))
        self.ledger.add(line)
        if isinstance(line, RunStart):
            line.prompt = line.own_prompt = line.tools = None
            self._start, self._start_at, self._has_start = line, (place, length), True
        elif isinstance(line, RunEnd):
            self._totals, self._end_at, self._failed = line.metadata, (place, length), has_failed(line)
            self.moves += filter(None, [line.metadata.session_id])
        elif isinstance(line, Compression):
            self.moves += filter(None, [line.session_id])

    def sessions(self) -> list[str]:
        """Its ids, in order."""
        return list(dict.fromkeys(filter(None, [self._start.session_id, *self.moves])))

    def row(self) -> tuple[Any, ...]:
        start, totals, origin = self._start, self._totals, self._start.origin
        return (
            *(self.number, start.run_id, start.started_at, self._has_start, self._failed),
            *(totals.total_tokens, cost_of(totals), totals.duration_seconds, start.kind),
            *(start.parent_seq is not None, start.parent_run_id),
            *(start.session_id, self.moves[-1] if self.moves else start.session_id),
            *(start.history_length, start.trace_id, start.platform),
            *(origin.user_id, origin.user_name, origin.job_id, origin.job_name),
            *(json.dumps(start.tags) if start.tags else None, start.model, totals.model),
            *(*self._start_at, *self._end_at, self.places.tobytes()),
        )


class _Names(dict[str, int]):
    """Numbers each name of one kind when it is first looked up."""

    def __init__(self, day: Day, kind: str) -> None:
        self._day, self._kind = day, kind

    def __missing__(self, name: str) -> int:
        self._day.rows("INSERT OR IGNORE INTO names (kind, name) VALUES (?, ?)", (self._kind, name))
        ((self[name],),) = self._day.rows(
            "SELECT id FROM names WHERE (kind, name) = (?, ?)", (self._kind, name)
        )
        return self[name]


class Builder:
    def __init__(self, day: Day, progress: reading.Progress | None) -> None:
        self._day, self._progress = day, progress or (lambda count: None)
        self._tools, self._outcomes, self._sessions = (
            _Names(day, kind) for kind in ("tool", "outcome", "session")
        )
        ((self._last_number,),) = day.rows("SELECT coalesce(max(id), 0) FROM runs")
        self._numbers: dict[str, int] = {}
        self._runs: dict[str, _Run] = {}
        self._calls: list[tuple[Any, ...]] = []
        self._durations: defaultdict[tuple[int, int], list[float | None]] = defaultdict(list)

    def catch_up(self, files: DayFiles, marks: Sequence[Mark]) -> None:
        self._day.rows("BEGIN")
        # Runs first, so that their calls need no stand-in for them.
        for mark in sorted(marks, key=lambda mark: self._day.logs[mark.number].path in files.tools):
            log = self._day.logs[mark.number]
            if log.size > mark.size or (log.is_pipe and not mark.stamp):
                mark = self._read(log, mark, log.path in files.tools, files.day is None)
            self._insert("files", [mark._replace(stamp=log.stamp)])
        self._write_batch()
        self._day.rows("COMMIT")

    def _read(self, log: LogFile, mark: Mark, has_calls: bool, has_both: bool) -> Mark:
        # Summed before it is read: an edit meanwhile must make the sum wrong, not the rows.
        checksum = log.checksum(mark.size, log.size, mark.checksum)
        content, end, numbering = log.content, log.content_size, Numbering(log.path)
        offset = reported = content.seek(mark.size)
        number, any_read, is_numbered, last = mark.lines, mark.any_read, True, b""
        first_place, scale = place_of(mark.number, 0), log.size / (end or 1)
        for line in reading.raw_lines(content):
            if offset >= end:
                break
            number, place = number + 1, first_place + 2 * offset
            if line is None:
                self._insert("damaged", [(place, None, number)])
                offset, last = content.tell(), b""
                continue
            last = line[: end - offset]
            offset += (length := len(last))
            records, problem = parse(last)
            if problem:
                self._insert("damaged", [(place, length, number)])
            for record in records:
                any_read = True
                if type(record) is LoggedCall:
                    if has_calls:
                        is_numbered &= self._add_call(record, place, length, numbering)
                elif (has_both or not has_calls) and isinstance(record, RunLine):
                    self._add_run_line(record, place, length)
                place += 1
            if len(self._calls) >= _BATCH_OF_CALLS or len(self._runs) >= _BATCH_OF_RUNS:
                self._write_batch()
            if not number & 0xFFF:
                self._progress(int((offset - reported) * scale))
                reported = offset
        self._progress(int((offset - reported) * scale))
        can_go_on = log.is_plain and is_numbered and last.endswith(b"\n")
        return Mark(
            mark.number, mark.name, None, log.size, checksum, number, can_go_on, any_read, log.failure
        )

    def _add_call(self, call: LoggedCall, place: int, length: int, numbering: Numbering) -> bool:
        """False if the line does not say its own seq."""
        meta = call.meta
        has_seq = type(meta.get("seq")) is int
        run_id = numbering.complete(call).meta["run_id"]
        if (run := self._numbers.get(run_id) or self._look_up(run_id)) is None:
            run = self._begin(run_id, call, place, length).number
        tool, outcome = self._tools[call.name], self._outcomes[outcome_of(call)]
        session = meta.get("session_id")
        if not (is_replayed := bool(meta.get("replay_of"))):
            self._durations[tool, outcome].append(call.duration_ms)
        self._calls.append(
            (
                place,
                length,
                run,
                tool,
                outcome,
                None if session is None else self._sessions[str(session)],
                time_of(call),
                call.duration_ms,
                int(meta.get("parent_seq") is not None),
                int(is_replayed),
                repetition.fingerprint(call),
                None if has_seq else storable(meta["seq"]),
            )
        )
        return has_seq

    def _add_run_line(self, line: RunLine, place: int, length: int) -> None:
        run = self._runs.get(line.run_id)
        if run is not None and run.places:
            return run.add(line, place, length)
        # A run's row is always made from all its lines, so it is the same however they came.
        lines = [(line, place, length)]
        if self._look_up(line.run_id):
            position = (content := self._day.log_at(place).content).tell()
            lines[:0] = self._day.placed_run_lines(line.run_id)
            content.seek(position)
        run = self._begin(line.run_id, *lines[0])
        for each in lines:
            run.add(*each)

    def _look_up(self, run_id: str) -> int | None:
        for (number,) in self._day.rows("SELECT id FROM runs WHERE run_id = ?", (run_id,)):
            self._numbers[run_id] = number
        return self._numbers.get(run_id)

    def _begin(self, run_id: str, first: RunLine | LoggedCall, place: int, length: int) -> _Run:
        if run_id not in self._numbers:
            self._last_number = self._numbers[run_id] = self._last_number + 1
        run = self._runs[run_id] = _Run(self._numbers[run_id], first, place, length)
        return run

    def _write_batch(self) -> None:
        database, runs = self._day.database, self._runs.values()
        self._insert("runs", (run.row() for run in runs))
        database.executemany("DELETE FROM spending WHERE run = ?", ((run.number,) for run in runs))
        self._insert(
            "spending",
            (
                (
                    run.number,
                    n,
                    run.ledger.is_replay,
                    each.model,
                    each.task,
                    each.requests,
                    each.errors,
                    *_spent(each),
                )
                for run in runs
                for n, each in enumerate(run.ledger.entries())
            ),
        )
        self._insert("moves", (pair for run in runs for pair in pairwise(run.sessions())))
        database.executemany(f"INSERT INTO calls VALUES ({','.join('?' * 12)})", self._calls)
        if self._durations:
            times = [row[6] for row in self._calls]
            period = min(times), max(times)
            for key, durations in self._durations.items():
                known = array("d", sorted(each for each in durations if each is not None))
                self._insert("tallies", [(*key, len(durations), *period, known.tobytes())])
        for held in (self._runs, self._numbers, self._calls, self._durations, self._sessions):
            held.clear()

    def _insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        if stored := [tuple(map(storable, row)) for row in rows]:
            statement = f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(stored[0]))})"
            self._day.database.executemany(statement, stored)
