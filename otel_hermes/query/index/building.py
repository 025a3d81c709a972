"""Adds the lines that a day's index lacks."""

from __future__ import annotations

import json
import math
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from otel_hermes.log import parsing, reading
from otel_hermes.log.parsing import MAX_LINE_BYTES
from otel_hermes.log.source import DayFiles, Numbering
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of
from otel_hermes.model.compressions import Compression
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.query import repetition
from otel_hermes.query.index.day import Day
from otel_hermes.query.index.files import LogFile, parse
from otel_hermes.query.index.schema import CALL_COLUMNS, SPENT, Database, place_of, storable
from otel_hermes.query.ledger import Ledger
from otel_hermes.query.run_facts import cost_of, has_failed, stand_in

#: How many of each are held before they are written.
_BATCH_OF_CALLS, _BATCH_OF_RUNS = 5_000, 250
#: How many runs' and sessions' numbers are remembered.
_MOST_NUMBERS = 100_000
#: What SQLite took before 3.32.
_MOST_PARAMETERS = 999
_RUN_LINES = frozenset(get_args(RunLine))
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
        self.places: list[int] = []
        self.ledger = Ledger()
        self.moves: list[str] = []
        self._start_at: tuple[int, int] = place, length
        self._end_at: tuple[int, int] | tuple[None, None] = None, None
        self._start = first if isinstance(first, RunStart) else stand_in(first)
        self._has_start = self._failed = False
        self._totals = Totals()

    def add(self, line: RunLine, place: int, length: int) -> None:
        self.places += place, length
        self.ledger.add(line)
        if type(line) is RunStart:
            line.prompt = line.own_prompt = line.tools = None
            self._start, self._start_at, self._has_start = line, (place, length), True
        elif type(line) is RunEnd:
            self._totals, self._end_at, self._failed = line.metadata, (place, length), has_failed(line)
            self.moves += filter(None, [line.metadata.session_id])
        elif type(line) is Compression:
            self.moves += filter(None, [line.session_id])

    def sessions(self) -> list[str]:
        """Its ids, in order."""
        return list(dict.fromkeys(filter(None, [self._start.session_id, *self.moves])))

    def row(self) -> tuple[Any, ...]:
        start, totals, origin = self._start, self._totals, self._start.origin
        return (
            *(self.number, start.run_id, start.started_at, int(self._has_start), int(self._failed)),
            *(totals.total_tokens, cost_of(totals), totals.duration_seconds, start.kind),
            *(int(start.parent_seq is not None), start.parent_run_id),
            *(start.session_id, self.moves[-1] if self.moves else start.session_id),
            *(start.history_length, start.trace_id, start.platform),
            *(origin.user_id, origin.user_name, origin.job_id, origin.job_name),
            *(json.dumps(start.tags) if start.tags else None, start.model, totals.model),
            *(*self._start_at, *self._end_at, array("q", self.places).tobytes()),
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
        #: Runs up to this number may be in the tables already.
        self._last_written = self._last_number
        self._runs: dict[str, _Run] = {}
        #: The values of `CALL_COLUMNS`, row after row.
        self._calls: list[Any] = []
        #: `is_nested`, `is_replayed`, `seq` and `place` of those calls that have any of the first three.
        self._unusual: list[tuple[bool, bool, int | None, int]] = []

    def catch_up(self, files: DayFiles, marks: Sequence[Mark]) -> None:
        self._day.rows("BEGIN")
        # Runs first, so that their calls need no stand-in for them.
        for mark in sorted(marks, key=lambda mark: self._day.logs[mark.number].path in files.tools):
            log = self._day.logs[mark.number]
            if log.size > mark.size or (log.is_pipe and not mark.stamp):
                mark = self._read(log, mark, log.path in files.tools, log.path in files.runs or log.is_pipe)
            self._insert("files", [mark._replace(stamp=log.stamp)])
        self._write_batch()
        self._day.rows("COMMIT")

    def _read(self, log: LogFile, mark: Mark, has_calls: bool, has_runs: bool) -> Mark:
        # A packed file is summed before it is read: an edit meanwhile must spoil the sum, not the rows.
        checksum = mark.checksum if log.is_plain else log.checksum(0, log.size)
        records_in = parse if has_runs else parsing.parse
        self._numbering, self._has_numbered = Numbering(log.path), False
        next_place, number, any_read = place_of(mark.number, mark.size), mark.lines, mark.any_read
        is_whole, is_in_long_line = True, False
        for _, block in log.blocks(mark.size):
            for line in block.splitlines(keepends=True) if b"\r" in block else BytesIO(block):
                place, length = next_place, len(line)
                next_place += 2 * length
                if is_in_long_line or length > MAX_LINE_BYTES:
                    if not is_in_long_line:
                        self._insert("damaged", [(place, None, number := number + 1)])
                    is_in_long_line = not line.endswith(b"\n")
                    continue
                number += 1
                records, problem = records_in(line)
                if problem:
                    self._insert("damaged", [(place, length, number)])
                for record in records:
                    any_read = True
                    if type(record) is LoggedCall:
                        if has_calls:
                            self._add_call(record, place, length)
                    elif has_runs and type(record) in _RUN_LINES:
                        self._add_run_line(record, place, length)  # type: ignore[arg-type]
                    place += 1
            if log.is_plain:
                checksum = zlib.crc32(block, checksum)
            if len(self._calls) >= _BATCH_OF_CALLS * len(CALL_COLUMNS) or len(self._runs) >= _BATCH_OF_RUNS:
                self._write_batch()
            self._progress(len(block) * log.size // log.content_size)
            is_whole = block.endswith(b"\n")
        can_go_on = log.is_plain and is_whole and not self._has_numbered
        return Mark(
            mark.number, mark.name, None, log.size, checksum, number, can_go_on, any_read, log.failure
        )

    def _add_call(self, call: LoggedCall, place: int, length: int) -> None:
        meta, seq = call.meta, None
        if type(meta.get("seq")) is not int:
            seq, self._has_numbered = storable(self._numbering.complete(call).meta["seq"]), True
        elif type(meta.get("run_id")) is not str:
            self._numbering.complete(call)
        if (run := self._numbers.get(run_id := meta["run_id"]) or self._look_up(run_id)) is None:
            run = self._begin(run_id, call, place, length).number
        session = meta.get("session_id")
        self._calls += (
            place,
            length,
            run,
            self._tools[call.name],
            self._outcomes[outcome_of(call)],
            0 if session is None else self._sessions[str(session)],
            time_of(call),
            call.duration_ms,
            repetition.sketch(call),
        )
        is_nested, replay_of = meta.get("parent_seq") is not None, meta.get("replay_of")
        if is_nested or replay_of or seq is not None:
            self._unusual.append((is_nested, bool(replay_of), seq, place))

    def _add_run_line(self, line: RunLine, place: int, length: int) -> None:
        run = self._runs.get(line.run_id)
        if run is not None and run.places:
            return run.add(line, place, length)
        # A run's row is always made from all its lines, so it is the same however they came.
        earlier = self._day.placed_run_lines(line.run_id) if self._look_up(line.run_id) else ()
        lines = [*earlier, (line, place, length)]
        run = self._begin(line.run_id, *lines[0])
        for each in lines:
            run.add(*each)

    def _look_up(self, run_id: str) -> int | None:
        if len(self._numbers) < self._last_number:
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
        rewritten = ((run.number,) for run in runs if run.number <= self._last_written)
        database.executemany("DELETE FROM spending WHERE run = ?", rewritten)
        self._last_written = self._last_number
        self._insert(
            "spending",
            (
                (
                    run.number,
                    n,
                    int(run.ledger.is_replay),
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
        self._insert_values(f"calls ({', '.join(CALL_COLUMNS)})", len(CALL_COLUMNS), self._calls)
        database.executemany(
            "UPDATE calls SET is_nested = ?, is_replayed = ?, seq = ? WHERE place = ?", self._unusual
        )
        replayed = {place for _, is_replayed, _, place in self._unusual if is_replayed}
        self._insert("tallies", _tallies(self._calls, replayed))
        for held in (self._runs, self._calls, self._unusual):
            held.clear()
        for numbers in (self._numbers, self._sessions):
            if len(numbers) > _MOST_NUMBERS:
                numbers.clear()

    def _insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            # SQLite stores NaN as NULL, and Python binds it ten times as fast as None.
            values = [math.nan if value is None else value for row in rows for value in row]
            self._insert_values(table, len(rows[0]), values)

    def _insert_values(self, table: str, width: int, values: list[Any]) -> None:
        """Many rows in one statement take half the time of `executemany`."""
        row, step = f"({','.join('?' * width)})", _MOST_PARAMETERS // width * width
        for some in (values[first : first + step] for first in range(0, len(values), step)):
            statement = f"INSERT OR REPLACE INTO {table} VALUES {','.join([row] * (len(some) // width))}"
            try:
                self._day.database.execute(statement, some)
            except (UnicodeEncodeError, OverflowError):
                self._day.rows(statement, some)


def _tallies(calls: list[Any], replayed: set[int]) -> Iterator[tuple[Any, ...]]:
    times, *columns = (
        calls[CALL_COLUMNS.index(name) :: len(CALL_COLUMNS)]
        for name in ("time", "tool", "outcome", "duration", "place")
    )
    durations: defaultdict[tuple[int, int], list[float | None]] = defaultdict(list)
    for tool, outcome, duration, place in zip(*columns, strict=True):
        if place not in replayed:
            durations[tool, outcome].append(duration)
    period = min(times, default=0), max(times, default=0)
    for key, each in durations.items():
        known = array("d", sorted([duration for duration in each if duration is not None]))
        yield *key, len(each), *period, known.tobytes()
