"""A log folder or file, with its files grouped by day."""

from __future__ import annotations

import errno
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from otel_hermes.log import layout, reading
from otel_hermes.log.parsing import whole_number
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.kinds import RunLine

_OTHER_LOGS = (".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")


@dataclass
class DayFiles:
    """One day's files; or, with no day, one file of any name, which may hold any kind of line."""

    day: str | None
    tools: list[Path] = field(default_factory=list)
    runs: list[Path] = field(default_factory=list)
    context: list[Path] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        """Those with calls and runs."""
        return list(dict.fromkeys((*self.tools, *self.runs)))

    @property
    def with_context(self) -> list[Path]:
        """All of them, the context first."""
        return list(dict.fromkeys((*self.context, *self.paths)))


class Source:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        self.path = path
        self.progress: reading.Progress | None = None
        #: Oldest first.
        self.days = _group_by_day(sorted(path.iterdir()) if path.is_dir() else _with_twin(path), path)

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def tool_files(self) -> list[Path]:
        return [path for files in self.days for path in files.tools]

    def size(self) -> int:
        return sum(path.stat().st_size for files in self.days for path in files.paths)

    def calls_in(self, path: Path, end: int | None = None) -> Iterator[LoggedCall]:
        lines = reading.read(path, alone=path == self.path, progress=self.progress, end=end)
        return (line for line in lines if type(line) is LoggedCall)

    def calls(self, files: DayFiles) -> Iterator[LoggedCall]:
        """The calls in these files, each with a run id and a seq."""
        for path in files.tools:
            numbering = Numbering(path)
            yield from map(numbering.complete, self.calls_in(path))

    def run_lines(self, files: DayFiles) -> Iterator[RunLine]:
        for path in files.runs:
            # A file of any name is also read for its calls, which is when its damage is reported.
            lines = reading.read(
                path,
                needle=b"" if files.day else b'"run_id"',
                alone=path == self.path,
                progress=self.progress,
            )
            yield from (line for line in lines if isinstance(line, RunLine))


class Numbering:
    """A `ToolCallLogger` line need not name its run or its place. The file's name and order then do."""

    def __init__(self, path: Path) -> None:
        self._name = path.name.partition(".")[0] or path.name
        self._counts: Counter[str] = Counter()

    def complete(self, call: LoggedCall) -> LoggedCall:
        meta = call.meta
        if type(run_id := meta.get("run_id")) is not str:
            run_id = meta["run_id"] = self._name if run_id is None else str(run_id)
        if type(meta.get("seq")) is not int:
            given = whole_number(meta.get("seq"))
            meta["seq"] = self._counts[run_id] if given is None else given
            self._counts[run_id] += 1
        return call


def _with_twin(path: Path) -> list[Path]:
    """A day's calls are not much use without its runs, and the other way round."""
    if not (name := layout.DAY_FILE.fullmatch(path.name)):
        return [path]
    others = [layout.file_name(kind, name["day"]) for kind in layout.KINDS if kind != name["kind"]]
    twins = (path.with_name(other + ending) for other in others for ending in ("", ".gz"))
    return [path, *filter(Path.is_file, twins)]


def _group_by_day(paths: list[Path], asked_for: Path) -> list[DayFiles]:
    days: dict[str, DayFiles] = {}
    others = []
    for path in paths:
        if path.is_dir() or is_packed_copy(path, paths):
            continue
        if name := layout.DAY_FILE.fullmatch(path.name):
            files = days.setdefault(name["day"], DayFiles(name["day"]))
            # What was compressed came before what was written afterwards.
            getattr(files, name["kind"]).insert(0, path)
        elif path == asked_for or path.name.endswith(_OTHER_LOGS):
            again = [path] if path.is_file() else []  # a pipe can be read only once
            others.append(DayFiles(None, [path], again, again))
    return others + [days[day] for day in sorted(days)]


def is_packed_copy(path: Path, paths: list[Path]) -> bool:
    """`gzip --keep` leaves both. The plain file may have grown since.

    A gzip file ends with the checksum and the size of its content.
    """
    plain = path.with_suffix("")
    if path.suffix != ".gz" or plain not in paths or path.stat().st_size < 8:
        return False
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        packed_sum, size = (int.from_bytes(file.read(4), "little") for _ in range(2))
    with plain.open("rb") as file:
        return size == plain.stat().st_size % 2**32 or reading.checksum(file, 0, size, 0) == packed_sum
