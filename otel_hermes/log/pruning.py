"""Decides which lines `prune` deletes, and in which order."""

from __future__ import annotations

import contextlib
import functools
import gzip
import json
import math
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from otel_hermes.base.errors import Failure
from otel_hermes.log import append, layout, parsing, rewriting
from otel_hermes.log.context_pruning import ContextSieve
from otel_hermes.log.source import DayFiles, Source, is_packed_copy
from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.model.compressions import Compression
from otel_hermes.model.kinds import ContextLine
from otel_hermes.model.lines import as_logged
from otel_hermes.model.runs import RunEnd, RunStart

_RUN_ID = re.compile(rb'"run_id":\s*"([^"]+)"')
_PIECE_START = b'{"v":1,"type":"piece"'


@dataclass(slots=True)
class _Run:
    run_id: str
    day: str | None
    #: With no start on record, when it ended.
    started_at: float
    has_start: bool = False
    parent_run_id: str | None = None
    replay_of: str | None = None
    #: Compression can move a run to a new session.
    sessions: tuple[str, ...] = ()


def _runs_in(source: Source, files: DayFiles) -> Iterable[_Run]:
    runs: dict[str, _Run] = {}
    for line in source.run_lines(files):
        if isinstance(line, RunStart):
            runs[line.run_id] = _Run(
                line.run_id, files.day, line.started_at, True, line.parent_run_id, line.replay_of
            )
        elif isinstance(line, RunEnd):
            runs.setdefault(line.run_id, _Run(line.run_id, files.day, line.ended_at))
        elif not isinstance(line, Compression) or line.run_id not in runs:
            continue
        run = runs[line.run_id]
        session = line.metadata.session_id if isinstance(line, RunEnd) else line.session_id
        if session and session not in run.sessions:
            run.sessions += (session,)
    return runs.values()


