"""Adds `_meta.hermes` to tool frames, as they pass through the ACP SDK's connection."""

from __future__ import annotations

import asyncio
import inspect
import time
import weakref
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from otel_hermes.hermes import profiles
from otel_hermes.hermes.acp import matching, silence, timing
from otel_hermes.hermes.acp.live import LiveLookup, off_loop
from otel_hermes.hermes.acp.matching import PastCall, Timed
from otel_hermes.hermes.acp.store import Store, store_in
from otel_hermes.hermes.patching import After, argument


@dataclass(eq=False)
class _Replay:
    """Hermes is sending this history. Its first frame tells us whose it is."""

    history: list[dict[str, Any]]
    began: float
    session_id: str | None = None
    #: The calls whose start, and whose update, is yet to be sent.
    unsent: tuple[deque[PastCall], deque[PastCall]] = field(default_factory=lambda: (deque(), deque()))

    def match(self, stored: list[Timed]) -> None:
        starts, ends = matching.read_history(self.history)
        matching.match(starts, stored)
        self.history, self.unsent = [], (deque(starts), deque(ends))

    def next_timing(self, call_id: str, terminal: bool) -> Timed | None:
        calls = self.unsent[terminal]
        return calls.popleft().timing if calls and calls[0].call_id == call_id else None


class _Session:
    """One session on one connection."""

    def __init__(self, store: Store, session_id: str) -> None:
        self._store, self._id = store, session_id
        #: While one frame waits for its timing, no later one may overtake it.
        self.turnstile = asyncio.Lock()
        self._has_inherited = False
        self._live = LiveLookup(store, session_id, _watching_since, after_replay=False)

    async def prepare(self, replay: _Replay | None) -> None:
        if not self._has_inherited:  # Hermes sends a fork its list of commands as soon as it is made
            self._has_inherited = True
            await off_loop(self._store.inherit, self._id)
        if replay and replay.session_id is None:
            replay.session_id = self._id
            self._live = LiveLookup(self._store, self._id, replay.began, after_replay=True)
            await off_loop(lambda: replay.match(self._store.rows(self._id)))

    async def timing(
        self, replay: _Replay | None, call_id: str, terminal: bool, arrived: float
    ) -> Timed | None:
        if replay and replay.session_id == self._id and any(replay.unsent):
            return replay.next_timing(call_id, terminal)
        if own := timing.of_own_frame(self._id, call_id, terminal):
            return own
        if replay is None and _caller("load_session", "resume_session"):
            self._live = LiveLookup(self._store, self._id, arrived, after_replay=True)
            silence.missed_a_replay()
            return None
        return await self._live.timing(call_id, terminal, arrived)


#: Each request has a task of its own, so only the replay's frames see this.
_REPLAY: ContextVar[_Replay | None] = ContextVar("otel_hermes_replay", default=None)
#: True inside a `session_update` that we have seen.
_SEEN: ContextVar[bool] = ContextVar("otel_hermes_frame_seen", default=False)
_sessions: weakref.WeakKeyDictionary[Any, dict[str, _Session]] = weakref.WeakKeyDictionary()
_watching_since = 0.0


def begin_watching() -> None:
    global _watching_since
    _watching_since = time.time()
    _sessions.clear()


async def session_update(connection: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After:
    arrived, replay, token = time.time(), _REPLAY.get(), _SEEN.set(True)
    session_id, frame = argument(args, kwargs, 0, "session_id"), argument(args, kwargs, 1, "update")
    sessions = _sessions.setdefault(connection, {})
    if session_id not in sessions:
        sessions[session_id] = _Session(store_in(profiles.current_home()), session_id)
        silence.connection_reached()
    session, kind = sessions[session_id], getattr(frame, "session_update", None)
    terminal = kind == "tool_call_update" and frame.status in ("completed", "failed")
    async with session.turnstile:
        await session.prepare(replay)
        is_timed = terminal or kind == "tool_call"
        if is_timed and (found := await session.timing(replay, frame.tool_call_id, terminal, arrived)):
            _stamp(frame, found, terminal)
    return lambda _result, _error: _SEEN.reset(token)


def _caller(*names: str) -> FrameType | None:
    """The nearest function of such a name on the stack. It can have begun before the plugin loaded."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name not in names:
        frame = frame.f_back
    return frame


def _stamp(frame: Any, found: Timed, terminal: bool) -> None:
    fields: dict[str, Any] = {"startedAt": found.started_at}
    if terminal:
        fields |= {
            "completedAt": found.completed_at,
            "durationMs": found.duration_ms,
            "durationSource": "monotonic",
        }
    if None not in fields.values():
        meta = frame.field_meta or {}
        frame.field_meta = {**meta, "hermes": {**(meta.get("hermes") or {}), **fields}}


def notification(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Everything that the SDK sends comes by here, so this sees a frame that went around us."""
    if _SEEN.get() or argument(args, kwargs, 0, "method") != "session/update":
        return
    if argument(args, kwargs, 1, "params")["update"]["sessionUpdate"].startswith("tool_call"):
        silence.frames_went_around()


def history(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Up to 0.21 the argument is the session's state, which holds the history."""
    given = args[0] if args else kwargs.get("history", kwargs.get("state"))
    _REPLAY.set(_Replay(list(getattr(given, "history", given) or ()), time.time()))


def persist(manager: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """Up to 0.22 a fork does not name its parent. This copies timing to it once its session row exists.

    `fork_session` itself cannot be patched: when a fork is a process's first request, plugins load inside it.
    """
    fork_id = argument(args, kwargs, 0, "state").session_id
    caller = _caller("fork_session")
    if caller is None or caller.f_locals.get("self") is not manager:
        return None
    if (original := caller.f_locals["session_id"]) == fork_id:
        return None
    return lambda _result, _error: store_in(profiles.current_home()).copy(original, fork_id)
