"""What the model saw of a call's result."""

from __future__ import annotations

import functools
import json
import re
from typing import NamedTuple

from otel_hermes.content import wire
from otel_hermes.log.context_reading import StoredContext
from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall, time_of
from otel_hermes.model.context import SentContext
from otel_hermes.query.context import Contexts
from otel_hermes.query.matches import Match

#: So much of a match's line on each side tells it from the same word elsewhere.
_AROUND = 20
#: A result that Hermes cut or wrapped is known by so much of its start.
_HEAD = 40


class _Results(NamedTuple):
    """Those in a request that answer the model's latest calls, each with its call's id."""

    texts: list[tuple[str, str]]
    is_whole: bool


class Seen:
    def __init__(self, source: Source) -> None:
        self._contexts = Contexts(source)
        # Calls come run by run, or from a few runs in turn.
        self._last_attempts = functools.lru_cache(64)(_last_attempts)
        self._results = functools.lru_cache(16)(self._latest_results)
        self._mentioning = functools.lru_cache(64)(_messages_mentioning)

    def result(self, call: LoggedCall) -> str | None:
        """As the next request held it: empty if that held none or was refused, None if not on record."""
        if call.meta.get("parent_seq") is not None or not (results := self._results_after(call)):
            return None
        whole = call.result if isinstance(call.result, str) else ""
        own = [text for call_id, text in results.texts if call_id == _plain_id(str(call.call_id or ""))]
        if not own and whole:  # Hermes makes up an id where the provider gave none
            own = [text for _, text in results.texts if not call.call_id and whole[:_HEAD] in text]
        if not own:
            return "" if results.is_whole and call.call_id else None
        return max(own, key=lambda text: (text == whole, whole in text, whole[:_HEAD] in text))

    def saw(self, call: LoggedCall, match: Match) -> bool | None:
        """Whether the model wrote or read that text, with the call or later in the session's day."""
        if not (stored := self._contexts.holding(call.meta["run_id"], time_of(call))):
            return None
        is_nested, results = call.meta.get("parent_seq") is not None, self._results_after(call)
        if match.in_arguments and not is_nested:
            return True
        # The same word elsewhere, as in the warning that Hermes wraps around a result, is another text.
        in_place = match.in_place(_AROUND)
        if results and is_nested:  # it reaches the model only in what its script printed
            seen, forms = list[str | None](text for _, text in results.texts), [match.found]
        else:
            seen = [result := self.result(call)]
            forms = [match.found] if result and str(call.result) in result else in_place
        if any(text and _holds(text, form) for text in seen for form in forms):
            return True
        if session_id := call.meta.get("session_id"):
            for when, text in self._mentioning(stored, str(session_id), match.found):
                if when >= time_of(call) and all(_holds(text, form) for form in in_place):
                    return True
        return False if results and results.is_whole and None not in seen else None

    def _results_after(self, call: LoggedCall) -> _Results | None:
        run_id, turn = call.meta["run_id"], call.meta.get("turn")
        if not isinstance(turn, int) or not (stored := self._contexts.holding(run_id, time_of(call))):
            return None
        return self._results(stored, run_id, turn + 1)

    def _latest_results(self, stored: StoredContext, run_id: str, turn: int) -> _Results | None:
        if (line := self._last_attempts(stored, run_id).get(turn)) is None:
            return None
        if stored.was_refused(line):
            return _Results([], True)
        texts: list[tuple[str, str]] = []
        is_whole = True
        for piece in map(stored.piece, stored.message_ids_backward(line)):
            if piece is None or piece.results:
                is_whole = False
            elif any(wire.calls_in(piece.value)):
                break
            else:
                results = wire.results_in(piece.value)
                texts[:0] = [(_plain_id(each.call_id), wire.text_of(each.content)) for each in results]
        return _Results(texts, is_whole)


def _last_attempts(stored: StoredContext, run_id: str) -> dict[int, SentContext]:
    return {line.turn: line for line in stored.of_run(run_id)}


def _messages_mentioning(stored: StoredContext, session_id: str, words: str) -> list[tuple[float, str]]:
    """Each with the time when a provider first took it."""
    first_sent: dict[str, float] = {}
    follows_refusal = False
    for line in stored.of_session(session_id):
        if not (is_refused := stored.was_refused(line)):
            for piece_id in stored.message_ids_backward(line) if follows_refusal else line.messages:
                first_sent.setdefault(piece_id, line.started_at)
        follows_refusal = is_refused
    pieces = ((when, stored.piece(piece_id)) for piece_id, when in first_sent.items())
    texts = ((when, wire.text_of(piece.value)) for when, piece in pieces if piece)
    return [(when, text) for when, text in texts if _holds(text, words)]


def _plain_id(call_id: str) -> str:
    """Hermes fits an id to what each format allows."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call_id.partition("|")[0])


def _holds(text: str, words: str) -> bool:
    """Also where the text is JSON that was cut or wrapped, and so cannot be parsed."""
    spellings = {words}
    for _ in range(2):  # an MCP result is JSON inside JSON
        spellings |= {
            json.dumps(each, ensure_ascii=only)[1:-1] for each in spellings for only in (True, False)
        }
    folded = text.casefold()
    return any(each.casefold() in folded for each in spellings)
