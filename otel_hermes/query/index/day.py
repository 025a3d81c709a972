"""One day's index, together with the files that it points into."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from otel_hermes.base.errors import Failure
from otel_hermes.log import reading
from otel_hermes.log.parsing import Unreadable
from otel_hermes.log.source import Numbering
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.kinds import RunLine
from otel_hermes.query.index.files import LogFile, parse
from otel_hermes.query.index.schema import Database, place_of, split_place, storable

Parameters = Sequence[Any] | Mapping[str, Any]


def changed_meanwhile(path: Path) -> Failure:
    return Failure(f"{path} was changed while it was being read; try again")


class Day:
    def __init__(self, database: Database, logs: Sequence[LogFile]) -> None:
        self.database, self.logs = database, logs

    def rows(self, statement: str, parameters: Parameters = ()) -> Iterator[Any]:
        if isinstance(parameters, Mapping):
            return self.database.execute(statement, {key: storable(each) for key, each in parameters.items()})
        return self.database.execute(statement, [storable(each) for each in parameters])

    def choose(self, rows: Iterable[Sequence[Any]], how: str = "VALUES (?, ?, ?)") -> None:
        """Fills the table `chosen`, for the statements that follow."""
        self.rows("CREATE TEMP TABLE IF NOT EXISTS chosen (id INTEGER PRIMARY KEY, key, is_own)")
        with self.database:
            self.rows("BEGIN")
            self.rows("DELETE FROM chosen")
            self.database.executemany(f"INSERT OR IGNORE INTO chosen {how}", rows)

    def log_at(self, place: int) -> LogFile:
        return self.logs[split_place(place)[0]]

    def line(self, place: int, length: int) -> RunLine | LoggedCall:
        number, offset, nth = split_place(place)
        records, _ = parse((log := self.logs[number]).read(offset, length))
        if nth >= len(records) or not isinstance(record := records[nth], LoggedCall | RunLine):
            raise changed_meanwhile(log.path)
        if type(record) is LoggedCall and type(record.meta.get("run_id")) is not str:
            Numbering(log.path).complete(record)
        return record

    def calls(self, clauses: str, parameters: Parameters = ()) -> Iterator[LoggedCall]:
        for place, length, seq in self.rows(f"SELECT place, length, seq FROM calls {clauses}", parameters):
            if not isinstance(call := self.line(place, length), LoggedCall):
                raise changed_meanwhile(self.log_at(place).path)
            if seq is not None:
                call.meta["seq"] = seq
            yield call

    def placed_run_lines(self, run_id: str) -> Iterator[tuple[RunLine, int, int]]:
        for (packed,) in self.rows("SELECT places FROM runs WHERE run_id = ?", (run_id,)):
            numbers = array("q", packed)
            for place, length in zip(numbers[::2], numbers[1::2], strict=True):
                if isinstance(line := self.line(place, length), LoggedCall):
                    raise changed_meanwhile(self.log_at(place).path)
                yield line, place, length

    def lines_of(self, run_id: str) -> Iterator[RunLine | LoggedCall]:
        yield from (line for line, _, _ in self.placed_run_lines(run_id))
        yield from self.calls("WHERE run = (SELECT id FROM runs WHERE run_id = ?) ORDER BY place", (run_id,))

    def report_damage(self, log: LogFile, alone: bool) -> None:
        """In the words of a reader that has no index."""
        number, damage = self.logs.index(log), reading.Damage(log.path)
        ((lines, damage.any_read, failure),) = self.rows(
            "SELECT lines, any_read, failure FROM files WHERE number = ?", (number,)
        )
        for place, length, line_number in self.rows(
            "SELECT * FROM damaged WHERE place >= ? AND place < ?",
            (place_of(number, 0), place_of(number + 1, 0)),
        ):
            line = log.read(split_place(place)[1], length) if length else b""
            damage.note(line_number, parse(line)[1] or reading.TOO_LONG, line)
        if failure := failure or log.failure:
            damage.note(lines + 1, Unreadable(f"the file cannot be read from there on ({failure})"), b"")
        damage.report(alone)
