"""Which ids belong to one session. Compression can move a session to a new id, so it may have several."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from otel_hermes.base.errors import UsageError
from otel_hermes.log.source import Source
from otel_hermes.query import index
from otel_hermes.query.filters import Scope

_S = TypeVar("_S", bound=Scope)

_BEGINNING_WITH = """
SELECT session_id FROM runs WHERE instr(session_id, :prefix) = 1
UNION SELECT last_session_id FROM runs WHERE instr(last_session_id, :prefix) = 1
UNION SELECT new FROM moves WHERE instr(new, :prefix) = 1
UNION SELECT name FROM names WHERE kind = 'session' AND instr(name, :prefix) = 1
"""


class Lineage:
    def __init__(self, source: Source, prefix: str | None = None) -> None:
        self._earlier: dict[str, str] = {}
        self._later: dict[str, list[str]] = {}
        #: The ids that begin with the prefix.
        self.matches: set[str] = set()
        for files in source.days:
            with index.opened(source, files, warn_about=()) as day:
                for old, new in day.rows("SELECT old, new FROM moves"):
                    if new not in self._earlier and self.first_id(old) != new:
                        self._earlier[new] = old
                        self._later.setdefault(old, []).append(new)
                if prefix:
                    self.matches.update(each for (each,) in day.rows(_BEGINNING_WITH, {"prefix": prefix}))

    def first_id(self, session_id: str) -> str:
        while session_id in self._earlier:
            session_id = self._earlier[session_id]
        return session_id

    def all_ids(self, session_id: str) -> list[str]:
        """The oldest first."""
        ids = [self.first_id(session_id)]
        for each in ids:
            ids += self._later.get(each, ())
        return ids


def look_up(source: Source, reference: str) -> list[str]:
    """All the ids of the session that has this id or unique prefix. None of them if there is no such."""
    lineage = Lineage(source, reference)
    named = [reference] if reference in lineage.matches else sorted(lineage.matches)
    if len(found := sorted(set(map(lineage.first_id, named)))) > 1:
        raise UsageError(f"{reference!r} matches {len(found)} sessions, among them {', '.join(found[:3])}")
    return lineage.all_ids(found[0]) if found else []


def resolved(source: Source, wanted: _S) -> _S:
    if not wanted.session or wanted.session_ids:
        return wanted
    return replace(wanted, session_ids=frozenset(look_up(source, wanted.session) or [wanted.session]))
