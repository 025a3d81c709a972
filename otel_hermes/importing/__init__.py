"""Brings the runs in Hermes' database into the log. Like recording, it only ever appends."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.config.environment import Environment
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.hermes.stored import conversations, records
from otel_hermes.hermes.stored.conversations import Conversation, StoredRun
from otel_hermes.hermes.stored.database import Database, OddRow, Session
from otel_hermes.importing.logged import SESSION_TOTAL, Inventory, Known
from otel_hermes.log import append, layout, locks, writing
from otel_hermes.log.source import Source
from otel_hermes.model.lines import Line
from otel_hermes.model.requests import AuxiliaryRequest
from otel_hermes.model.usage import Spending, Usage
from otel_hermes.query.runs import LoggedRun


class Report(Struct):
    sessions: int = 0
    #: Those that were added, or that an earlier import left unfinished and this one added to.
    runs: int = 0
    calls: int = 0
    unfinished: int = 0
    already_logged: int = 0
    #: Each session that could not be read, and why.
    unreadable: dict[str, str] = {}


def choose(database: Database, session: str | None, since: float | None) -> set[str]:
    """The ids of the sessions to import. `session` is an id, or a unique prefix of one."""
    ids = database.sessions_with_messages(since or 0.0)
    if session is None:
        return ids
    named = [each.id for each in database.sessions() if each.id.startswith(session)]
    if not named:
        raise UsageError(
            f"no session in Hermes' database matches {session!r}; `hermes sessions list` lists them"
        )
    if len(named) > 1 and session not in named:
        raise UsageError(f"{session!r} matches {len(named)} sessions, among them {', '.join(named[:3])}")
    return ids & {session if session in named else named[0]}


@dataclass
class Import:
    """Unless it is a dry run, the caller holds `locks.only_prune`, which also keeps other imports out."""

    folder: Path
    environment: Environment
    dry_run: bool
    report: Report = field(default_factory=Report)

    def carry_out(self, database: Database, wanted: set[str], advance: Callable[[int], None]) -> None:
        """`advance` is told how many more of the wanted sessions are done."""
        # Whatever Hermes stores from now on may be of a run that reaches the log only after it was read.
        began = time.time()
        logged = Inventory(Source(self.folder) if self.folder.exists() else None, self._as_logged)
        for conversation in conversations.read(database, wanted, self._pass_over):
            known = logged.match(conversation)
            for run, twin in known.items():  # its subagents name it by the log's ids
                run.run_id, run.trace_id = twin.run_id, twin.trace_id or run.trace_id
            if _is_wanted(conversation, wanted) and not _awaits_its_call(conversation):
                self._add(conversation, known, logged.spent_in(conversation), began)
            advance(sum(session.id in wanted for session in conversation.sessions))

    def _as_logged(self, prompt: str) -> str:
        return str(Cleaner(self.environment.redactor, LOG_VALUE_BYTES).field("prompt", prompt))

    def _pass_over(self, session: Session, error: OddRow) -> None:
        self.report.unreadable[session.id] = str(error)

    def _add(
        self, conversation: Conversation, known: dict[StoredRun, Known], counted: Spending, began: float
    ) -> None:
        due = [run for run in conversation.runs if _lacks_something(run, known.get(run))]
        self.report.already_logged += len(conversation.runs) - len(due)
        now = time.time()
        if not (due := [run for run in due if run in known or not began < run.ended_at <= now]):
            return
        self.report.sessions += not conversation.is_subagent
        for stored in due:
            run = records.rebuild(stored, conversation)
            if stored is due[-1] and not began < conversation.runs[-1].ended_at <= now:
                _add_spending(run, conversation, counted)
            self._write(run, known.get(stored))

    def _write(self, run: LoggedRun, written: Known | None) -> None:
        """The end comes last, so that an import which is cut short is finished by the next."""
        opening: list[Line] = [] if written else [run.start]
        opening += run.requests[written.turns if written else 0 :]
        calls: list[Line] = [
            call for call in run.calls if not written or call.meta["seq"] not in written.seqs
        ]
        closing: list[Line] = [*run.auxiliary, *([run.end] if run.end else [])]
        self.report.runs += 1
        self.report.calls += len(calls)
        self.report.unfinished += run.end is None
        day = layout.day_of(written.started_at if written else run.start.started_at)
        for kind, lines in (("runs", opening), ("tools", calls), ("runs", closing)):
            if lines and not self.dry_run:
                path = self.folder / layout.file_name(kind, day)
                data = b"".join(map(self._encode, lines))
                with _writing_to(path):
                    append.LineFile(str(path)).write(data)

    def _encode(self, line: Line) -> bytes:
        cleaner = Cleaner(self.environment.redactor, LOG_VALUE_BYTES)
        return writing.encode(line, cleaner, self.environment.settings.log_capture)


def _is_wanted(conversation: Conversation, wanted: set[str]) -> bool:
    is_named = any(session.id in wanted for session in conversation.sessions)
    return is_named or (conversation.parent is not None and _is_wanted(conversation.parent, wanted))


def _awaits_its_call(conversation: Conversation) -> bool:
    """Hermes 0.17 stores a run's calls when it ends, and so after its subagents' messages."""
    delegation = conversation.delegation
    return delegation is not None and delegation.seq is None and not delegation.run.is_over


def _lacks_something(run: StoredRun, known: Known | None) -> bool:
    if known is None:
        return True
    if not known.imported or known.ended_at is not None:
        return False
    results = sum(call.result is not None for response in run.responses for call in response.calls)
    return run.is_over or len(run.responses) > known.turns or results > len(known.seqs)


def _add_spending(run: LoggedRun, conversation: Conversation, counted: Spending) -> None:
    """What Hermes counted for the session, less what the log has. It is a run's own if there is no other."""
    stored, rest = records.spent_in(conversation), Spending()
    for name in Spending.__struct_fields__:
        if (amount := getattr(stored, name)) is not None:
            setattr(rest, name, max(0, round(amount - (getattr(counted, name) or 0), 10)))
    if not rest.total_tokens:
        return
    if run.end and len(conversation.runs) == 1 and not counted.total_tokens:
        run.end.metadata.add(rest, rest.estimated_cost_usd, rest.billed_cost_usd)
        return
    session, when = conversation.sessions[-1], run.last_seen()
    total = AuxiliaryRequest(
        run_id=run.run_id,
        task=SESSION_TOTAL,
        started_at=when,
        ended_at=when,
        model=session.model,
        provider=run.start.provider,
        usage=Usage(**{name: getattr(rest, name) for name in Usage.__struct_fields__}),
        estimated_cost_usd=rest.estimated_cost_usd,
        billed_cost_usd=rest.billed_cost_usd,
        session_id=run.start.session_id,
        trace_id=run.start.trace_id,
        span_id=conversations.derived_id(run.run_id, SESSION_TOTAL, stored.total_tokens),
        parent_span_id=run.start.span_id,
    )
    run.auxiliary.append(total)


@contextlib.contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        with locks.turn(path, append.TURN_WAIT_S) if locks.WRITERS_TAKE_TURNS else contextlib.nullcontext():
            yield
    except OSError as error:
        raise Failure(
            f"cannot write {path}: {error.strerror or error}. A later import adds the rest"
        ) from None
