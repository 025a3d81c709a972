"""Looks up the timing of live frames that another process caused, without blocking the event loop."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from otel_hermes.hermes.acp import silence
from otel_hermes.hermes.acp.following import FramesOfId
from otel_hermes.hermes.acp.matching import Timed
from otel_hermes.hermes.acp.store import Announcement, Store

#: How long a frame is held for a row that a busy database has delayed.
_WAIT_S = 0.5
_POLL_S = 0.02
#: A writer that found the database busy sleeps for up to 0.1 s before it tries again.
_CATCH_UP_S = 0.25

Result = TypeVar("Result")


async def off_loop(function: Callable[..., Result], *args: Any) -> Result:
    """On a thread of its own: Hermes can fill the loop's default pool with slow work."""
    thread = ThreadPoolExecutor(1, "otel-hermes-acp")
    try:
        return await asyncio.get_running_loop().run_in_executor(thread, function, *args)
    finally:
        thread.shutdown(wait=False)


class LiveLookup:
    """For one session on one connection, which has been given every frame `since` then."""

    def __init__(self, store: Store, session_id: str, since: float, after_replay: bool) -> None:
        self._store, self._session_id = store, session_id
        self._since, self._after_replay = since, after_replay
        self._by_id: dict[str, FramesOfId] = {}
        #: After one wait in vain there is no other, until rows arrive again.
        self._may_wait = True
        self._writer_may_be_asleep = False

    async def timing(self, call_id: str, terminal: bool, arrived: float) -> Timed | None:
        frames = self._by_id.setdefault(call_id, FramesOfId(self._since))
        if not frames.add(terminal, arrived):
            return None
        deadline = time.monotonic() + (_WAIT_S if self._may_wait else 0)
        stored = await self._wait_for_row(call_id, frames, terminal, deadline)
        if not stored and not frames.has_start:  # such as the update that closes a permission card
            return None
        candidates = frames.candidates(stored)
        if frames.could_be_about_a_missing_row(candidates):
            if not await self._nothing_is_held_up(deadline):
                return None
            stored = await self._read(call_id, frames)
            candidates = frames.candidates(stored) or self._from_before(stored, frames, arrived)
        if not candidates and not terminal:
            silence.found_no_timing(self._store.database.path)
        if len(candidates) != 1:
            return None
        silence.found_timing()
        frames.place(candidates[0])
        return candidates[0].timing

    async def _read(self, call_id: str, frames: FramesOfId) -> list[Announcement]:
        return await off_loop(self._store.announcements, self._session_id, call_id, frames.placed)

    async def _wait_for_row(
        self, call_id: str, frames: FramesOfId, terminal: bool, deadline: float
    ) -> list[Announcement]:
        """For an update, until the row is complete."""
        while True:
            stored = await self._read(call_id, frames)
            candidates = frames.candidates(stored)
            if not candidates and not frames.has_start:
                return stored
            if len(candidates) > 1 or (candidates and (candidates[0].settled_at or not terminal)):
                self._may_wait = True
                return stored
            if time.monotonic() >= deadline:
                self._writer_may_be_asleep |= self._may_wait
                self._may_wait = False
                return stored
            await asyncio.sleep(_POLL_S)

    async def _nothing_is_held_up(self, deadline: float) -> bool:
        """Whether a row that is missing now was never written."""
        while (is_busy := await off_loop(self._store.database.is_busy)) or self._writer_may_be_asleep:
            self._writer_may_be_asleep = is_busy
            if not is_busy:
                await asyncio.sleep(_CATCH_UP_S)
            elif time.monotonic() >= deadline:
                return False
        return True

    def _from_before(
        self, stored: list[Announcement], frames: FramesOfId, arrived: float
    ) -> list[Announcement]:
        """A call from before our time will do, if the session has no other with its id."""
        if self._after_replay or not frames.is_first_call or len(stored) != 1:
            return []
        return [each for each in stored if each.announced_at <= arrived]
