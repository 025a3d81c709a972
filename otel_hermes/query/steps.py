"""A run's requests, calls and subagents, in the order in which one reads them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.requests import ModelRequest
from otel_hermes.query.runs import LoggedRun

Step = ModelRequest | LoggedCall | LoggedRun


def steps(run: LoggedRun, depth: int = 0) -> Iterator[tuple[int, Step]]:
    """Each with its depth. A call follows the request that asked for it, and precedes what it started."""
    calls = sorted([*run.calls, *run.unfinished()], key=lambda call: call.meta["seq"])
    seqs = {call.meta["seq"] for call in calls}
    below: defaultdict[int | None, list[LoggedCall | LoggedRun]] = defaultdict(list)
    for call in calls:
        parent = call.meta.get("parent_seq")
        is_nested = type(parent) is int and parent in seqs and parent < call.meta["seq"]
        below[parent if is_nested else None].append(call)
    for child in run.subagents:
        below[child.start.parent_seq if child.start.parent_seq in seqs else None].append(child)
    asked_by = {sent.seq: index for index, request in enumerate(run.requests) for sent in request.calls}

    def with_inner(step: LoggedCall | LoggedRun, depth: int) -> Iterator[tuple[int, Step]]:
        yield depth, step
        if isinstance(step, LoggedRun):
            yield from steps(step, depth + 1)
        else:
            for inner in below.pop(step.meta["seq"], ()):
                yield from with_inner(inner, depth + 1)

    shown = 0
    for step in below[None]:
        due = asked_by.get(step.meta["seq"], -1) + 1 if isinstance(step, LoggedCall) else 0
        yield from ((depth, request) for request in run.requests[shown:due])
        shown = max(shown, due)
        yield from with_inner(step, depth)
    yield from ((depth, request) for request in run.requests[shown:])
