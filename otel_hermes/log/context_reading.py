"""One day's context lines and pieces, read as they are asked for."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from otel_hermes.log.pieces import with_text_at
from otel_hermes.log.placed_lines import Place, PlacedLines
from otel_hermes.log.source import DayFiles
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.context import Piece, ResultPlace, SentContext
from otel_hermes.model.kinds import ContextLine


class _ContextKeys(Struct, gc=False):
    type: str | None = None
    id: str = ""
    run_id: str = ""
    session_id: str | None = None


class _CallMeta(Struct, gc=False):
    run_id: Any = None
    seq: Any = None


class _CallKeys(Struct, gc=False):
    meta: _CallMeta | None = None


class _AttemptKeys(Struct, gc=False):
    run_id: str
    started_at: float
    turn: int | None = None
    first_chunk_ms: float | None = None
    error_type: str | None = None


class StoredContext:
    def __init__(self, files: DayFiles) -> None:
        self._files = files
        #: By id. Of several lines with one id the last counts: it may have been written to mend the others.
        self._pieces: dict[str, Place] = {}
        self._requests: dict[str, Place] = {}
        self.by_run: defaultdict[str, list[Place]] = defaultdict(list)
        self._by_session: defaultdict[str | None, list[Place]] = defaultdict(list)
        #: Lines that were written after the files were read.
        self._late: dict[str, ContextLine] = {}
        for path in files.context:
            for keys, place in PlacedLines(path).scan(_ContextKeys, b'"id"'):
                if keys.type == "piece":
                    self._pieces[keys.id] = place
                elif keys.type == "context":
                    self._requests[keys.id] = place
                    self.by_run[keys.run_id].append(place)
                    self._by_session[keys.session_id].append(place)

    def learn(self, line: ContextLine) -> None:
        if line.id not in (self._pieces if isinstance(line, Piece) else self._requests):
            self._late[line.id] = line

    def of_run(self, run_id: str) -> list[SentContext]:
        """In the order sent."""
        return [line for line in _requests_at(self.by_run.get(run_id, ())) if line.run_id == run_id]

    def of_session(self, session_id: str) -> list[SentContext]:
        lines = _requests_at(self._by_session.get(session_id, ()))
        return [line for line in lines if line.session_id == session_id]

    def was_refused(self, line: SentContext) -> bool:
        """Whether the attempt failed with no sign of an answer."""
        return (line.run_id, line.started_at) in self._refused

    def message_ids_backward(self, line: SentContext) -> Iterator[str]:
        """From the last message to the first, or to one whose id no line holds any more."""
        wanted, passed = line.start + len(line.messages), set()
        holder: SentContext | None = line
        while holder and wanted <= holder.start + len(holder.messages):
            passed.add(holder.id)
            if holder.start < wanted:
                yield from reversed(holder.messages[: wanted - holder.start])
                wanted = holder.start
            named = [each for each in reversed(holder.after) if wanted and each not in passed]
            earlier = (self._find(self._requests, each) for each in named)
            holder = next((each for each in earlier if isinstance(each, SentContext)), None)

    def standing_alone(self, line: SentContext, kept_lines: Container[str] = ()) -> SentContext:
        """The line with all its messages' ids, unless the lines that it names are kept."""
        if all(each in kept_lines for each in line.after):
            return line
        ids = list(self.message_ids_backward(line))[::-1]
        return replace(line, after=[], start=line.start + len(line.messages) - len(ids), messages=ids)

    def piece_ids(self, line: SentContext) -> Iterator[str]:
        """Those that the line itself names, and their parts."""
        for whole in filter(None, (line.system, line.tools)):
            yield from self.parts_of(whole) or ()
            yield whole
        yield from line.messages

    def parts_of(self, piece_id: str) -> list[str] | None:
        piece = self.piece(piece_id)
        return list(map(str, piece.value)) if piece and isinstance(piece.value, list) else None

    def piece(self, piece_id: str, is_kept: Callable[[str], bool] = lambda _run_id: False) -> Piece | None:
        piece = self._find(self._pieces, piece_id)
        return self.with_results(piece, is_kept) if isinstance(piece, Piece) else None

    def with_results(self, piece: Piece, is_kept: Callable[[str], bool]) -> Piece:
        """Puts back the results that were cut out, but not those of kept runs. Lost ones stay listed."""
        value, left = piece.value, []
        for place in piece.results:
            text = _text_at(value, place)
            if is_kept(place.run_id) or text is None or (result := self._result(place)) is None:
                left.append(place)
            else:
                value = with_text_at(value, place.path, text[: place.at] + result + text[place.at :])
        return piece if left == piece.results else replace(piece, value=value, results=left)

    def _find(self, places: dict[str, Place], line_id: str) -> ContextLine | None:
        if place := places.get(line_id):
            lines = (line for line in place.read() if isinstance(line, ContextLine) and line.id == line_id)
            return next(lines, None)
        return self._late.get(line_id)

    def _result(self, wanted: ResultPlace) -> str | None:
        place = self._calls.get(wanted.run_id, {}).get(wanted.seq)
        key = wanted.run_id, wanted.seq
        for call in place.read() if place else ():
            if isinstance(call, LoggedCall) and (call.meta.get("run_id"), call.meta.get("seq")) == key:
                return call.result if isinstance(call.result, str) else None
        return None

    @functools.cached_property
    def _refused(self) -> set[tuple[str, float]]:
        return {
            (keys.run_id, keys.started_at)
            for path in self._files.runs
            for keys, _ in PlacedLines(path).scan(_AttemptKeys, b'"first_chunk_ms"')
            if keys.error_type and keys.turn is None and keys.first_chunk_ms is None
        }

    @functools.cached_property
    def _calls(self) -> dict[str, dict[int, Place]]:
        calls: dict[str, dict[int, Place]] = {}
        for path in self._files.tools:
            for keys, place in PlacedLines(path).scan(_CallKeys, b'"meta"'):
                if keys.meta and type(keys.meta.run_id) is str and type(keys.meta.seq) is int:
                    calls.setdefault(keys.meta.run_id, {})[keys.meta.seq] = place
        return calls


def _requests_at(places: Iterable[Place]) -> list[SentContext]:
    lines = (line for place in places for line in place.read() if isinstance(line, SentContext))
    latest = {(line.started_at, line.run_id): line for line in lines}
    return [latest[key] for key in sorted(latest)]


def _text_at(value: Any, place: ResultPlace) -> str | None:
    try:
        text = functools.reduce(lambda holder, key: holder[key], place.path, value)
    except (LookupError, TypeError):  # the line was edited
        return None
    return text if isinstance(text, str) else None
