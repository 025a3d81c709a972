"""Appends whole lines to a file that other threads and processes append to as well.

A line is one `write` to a descriptor opened for appending, which local file systems keep in one
piece. The file is opened for each line, so forks, rotation and deletion need no care. Writers
hold a shared lock and never wait for it: it only tells others that a write is under way.
"""

from __future__ import annotations

import os
import sys

from otel_hermes.base import guard

_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)

if sys.platform == "win32":

    def lock(descriptor: int, *, alone: bool = False, wait: bool = False) -> bool:
        return True

else:
    import fcntl

    def lock(descriptor: int, *, alone: bool = False, wait: bool = False) -> bool:
        """False if someone else holds the file. True also where the file system has no locks."""
        try:
            fcntl.flock(
                descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB)
            )
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True


class LineFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._known_end = 0

    def append(self, line: bytes) -> None:
        """A failure gives one warning for the folder, and the next line tries again."""
        try:
            while not self._write(line):
                pass
        except OSError as error:
            folder = os.path.dirname(self._path)
            guard.warn_once(f"log {folder}", f"cannot write the log in {folder}: {error.strerror or error}")

    def _write(self, line: bytes) -> bool:
        descriptor = self._open()
        try:
            lock(descriptor)
            status = os.fstat(descriptor)
            if not status.st_nlink and not self._is_named(status):  # `prune` has just replaced the file
                return False
            if status.st_size != self._known_end and _ends_torn(descriptor):
                line = b"\n" + line
            written = os.write(descriptor, line)
            while written < len(line):
                written += os.write(descriptor, line[written:])
            self._known_end = status.st_size + written
            return True
        finally:
            os.close(descriptor)

    def _is_named(self, status: os.stat_result) -> bool:
        """Some file systems count no links at all."""
        return os.path.exists(self._path) and os.path.samestat(status, os.stat(self._path))

    def _open(self) -> int:
        try:
            return os.open(self._path, _FLAGS, 0o600)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
            return os.open(self._path, _FLAGS, 0o600)


def _ends_torn(descriptor: int) -> bool:
    """Whether the last line was left unfinished, and is not just being written."""
    if _ends_whole(descriptor):
        return False
    if lock(descriptor, alone=True):
        return not _ends_whole(descriptor)
    lock(descriptor)  # a failed upgrade drops the shared lock
    return False


def _ends_whole(descriptor: int) -> bool:
    if not os.fstat(descriptor).st_size:
        return True
    os.lseek(descriptor, -1, os.SEEK_END)
    return os.read(descriptor, 1) == b"\n"
