"""Sessions. Compression can move one to a new id, so a session may have several."""

from __future__ import annotations

from otel_hermes.base.errors import UsageError
from otel_hermes.log.source import Source
from otel_hermes.model.runs import RunEnd, RunStart
from otel_hermes.query import runs
from otel_hermes.query.runs import LoggedRun


class NoSuchSession(UsageError):
    pass


def load(source: Source, reference: str) -> list[LoggedRun]:
    """A session's runs, the oldest first, each with its subagents. `reference` is any of its ids, or a
    unique prefix of one."""
    lines = [line for files in source.days for line in source.run_lines(files, b'"run_')]
    starts = {line.run_id: line for line in lines if isinstance(line, RunStart) and line.session_id}
    first_ids = {start.session_id or "": start.session_id for start in starts.values()}
    for end in (line for line in lines if isinstance(line, RunEnd)):
        if end.metadata.session_id and (start := starts.get(end.run_id)):
            first_ids[end.metadata.session_id] = first_ids[start.session_id or ""]
    named = (
        [reference] if reference in first_ids else [each for each in first_ids if each.startswith(reference)]
    )
    if not (found := {first_ids[each] for each in named}):
        raise NoSuchSession(f"no session in {source.path} matches {reference!r}")
    if len(found) > 1:
        raise UsageError(f"{reference!r} matches {len(found)} sessions, among them {', '.join(named[:3])}")
    return [
        runs.load(source, key) for key, start in starts.items() if first_ids[start.session_id or ""] in found
    ]


def earlier_runs(source: Source, run: LoggedRun) -> tuple[list[LoggedRun], bool]:
    """The session's runs since it last began with no history, and whether that beginning was found."""
    chain: list[RunStart] = []
    later, passed = run.start, False
    for files in reversed(source.days):
        if not later.history_length:
            break
        lines = list(source.run_lines(files, b'"type":"run_'))
        moved_to = {line.run_id: line.metadata.session_id for line in lines if isinstance(line, RunEnd)}
        for start in reversed([line for line in lines if isinstance(line, RunStart)]):
            # Compression can move a conversation to a new session in the middle of a run.
            same_session = later.session_id in (
                start.session_id,
                moved_to.get(start.run_id, start.session_id),
            )
            if passed and later.history_length and same_session and start.kind == "user":
                chain.append(later := start)
            passed = passed or start.run_id == run.run_id
    return [runs.load(source, start.run_id) for start in reversed(chain)], not later.history_length
