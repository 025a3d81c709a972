"""A run's requests, calls and subagents, in the order in which one reads them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from operator import attrgetter

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.query.runs import LoggedRun

Step = ModelRequest | AuxiliaryRequest | LoggedCall | LoggedRun


def steps(run: LoggedRun, depth: int = 0) -> Iterator[tuple[int, Step]]:
    """Each with its depth. A call follows the request that asked for it, and precedes what it started."""
    calls = sorted([*run.calls, *run.unfinished()], key=lambda call: call.meta["seq"])
    seqs = {call.meta["seq"] for call in calls}
    below: defaultdict[int | None, list[LoggedCall | LoggedRun | AuxiliaryRequest]] = defaultdict(list)
    for call in calls:
        parent = call.meta.get("parent_seq")
        is_nested = type(parent) is int and parent in seqs and parent < call.meta["seq"]
        below[parent if is_nested else None].append(call)
    for child in run.subagents:
        below[child.start.parent_seq if child.start.parent_seq in seqs else None].append(child)
    beside: deque[AuxiliaryRequest] = deque()
    for request in sorted(run.auxiliary, key=attrgetter("started_at")):
        (below[request.parent_seq] if request.parent_seq in seqs else beside).append(request)
    asked_by = {sent.seq: index for index, each in enumerate(run.requests) for sent in each.calls}

    def with_inner(step: Step, depth: int) -> Iterator[tuple[int, Step]]:
        yield depth, step
        if isinstance(step, LoggedRun):
            yield from steps(step, depth + 1)
        elif isinstance(step, LoggedCall):
            for inner in below.pop(step.meta["seq"], ()):
                yield from with_inner(inner, depth + 1)

    def with_those_beside(requests: list[ModelRequest]) -> Iterator[tuple[int, Step]]:
        """An advisor's request begins after the one that it advises, but ends before it."""
        for request in requests:
            while beside and beside[0].started_at < request.ended_at:
                yield depth, beside.popleft()
            yield depth, request

    shown = 0
    for step in below[None]:
        due = asked_by.get(step.meta["seq"], -1) + 1 if isinstance(step, LoggedCall) else 0
        yield from with_those_beside(run.requests[shown:due])
        shown = max(shown, due)
        yield from with_inner(step, depth)
    yield from with_those_beside(run.requests[shown:])
    yield from ((depth, request) for request in beside)
