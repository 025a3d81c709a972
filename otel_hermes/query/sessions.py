"""A session's runs."""

from __future__ import annotations

from otel_hermes.base.errors import UsageError
from otel_hermes.log.source import Source
from otel_hermes.query import conditions, index, runs, session_ids
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.runs import Address, LoggedRun


class NoSuchSession(UsageError):
    pass


def load(source: Source, reference: str) -> list[LoggedRun]:
    """A session's runs, the oldest first, each with its subagents. `reference` is any of its ids, or a
    unique prefix of one."""
    found = []
    if ids := frozenset(session_ids.look_up(source, reference)):
        for number, files in enumerate(source.days):
            with index.opened(source, files, warn_about=()) as day:
                where = conditions.on_runs(day, files, RunFilter(session_ids=ids))
                rows = day.rows(
                    f"SELECT run_id FROM runs WHERE {where} ORDER BY {index.OLDEST_FIRST}",
                    where.parameters,
                )
                found += [Address(number, run_id) for (run_id,) in rows]
    if not found:
        raise NoSuchSession(f"no session in {source.path} matches {reference!r}")
    return runs.load_all(source, found)


def earlier_runs(source: Source, run: LoggedRun) -> tuple[list[LoggedRun], bool]:
    """The session's runs since it last began with no history, and whether that beginning was found."""
    chain: list[Address] = []
    session, has_history, passed = index.storable(run.start.session_id), bool(run.start.history_length), False
    for number, files in reversed(list(enumerate(source.days))):
        if not has_history:
            break
        if not index.may_hold(source, files, (session or "") if passed else run.run_id):
            continue
        with index.opened(source, files, warn_about=()) as day:
            for run_id, kind, began_in, ended_in, history_length in day.rows(
                "SELECT run_id, kind, session_id, last_session_id, history_length FROM runs"
                f" WHERE has_start ORDER BY {index.NEWEST_FIRST}"
            ):
                # Compression can move a conversation to a new session in the middle of a run.
                if passed and session in (began_in, ended_in) and kind == "user":
                    chain.append(Address(number, run_id))
                    session, has_history = began_in, bool(history_length)
                    if not has_history:
                        break
                passed = passed or run_id == run.run_id
    return runs.load_all(source, chain[::-1]), not has_history
