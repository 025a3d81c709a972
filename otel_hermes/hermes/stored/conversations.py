"""Sessions joined across compression and cut into runs, with each subagent under the call that started it."""

from __future__ import annotations

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes.stored import messages, wording
from otel_hermes.hermes.stored.database import Database, OddRow, Session
from otel_hermes.hermes.stored.messages import Call, Message

_NOTE_KINDS = ("steer", "model_switch", "personality_switch")
#: After a response that ends so, Hermes asks for the rest.
CUT_OFF = ("length", "incomplete")
#: Hermes often stores nothing to say that a run failed. One that has been silent this long is over.
_OVER_AFTER_S = 6 * 3600


def derived_id(*parts: object, digits: int = 16) -> str:
    """The same at each import."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:digits]


@dataclass(eq=False)
class StoredRun:
    #: The prompt or, if that is lost, the first response.
    first: Message
    started_at: float
    run_id: str
    trace_id: str
    #: Hermes' own last word among them.
    responses: list[Message] = field(default_factory=list)
    hit_iteration_limit: bool = False
    #: The session that the conversation went on in.
    last_session_id: str = ""
    #: False if it may still be going.
    is_over: bool = True

    @property
    def prompt(self) -> str | None:
        return self.first.text if self.first.row.role == "user" else None

    @property
    def ended_at(self) -> float:
        last = self.responses[-1] if self.responses else self.first
        return max(self.started_at, last.time, *(call.answered_at or 0.0 for call in last.calls))

    @property
    def is_answered(self) -> bool:
        last = self.responses[-1] if self.responses else None
        return last is not None and not last.calls and last.row.finish_reason not in CUT_OFF


class Delegation(NamedTuple):
    run: StoredRun
    #: None if the run has no such call on record.
    seq: int | None


@dataclass
class Conversation:
    #: More than one if compression moved it.
    sessions: list[Session]
    runs: list[StoredRun]
    is_subagent: bool = False
    parent: Conversation | None = None
    delegation: Delegation | None = None


def read(
    database: Database, wanted: set[str], on_odd: Callable[[Session, OddRow], None]
) -> Iterator[Conversation]:
    """Those of the wanted sessions, with their ancestors and subagents. Parents come first."""
    sessions = {session.id: session for session in database.sessions()}
    children: defaultdict[str | None, list[Session]] = defaultdict(list)
    for session in sessions.values():
        children[session.parent_session_id if session.parent_session_id in sessions else None].append(session)
    needed = _with_ancestors(wanted, sessions)
    #: A first session, the history that it was made from, and the conversation that delegated to it.
    ahead: list[tuple[Session, list[Message], Conversation | None]] = [
        (root, [], None) for root in reversed(children[None]) if root.id in needed
    ]
    while ahead:
        head, history, parent = ahead.pop()
        chain, inherited = _chain(head, children), len(history)
        try:
            for session in chain:
                history += messages.originals(session, database.rows(session), history)
        except OddRow as error:
            on_odd(session, error)
            continue
        conversation = Conversation(chain, _runs(history[inherited:], chain[-1]))
        if parent or head.source == "subagent":
            conversation.is_subagent, conversation.parent = True, parent
            conversation.delegation = _delegation(conversation, parent) if parent else None
        yield conversation
        for session, following in zip(chain[::-1], [None, *chain[:0:-1]], strict=True):
            for child in reversed(children[session.id]):
                if _is_delegated(child, session):
                    ahead.append((child, [], conversation))
                elif child is not following and child.id in needed:
                    is_fresh = settings_of(child).get("_reset_from") == session.id
                    copied = [] if is_fresh else [each for each in history if each.time <= child.started_at]
                    ahead.append((child, copied, None))


def _with_ancestors(ids: set[str], sessions: dict[str, Session]) -> set[str]:
    found: set[str] = set()
    for each in ids:
        while each in sessions and each not in found:
            found.add(each)
            each = sessions[each].parent_session_id or ""
    return found


def settings_of(session: Session) -> dict[str, Any]:
    return parse_arguments(session.model_config or "") or {}


def _is_delegated(child: Session, parent: Session) -> bool:
    """The session to which compression moves a subagent has the first one's source and settings."""
    if delegator := settings_of(child).get("_delegate_from"):
        return bool(delegator != settings_of(parent).get("_delegate_from"))
    return child.source == "subagent" != parent.source


def _chain(head: Session, children: defaultdict[str | None, list[Session]]) -> list[Session]:
    chain = [head]
    while (last := chain[-1]).end_reason == "compression":
        following = (
            child
            for child in children[last.id]
            if not _is_delegated(child, last) and settings_of(child).get("_branched_from") != last.id
        )
        if (session := next(following, None)) is None:
            break
        chain.append(session)
    return chain


def _runs(history: Sequence[Message], last_session: Session) -> list[StoredRun]:
    runs: list[StoredRun] = []
    places: Counter[tuple[str, float]] = Counter()
    was_nudged = False
    for message in history:
        is_users = message.row.role == "user"
        if is_users and (wording.is_note(message.text) or message.row.display_kind in _NOTE_KINDS):
            was_nudged = True
            if runs and message.text.startswith(wording.ITERATION_LIMIT):
                runs[-1].hit_iteration_limit = True
            continue
        is_models = bool(message.row.finish_reason or message.calls or was_nudged)
        if not is_users and not is_models and (not runs or runs[-1].is_answered):
            continue  # sent to the chat from elsewhere, as by a cron job
        if is_users or not runs:
            places[place := (message.session.id, message.time)] += 1
            # A chat's message bears the time at which it was sent, and may have had to wait.
            started_at = max(message.time, runs[-1].ended_at) if runs else message.time
            trace_id = derived_id(place, places[place], digits=32)
            runs.append(StoredRun(message, started_at, derived_id(trace_id), trace_id))
        if not is_users:
            runs[-1].responses.append(message)
        was_nudged = False
    for run, later in pairwise(runs):
        run.last_session_id = later.first.session.id
    for run in runs[-1:]:
        run.last_session_id = last_session.id
        is_closed = (
            last_session.end_reason != "compression" and (last_session.ended_at or 0.0) >= run.ended_at
        )
        run.is_over = run.is_answered or is_closed or time.time() - run.ended_at > _OVER_AFTER_S
    return runs


def _delegation(child: Conversation, parent: Conversation) -> Delegation | None:
    """The database names only the parent's session. The call is the latest that holds the child's goal."""
    began = child.sessions[0].started_at
    run = next((run for run in reversed(parent.runs) if run.started_at <= began), None)
    if run is None:
        return None
    goal = (child.runs[0].prompt if child.runs else None) or ""
    calls = [call for response in run.responses for call in response.calls]
    delegating = [(seq, call) for seq, call in enumerate(calls) if call.name == "delegate_task"]
    fitting = [(seq, call) for seq, call in delegating if _asks_for(call, goal)] or delegating
    # A call is answered after its subagent's session is made, or else just before.
    seq = next((seq for seq, call in fitting if (call.answered_at or began) >= began), None)
    return Delegation(run, fitting[-1][0] if seq is None and fitting else seq)


def _asks_for(call: Call, goal: str) -> bool:
    written = json.dumps(parse_arguments(call.arguments), ensure_ascii=False)
    return json.dumps(goal, ensure_ascii=False) in written
