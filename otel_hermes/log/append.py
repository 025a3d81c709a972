"""Appends whole lines to a file that other threads and processes append to as well.

A line is one `write` to a descriptor opened for appending, which local POSIX file systems keep in
one piece. The file is opened for each line, so forks, rotation and deletion need no care. Writers
hold a shared lock, which tells others that a write is under way. On Windows they take turns.
"""

from __future__ import annotations

import errno
import os

from otel_hermes.base import guard
from otel_hermes.log import locks
from otel_hermes.log.locks import flock

#: The disk is full, or the user's share of it.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
#: How long a writer waits for its turn, and for another that is mending the end of the file.
TURN_WAIT_S, _MENDING_WAIT_S = 2.0, 0.05
_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class LineFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._known_end = 0
        #: Set while waiting is in vain, so that a stuck holder delays one line and not each.
        self._is_stuck = False

    def append(self, line: bytes) -> int:
        """Returns the file's size, as far as this writer knows it, or 0 on a failure.

        A failure gives one warning for the folder, and the next line tries again.
        """
        try:
            if locks.WRITERS_TAKE_TURNS:
                with locks.turn(self._path, 0 if self._is_stuck else TURN_WAIT_S) as came:
                    self.write(line)
                self._is_stuck = not came
            else:
                self.write(line)
        except OSError as error:
            folder = os.path.dirname(self._path)
            message = f"cannot write the log in {folder}: {error.strerror or error}"
            if error.errno in NO_ROOM:
                message += (
                    ". Lines are lost until there is room; `otel-hermes prune --before TIME` makes some"
                )
            guard.warn_once(f"log {folder}", message)
            return 0
        return self._known_end

    def write(self, line: bytes) -> None:
        while True:
            try:
                descriptor = os.open(self._path, _FLAGS, 0o600)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
                descriptor = os.open(self._path, _FLAGS, 0o600)
            try:
                if self._is_stuck or not flock(descriptor):
                    self._wait_to_share(descriptor)
                status, whole = os.fstat(descriptor), line
                if status.st_size != self._known_end and not _ends_whole(descriptor):
                    # It was left unfinished, unless it is just being written.
                    if flock(descriptor, alone=True) and not _ends_whole(descriptor):
                        whole = b"\n" + line
                    else:
                        self._wait_to_share(descriptor)  # a failed upgrade drops the shared lock
                    status = os.fstat(descriptor)
                if status.st_nlink or self._is_named(status):  # or else `prune` has just replaced the file
                    written = os.write(descriptor, whole)
                    while written < len(whole):
                        written += os.write(descriptor, whole[written:])
                    self._known_end = status.st_size + written
                    return
            finally:
                os.close(descriptor)

    def _wait_to_share(self, descriptor: int) -> None:
        self._is_stuck = not locks.flock_within(0 if self._is_stuck else _MENDING_WAIT_S, descriptor)

    def _is_named(self, status: os.stat_result) -> bool:
        """Some file systems count no links at all."""
        return os.path.exists(self._path) and os.path.samestat(status, os.stat(self._path))


def _ends_whole(descriptor: int) -> bool:
    if not os.fstat(descriptor).st_size:
        return True
    os.lseek(descriptor, -1, os.SEEK_END)
    return os.read(descriptor, 1) == b"\n"
