"""The locks between writers and `prune`. Readers take none, so their folder may be read-only.

`filelock` is imported only where it is used: on POSIX an agent never pays for it.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

#: Windows appends by seeking and then writing, and cannot replace a file that is open.
WRITERS_TAKE_TURNS = sys.platform == "win32"
_POLL_S = 0.002

if sys.platform == "win32":

    def flock(descriptor: int, alone: bool = False) -> bool:
        return True  # whoever has the turn is alone

else:
    from fcntl import LOCK_EX, LOCK_NB, LOCK_SH
    from fcntl import flock as _flock

    def flock(descriptor: int, alone: bool = False) -> bool:
        """False if someone else holds the file. True also where the file system has no locks.

        A writer shares this lock while it writes. Every release does, so they can share a folder.
        """
        try:
            _flock(descriptor, (LOCK_EX if alone else LOCK_SH) | LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True


def keep_trying(seconds: float, attempt: Callable[[], bool]) -> bool:
    """No wait is endless: a holder can be stopped, and a child forked in mid-write never lets go."""
    deadline = time.monotonic() + seconds
    while not attempt():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_S)
    return True


def flock_within(seconds: float, descriptor: int, alone: bool = False) -> bool:
    return keep_trying(seconds, lambda: flock(descriptor, alone))


@contextlib.contextmanager
def turn(path: str | Path, seconds: float) -> Iterator[bool]:
    """Keeps other writers from a file's folder. The block runs in any case, and is told if the turn came.

    Only the block is under the lock. A `FileLock` is held for most of each line's time, and so lets
    a busy writer starve the others.
    """
    import filelock

    os.makedirs(folder := os.path.dirname(path) or ".", mode=0o700, exist_ok=True)
    with contextlib.ExitStack() as held:
        descriptor = os.open(os.path.join(folder, ".otel-hermes.lock"), os.O_RDWR | os.O_CREAT, 0o600)
        held.callback(os.close, descriptor)
        try:
            if came := keep_trying(seconds, lambda: filelock.lock_descriptor(descriptor, blocking=False)):
                held.callback(filelock.unlock_descriptor, descriptor)
        except OSError:  # the file system has no locks
            came = True
        yield came


@contextlib.contextmanager
def only_prune(folder: Path, on_waiting: Callable[[], None]) -> Iterator[None]:
    """Waits until no other `prune` is at work in the folder. The lock dies with its process."""
    import filelock

    path = folder / ".prune.lock"
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        on_waiting()
        lock.acquire()
    try:
        yield
    finally:
        if sys.platform != "win32":  # there the library removes it; here it sees that it was, and locks anew
            path.unlink(missing_ok=True)
        lock.release()