@dataclass
class Pruning:
    """A run goes whole, with its subagents, reviews and replays. With both conditions, both must hold.

    Unless it is a dry run, the caller holds `locks.only_prune`.
    """

    session: str | None
    before: float | None
    dry_run: bool
    runs: set[str] = field(default_factory=set)
    calls: int = 0
    #: Files that keep an unreadable line, because there is no telling whose it is.
    in_doubt: set[Path] = field(default_factory=set)
    #: Ids that `session` is only the beginning of. They stay, or a second try could delete another session.
    longer_ids: set[str] = field(default_factory=set)
    #: `session`, and the other ids that compression gave it.
    _session_ids: set[str] = field(default_factory=set)
    #: The day of each run whose start is on record.
    _known: dict[str, str | None] = field(default_factory=dict)
    #: Runs with no start on record, as after a `prune` in their middle, of which a line was selected.
    _remnants: set[str] = field(default_factory=set)
    #: Days with a run that takes one of another day with it.
    _parent_days: set[str | None] = field(default_factory=set)

    def carry_out(self, source: Source) -> None:
        """Whatever says that a line must go is deleted after that line, so a second try finishes the job."""
        # In a folder, files of other names are someone else's.
        days = [files for files in source.days if files.day or not source.path.is_dir()]
        if not self.dry_run:
            _delete_drafts(source)
        runs = [run for files in days for run in _runs_in(source, files)]
        if self.session is not None:
            self._follow_compressions(runs, self.session)
        self._choose(runs)
        failures = []
        for files in days:  # the oldest first: days that go whole make room for the rest
            try:
                if files.day not in self._parent_days:
                    self._prune_day(files)
            except Failure as failure:
                failures.append(failure)
        if failures:
            raise failures[0]
        for files in reversed(days):
            if files.day in self._parent_days:
                self._prune_day(files)

    def _selects(self, session: Any, when: float) -> bool:
        is_of_session = self.session is None or (isinstance(session, str) and session in self._session_ids)
        return is_of_session and (self.before is None or when < self.before)

    def _follow_compressions(self, runs: list[_Run], session: str) -> None:
        """Not by the index, since a dry run writes nothing."""
        moved: defaultdict[str, list[_Run]] = defaultdict(list)
        for run in runs:
            for each in run.sessions:
                if len(run.sessions) > 1:
                    moved[each].append(run)
                if each != session and each.startswith(session):
                    self.longer_ids.add(each)
        ahead = [session]
        while ahead:
            self._session_ids.add(each := ahead.pop())
            for run in moved.pop(each, ()):
                self._parent_days.add(run.day)
                ahead += run.sessions

    def _choose(self, runs: list[_Run]) -> None:
        self._known = {run.run_id: run.day for run in runs if run.has_start}
        for run in runs:
            if any(self._selects(session, run.started_at) for session in run.sessions or [None]):
                self.runs.add(run.run_id)
        for run in runs:
            for parent in (run.parent_run_id, self.session and run.replay_of):
                if parent in self.runs and run.run_id not in self.runs:
                    self.runs.add(run.run_id)
                    if (day := self._known.get(parent, run.day)) != run.day:
                        self._parent_days.add(day)

    def _prune_day(self, files: DayFiles) -> None:
        sift = rewriting.count_calls if self.dry_run else rewriting.sift
        last_moment = layout.end_of(files.day) - 1e-6 if files.day else math.inf
        context = ContextSieve(files, self.runs, lambda line: self._line_goes(as_logged(line), last_moment))
        for path in (paths := files.with_context):
            sieve = functools.partial(self._sieve, path, last_moment, context)
            # Readers pass over what `gzip --keep` leaves, but it holds the same text.
            if (copy := path.with_name(f"{path.name}.gz")).is_file() and copy not in paths:
                with _explained(copy):
                    if is_packed_copy(copy, [path]):
                        sift(copy, sieve)
            with _explained(path):
                self.calls += sift(path, sieve)

    def _sieve(self, path: Path, last_moment: float, context: ContextSieve, line: bytes) -> tuple[bytes, int]:
        records, problem = parsing.parse(line)
        if (problem or len(records) != 1 or b"}{" in line) and len(pieces := parsing.pieces(line)) > 1:
            (first, calls), (second, more) = (
                self._sieve(path, last_moment, context, piece) for piece in pieces
            )
            return (first + b"\n" if first and not second else first + second), calls + more
        if records and isinstance(call := records[0], LoggedCall):
            return (b"", 1) if self._call_goes(call) else (line, 0)
        if records and isinstance(records[0], ContextLine):
            return context.sift(records[0], line), 0
        if problem and line.startswith(_PIECE_START):  # no run can use it, and it may be of one that goes
            goes = bool(self.runs) or self._selects(None, last_moment)
        elif problem:
            goes = self._unreadable_line_goes(path, last_moment, line)
        else:  # with no record, it is blank or of a type from a later release
            keys = as_logged(records[0]) if records else json.loads(parsing.bare(line) or "{}")
            goes = self._line_goes(keys, last_moment)
        return b"" if goes else line, 0

    def _unreadable_line_goes(self, path: Path, last_moment: float, line: bytes) -> bool:
        """Damaged, or of a later format: it goes if it says whose it is, or with its whole day."""
        owners: list[str | None] = []
        if b"{" in line or b"}" in line:  # or else it is one key of a record that was spread over lines
            owners += (each.decode("utf-8", "replace") for each in _RUN_ID.findall(line))
        if all(self._line_goes({"run_id": each}, last_moment) for each in owners or [None]):
            return True
        is_known_to_stay = owners and all(each in self._known and each not in self.runs for each in owners)
        is_too_new = math.isfinite(last_moment) and not self._selects(self.session, last_moment - 86400)
        if not is_known_to_stay and not is_too_new:
            self.in_doubt.add(path)
        return False

    def _call_goes(self, call: LoggedCall) -> bool:
        run_id = str(call.meta.get("run_id"))
        if run_id in self.runs or run_id in self._known:
            return run_id in self.runs
        # With no start on record each call speaks for itself: a `ToolCallLogger`'s run can span sessions.
        if goes := self._selects(call.meta.get("session_id"), time_of(call)):
            self._remnants.add(run_id)
        return goes

    def _line_goes(self, keys: dict[str, Any], last_moment: float) -> bool:
        """For a line of any type but a call. `last_moment` is the latest at which its run can have begun."""
        if not isinstance(run_id := keys.get("run_id"), str):
            return self._selects(None, last_moment)
        if run_id in self.runs or run_id in self._known:
            return run_id in self.runs
        times = (keys.get("started_at"), keys.get("ended_at"), last_moment)
        earliest = min(each for each in times if isinstance(each, int | float))
        if self._selects(keys.get("session_id"), earliest):
            self._remnants.add(run_id)
        return run_id in self._remnants


def _delete_drafts(source: Source) -> None:
    """Those that a killed `prune` left. They may hold what this one is to delete."""
    names = {path.name for files in source.days for path in files.with_context}
    for draft, name in layout.drafts(source.folder):
        if layout.DAY_FILE.fullmatch(name) or {name, name.removesuffix(".gz")} & names:
            layout.delete(draft)


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        if path.exists():  # or else retention has just deleted it
            raise Failure(f"{path} was left as it is: its draft was deleted meanwhile") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Failure(f"{path} is damaged and was left as it is: {error}") from None
    except OSError as error:
        advice = ""
        if error.errno in append.NO_ROOM:
            advice = (
                f". Rewriting it needs up to {math.ceil(path.stat().st_size / 2**20)} MB. Free that much,"
                " or first delete whole days with --before, which needs no room; then run this again"
            )
        elif sys.platform == "win32" and isinstance(error, PermissionError):
            advice = ". Close any program that has it open, and run this again"
        raise Failure(f"cannot prune {path}: {error.strerror or error}{advice}") from None
