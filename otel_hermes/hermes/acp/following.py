"""Tells which call a live frame is about, when another process runs the agent.

A frame has only the model's id for its call, which providers reuse. The frames can lag behind the
store, and a busy database makes the store lag behind the frames. But each announcement causes one start
frame, in order, and none comes before its cause. So each earlier frame accounts for the earliest
announcement before it, and a frame has a call only if exactly one is then left.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

from otel_hermes.hermes.acp.store import Announcement


@dataclass(slots=True, eq=False)
class FramesOfId:
    """The live frames with one id, in one session, that one connection has been given."""

    #: From when on it has been given every frame.
    since: float
    #: When the latest call that a frame was placed on was announced. Earlier ones no longer matter.
    placed: float = 0.0
    #: When each start frame came that is yet to be placed.
    _unplaced: list[float] = field(default_factory=list)
    _starts: int = 0
    _is_open: bool = False
    _is_shared: bool = False
    #: When an update came whose start was before our time.
    _joined_at: float | None = None

    def add(self, terminal: bool, arrived: float) -> bool:
        """False for an update that a client cannot pair with its start either."""
        was_open, self._is_open = self._is_open, not terminal
        if not terminal:
            self._unplaced.append(arrived)
            self._starts, self._is_shared, self._joined_at = self._starts + 1, was_open, None
        elif not self._starts and self._joined_at is None:
            self._joined_at = arrived
        elif not was_open or self._is_shared:
            return False
        return True

    @property
    def has_start(self) -> bool:
        return self._starts > 0

    @property
    def is_first_call(self) -> bool:
        return self._starts <= 1 and not self.placed

    def candidates(self, stored: list[Announcement]) -> list[Announcement]:
        """The calls that the latest frame can be about."""
        if self._joined_at is not None:
            return [
                each
                for each in stored
                if each.announced_at <= self._joined_at and (each.settled_at or self.since) >= self.since
            ]
        if not self._unplaced:
            return [each for each in stored if each.announced_at == self.placed]
        left = deque(each for each in stored if each.announced_at > max(self.since, self.placed))
        *earlier, latest = self._unplaced
        for arrived in earlier:
            if left and left[0].announced_at <= arrived:
                left.popleft()
        return [each for each in left if each.announced_at <= latest]

    def could_be_about_a_missing_row(self, candidates: list[Announcement]) -> bool:
        """A call that was over when the start frame came is a quick one, or one whose frames were lost."""
        if len(candidates) != 1 or not self._unplaced:
            return not candidates
        settled_at = candidates[0].settled_at
        return settled_at is not None and settled_at < self._unplaced[-1]

    def place(self, announcement: Announcement) -> None:
        self.placed = announcement.announced_at
        self._unplaced.clear()
