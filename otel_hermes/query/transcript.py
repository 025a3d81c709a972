"""A conversation as what was said and done in it, in order."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from msgspec import Struct

from otel_hermes.base.errors import UsageError
from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall, outcome_of, time_of
from otel_hermes.model.compressions import Compression
from otel_hermes.model.lines import Line
from otel_hermes.model.requests import ModelRequest
from otel_hermes.query import runs, sessions
from otel_hermes.query.runs import LoggedRun
from otel_hermes.query.steps import steps


class Said(Struct, kw_only=True):
    role: Literal["user", "reasoning", "assistant", "tool", "error", "compression"]
    #: None if there was none, or if it was not captured.
    content: Any
    time: float
    #: 0 for the prompt, then the number of the model's response.
    turn: int | None = None
    captured: bool = True


class ToolUse(Said, kw_only=True):
    """`content` is the result."""

    seq: int
    tool_name: str
    arguments: Any
    outcome: str
    error_type: str | None


def conversation(source: Source, reference: str) -> list[LoggedRun]:
    """The runs of the session that `reference` names, or that the run which it names is part of."""
    if reference != "last":
        try:
            return _session(source, reference)
        except sessions.NoSuchSession:
            pass
    try:
        run = runs.load(source, reference)
    except UsageError as error:
        raise UsageError(str(error).replace("no run in", "no session or run in", 1)) from None
    return sessions.load(source, run.start.session_id) if run.has_start and run.start.session_id else [run]


def _session(source: Source, reference: str) -> list[LoggedRun]:
    found = sessions.load(source, reference)
    ids = {run.start.session_id for run in found} | {run.end.metadata.session_id for run in found if run.end}
    if reference in ids:
        return found
    try:
        run = runs.load(source, reference)
    except UsageError:
        return found
    raise UsageError(f"{reference!r} matches both session {found[0].start.session_id} and run {run.run_id}")


def entries(run: LoggedRun) -> Iterator[Said | LoggedRun]:
    """A subagent follows the call that started it."""
    start, end = run.start, run.end
    if run.has_start:
        yield Said(
            role="user", content=start.prompt, time=start.started_at, turn=0, captured=_has(start, "prompt")
        )
    subagents: defaultdict[int | None, list[LoggedRun]] = defaultdict(list)
    for child in run.subagents:
        subagents[child.start.parent_seq].append(child)
    compressions, in_answer = deque(run.compressions), _in_answer(run)
    for _, step in steps(replace(run, subagents=[], auxiliary=[])):
        if isinstance(step, ModelRequest):
            while compressions and compressions[0].started_at <= step.started_at:
                yield _compression(compressions.popleft())
            yield from _response(step, id(step) in in_answer)
        elif isinstance(step, LoggedCall):
            yield _tool_use(step)
            yield from subagents.pop(step.meta["seq"], ())
    yield from (child for children in subagents.values() for child in children)
    while compressions and (end is None or compressions[0].started_at < end.ended_at):
        yield _compression(compressions.popleft())
    if end is None:
        return
    if (end.final_response and end.final_response != end.error) or not _has(end, "final_response"):
        yield Said(
            role="assistant",
            content=end.final_response,
            time=end.ended_at,
            turn=end.metadata.turns if in_answer else None,
            captured=_has(end, "final_response"),
        )
    if end.error or end.error_type:
        yield Said(role="error", content=end.error or end.error_type, time=end.ended_at)
    yield from map(_compression, compressions)  # asked for between two runs


def _has(line: Line, name: str) -> bool:
    return name not in line.omitted


def _in_answer(run: LoggedRun) -> set[int]:
    """The last responses, whose text the final answer repeats. It has several if one was cut off."""
    found = set()
    for request in reversed(run.requests if run.end else []):
        if request.calls or (request.text or "").strip() not in (run.final_response or ""):
            break
        if not request.error_type:
            found.add(id(request))
    return found


def _response(request: ModelRequest, is_in_answer: bool) -> Iterator[Said]:
    time, turn = request.ended_at, request.turn
    if request.reasoning:
        yield Said(role="reasoning", content=request.reasoning, time=time, turn=turn)
    if not is_in_answer and (request.text or not _has(request, "text")):
        yield Said(
            role="assistant", content=request.text, time=time, turn=turn, captured=_has(request, "text")
        )
    if request.error_type:
        yield Said(role="error", content=request.error or request.error_type, time=time, turn=turn)


def _tool_use(call: LoggedCall) -> ToolUse:
    return ToolUse(
        role="tool",
        content=call.result,
        time=time_of(call),
        turn=call.meta.get("turn"),
        captured=_has(call, "result"),
        seq=call.meta["seq"],
        tool_name=call.name,
        arguments=call.raw_arguments or call.args,
        outcome=outcome_of(call),
        error_type=call.error_type,
    )


def _compression(line: Compression) -> Said:
    sizes = f"{line.messages_before} messages became {line.messages_after}"
    is_known = line.messages_before is not None and line.messages_after is not None
    return Said(role="compression", content=sizes if is_known else None, time=line.ended_at)
