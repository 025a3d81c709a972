"""Deletes runs from the log, while agents may be writing to it."""

from __future__ import annotations

import gzip
import os
import re
import tempfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from otel_hermes.base.errors import Failure
from otel_hermes.log import append, encodings, parsing
from otel_hermes.log.source import DayFiles, Source
from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.model.kinds import RunLine
from otel_hermes.model.lines import Line
from otel_hermes.model.runs import RunEnd, RunStart

_RUN_ID = re.compile(rb'"run_id":\s*"([^"]+)"')


@dataclass
class Pruning:
    """A run goes whole, with its subagents, reviews and replays. With both conditions, both must hold."""

    session: str | None
    before: float | None
    dry_run: bool
    runs: set[str] = field(default_factory=set)
    calls: int = 0
    _known: set[str] = field(default_factory=set)

    def carry_out(self, source: Source) -> None:
        # In a folder, files of other names are someone else's.
        days = [files for files in source.days if files.day or not source.path.is_dir()]
        for files in days:
            self._choose_runs(source, files)
        for path in (path for files in days for path in files.paths):
            try:
                (self._count if self.dry_run else self._rewrite)(path)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise Failure(f"{path} is damaged and was left as it is: {error}") from None

    def _selects(self, session: Any, when: float) -> bool:
        return self.session in (None, session) and (self.before is None or when < self.before)

    def _choose_runs(self, source: Source, files: DayFiles) -> None:
        starts: dict[str, RunStart] = {}
        for line in source.run_lines(files):
            if isinstance(line, RunStart):
                starts[line.run_id] = line
                if self._selects(line.session_id, line.started_at):
                    self.runs.add(line.run_id)
            elif isinstance(line, RunEnd):  # compression can move a run to a new session
                start = starts.get(line.run_id)
                if self._selects(line.metadata.session_id, start.started_at if start else line.ended_at):
                    self.runs.add(line.run_id)
        self._known.update(starts)
        for start in starts.values():
            if start.parent_run_id in self.runs or (self.session and start.replay_of in self.runs):
                self.runs.add(start.run_id)

    def _should_delete(self, record: Line) -> bool:
        if isinstance(record, RunLine):
            return record.run_id in self.runs
        assert isinstance(record, LoggedCall)
        run_id = str(record.meta.get("run_id"))
        if run_id in self.runs or run_id in self._known:
            return run_id in self.runs
        return self._selects(record.meta.get("session_id"), time_of(record))

    def _survivors(self, lines: Iterable[bytes]) -> Iterator[bytes | None]:
        """None stands for a line that goes."""
        for line in lines:
            records, _ = parsing.parse(line)
            if records:
                deleted = [record for record in records if self._should_delete(record)]
                self.calls += sum(isinstance(record, LoggedCall) for record in deleted)
                yield None if deleted else line
            else:  # damaged, or of a later format: it goes only if it says whose it is
                owner = _RUN_ID.search(line)
                yield None if owner and owner[1].decode("utf-8", "replace") in self.runs else line

    def _count(self, path: Path) -> None:
        with path.open("rb") as file:
            deque(self._survivors(encodings.as_utf8(file)), maxlen=0)

    def _rewrite(self, path: Path) -> None:
        with (
            path.open("rb") as old,
            tempfile.TemporaryDirectory(dir=path.parent, prefix=".prune-") as scratch,
        ):
            packed, draft = encodings.is_gzip(old.peek(2)), Path(scratch, path.name)
            draft.touch(0o600)
            stream, removed, kept, rest = encodings.as_utf8(old), 0, 0, b""
            with gzip.open(draft, "wb") if packed else draft.open("wb") as new:
                for line in self._survivors(stream):
                    if line is None:
                        removed += 1
                    elif stream is old and not line.endswith(b"\n"):
                        rest = line  # it may still be being written
                        break
                    else:
                        kept += new.write(line)
            if not removed:
                return
            if hasattr(os, "chown") and os.geteuid() == 0:
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            if kept:
                draft.replace(path)
            else:
                path.unlink()
            if stream is old:  # what was appended meanwhile went to the old file
                append.lock(old.fileno(), alone=True, wait=True)
                for line in filter(None, self._survivors((rest + old.read()).splitlines())):
                    append.LineFile(str(path)).append(line + b"\n")
