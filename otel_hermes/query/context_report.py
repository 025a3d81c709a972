"""One request of a run, explained: what fills it, what changed in it, and what the cache could serve."""

from __future__ import annotations

from typing import Any, NamedTuple

from msgspec import Struct

from otel_hermes.base.errors import UsageError
from otel_hermes.log.source import Source
from otel_hermes.model.requests import ModelRequest
from otel_hermes.model.usage import Usage
from otel_hermes.query import context_changes, context_sizes, sessions
from otel_hermes.query.context import Contexts, Sent
from otel_hermes.query.context_changes import CacheMiss, Change
from otel_hermes.query.context_sizes import Size
from otel_hermes.query.runs import LoggedRun


class Earlier(Struct):
    run_id: str
    turn: int
    model: str | None
    seconds_before: float


class ContextReport(Struct, kw_only=True):
    run_id: str
    turn: int
    turns: int
    started_at: float
    model: str | None
    api_mode: str | None
    usage: Usage
    error_type: str | None
    system: str | None
    tools: list[Any]
    messages: list[Any]
    missing: list[str]
    redacted: list[str]
    truncated: list[str]
    sizes: list[Size]
    #: Whether the sizes' tokens add up to `usage.input_tokens`.
    sizes_scaled: bool
    #: The request before. Without it on record, the next two are not known either.
    earlier: Earlier | None = None
    changes: list[Change] | None = None
    cache_miss: CacheMiss | None = None


class _Attempt(NamedTuple):
    """A crash leaves an attempt without its `model` line, and damage can cost either line."""

    run: LoggedRun
    sent: Sent | None
    request: ModelRequest | None

    @property
    def model(self) -> str | None:
        return (self.request and self.request.model) or self.run.start.model


def report(source: Source, run: LoggedRun, turn: int | None) -> ContextReport:
    """The last attempt at that turn, or by default at the last."""
    contexts = Contexts(source)
    turns = _last_attempts(contexts, run)
    if not any(each.sent for each in turns.values()):
        raise UsageError(f"run {run.run_id} has no context on record: {_why_none(run)}")
    turn = max(turns) if turn is None else turn
    if turn not in turns:
        raise UsageError(f"run {run.run_id} has no turn {turn}; its turns go from 1 to {max(turns)}")
    if (sent := (attempt := turns[turn]).sent) is None:
        raise UsageError(f"the context line of turn {turn} of run {run.run_id} is damaged or missing")
    usage = attempt.request.usage if attempt.request else Usage()
    is_scaled = bool(usage.input_tokens) and not sent.missing and not sent.content.truncated
    found = ContextReport(
        run_id=run.run_id,
        turn=turn,
        turns=max(turns),
        started_at=sent.line.started_at,
        model=attempt.model,
        api_mode=sent.api_mode,
        usage=usage,
        error_type=attempt.request.error_type if attempt.request else None,
        sizes=context_sizes.sizes(sent, usage.input_tokens if is_scaled else None),
        sizes_scaled=is_scaled,
        **sent.content._asdict(),
    )
    before = turns.get(turn - 1) if turn > 1 else _end_of_run_before(source, contexts, run)
    if before and (earlier := before.sent):
        seconds = round(sent.line.started_at - earlier.line.started_at, 3)
        found.earlier = Earlier(before.run.run_id, earlier.turn, before.model, seconds)
        found.changes = context_changes.changes(earlier, sent)
        if (before.model, earlier.api_mode) != (attempt.model, sent.api_mode):
            found.cache_miss = CacheMiss("model", None, None, 0)
        elif not earlier.missing and not sent.missing:
            found.cache_miss = context_changes.cache_miss(earlier, sent, found.changes, found.sizes)
    return found


def _last_attempts(contexts: Contexts, run: LoggedRun) -> dict[int, _Attempt]:
    requests = {request.started_at: request for request in run.requests}
    turns = {each.turn: _Attempt(run, each, requests.get(each.line.started_at)) for each in contexts.of(run)}
    for request in run.requests:
        if request.turn and (request.turn not in turns or turns[request.turn].request not in (request, None)):
            turns[request.turn] = _Attempt(run, None, request)
    return turns


def _end_of_run_before(source: Source, contexts: Contexts, run: LoggedRun) -> _Attempt | None:
    for earlier in reversed(sessions.earlier_runs(source, run)[0]):
        if turns := _last_attempts(contexts, earlier):
            return turns[max(turns)]
    return None


def _why_none(run: LoggedRun) -> str:
    if run.start.api_mode == "codex_app_server":
        return "the Codex app server builds its own requests, and Hermes does not see them"
    if run.start.imported:
        return "it was imported, and Hermes' database does not hold requests"
    if "prompt" in run.start.omitted:
        return "content was withheld, by OTEL_HERMES_LOG_CAPTURE or by `save --capture`"
    if not run.requests:
        return "no request of it is logged"
    return "an earlier release logged it, or its day's context file is gone or unreadable"
