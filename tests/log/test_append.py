"""Appending beside others. Windows is imitated: it appends in two steps and cannot replace an open file."""

import contextlib
import errno
import fcntl
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from otel_hermes import ToolCallLogger, load_tool_log
from otel_hermes.log import append, locks, rewriting


@pytest.fixture
def windows(monkeypatch):
    write = os.write

    def seek_and_write(descriptor, data):
        if not data.startswith(b'{"v"'):
            return write(descriptor, data)
        end = os.lseek(descriptor, 0, os.SEEK_END)
        time.sleep(0.001)
        return os.pwrite(descriptor, data, end)

    def unless_open(real):
        def refusing(path, *target, **options):
            if str([path, *target][-1]) in {each.path for each in psutil.Process().open_files()}:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(path, *target, **options)

        return lambda path, *more, **options: (real if path.suffix == ".lock" else refusing)(
            path, *more, **options
        )

    monkeypatch.setattr(locks, "WRITERS_TAKE_TURNS", True)
    monkeypatch.setattr(append, "flock", lambda *_, **__: True)
    monkeypatch.setattr(append, "_FLAGS", append._FLAGS & ~os.O_APPEND)
    monkeypatch.setattr(os, "write", seek_and_write)
    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, unless_open(getattr(Path, name)))


@contextlib.contextmanager
def four_writers(path):
    def write(writer):
        logger = ToolCallLogger(path)
        for n in range(15):
            logger.log(f"{writer}-{n}")
            logger.log("doomed", meta={"session_id": "doomed"})

    with ThreadPoolExecutor(4) as pool:
        yield [pool.submit(write, writer) for writer in range(4)]


def test_windows_writers_overwrite_lines_unless_they_take_turns(written, windows, monkeypatch):
    for day, take_turns in ((1, False), (2, True)):
        monkeypatch.setattr(locks, "WRITERS_TAKE_TURNS", take_turns)
        with four_writers(written.path("tools", day)):
            pass
        assert (len(load_tool_log(written.path("tools", day))) == 120) == take_turns


def test_windows_writers_lose_nothing_under_prune(written, windows, prune):
    with four_writers(written.path("tools")) as writers:
        while not all(writer.done() for writer in writers):
            prune("--session", "doomed")
    prune("--session", "doomed")
    names = sorted(call.name for call in load_tool_log(written.folder))
    assert names == sorted(f"{writer}-{n}" for writer in range(4) for n in range(15))


def test_windows_prune_waits_a_little_for_a_reader(written, windows, prune, monkeypatch):
    written.run("a", "a")
    written.run("b", "b")
    untouched = written.path("tools").read_bytes()
    with written.path("tools").open() as reader:
        with monkeypatch.context() as patch:
            patch.setattr(rewriting, "_READERS_WAIT_S", 0.05)
            assert "Access is denied" in prune("--session", "a", status=1).err
        assert written.path("tools").read_bytes() == untouched
        threading.Timer(0.1, lambda: (ToolCallLogger(reader.name).log("meanwhile"), reader.close())).start()
        prune("--session", "a")
    assert [call.name for call in load_tool_log(written.folder)] == ["probe", "meanwhile"]


def test_a_stuck_turn_delays_one_line_and_loses_none(written, windows, monkeypatch):
    waits, turn = [], locks.turn
    monkeypatch.setattr(append, "TURN_WAIT_S", 0.01)
    monkeypatch.setattr(locks, "turn", lambda path, seconds: waits.append(seconds) or turn(path, seconds))
    logger = ToolCallLogger(written.path("tools"))
    with turn(written.path("tools"), 1):
        logger.log("waits")
        logger.log("does not")
    logger.log("finds it free")
    logger.log("would wait again")
    assert waits == [0.01, 0, 0, 0.01] and len(load_tool_log(written.folder)) == 4


def test_a_stuck_lock_delays_one_line_and_loses_none(written, monkeypatch):
    waits, flock_within = [], locks.flock_within
    monkeypatch.setattr(locks, "flock_within", lambda *given: waits.append(given[0]) or flock_within(*given))
    logger = ToolCallLogger(written.path("tools"))
    with written.path("tools").open("a") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        logger.log("waits")
        logger.log("does not")
    assert waits == [0.05, 0] and len(load_tool_log(written.folder)) == 2


def test_a_file_that_is_replaced_while_its_torn_end_is_examined(written, monkeypatch):
    path, flock, replaced = written.path("tools"), append.flock, []
    path.write_text('{"v":1,"name":"torn')

    def replacing(descriptor, alone=False):
        if alone and not replaced:
            replaced.append(path.unlink())
        return flock(descriptor, alone)

    monkeypatch.setattr(append, "flock", replacing)
    ToolCallLogger(path).log("kept")
    assert replaced and [call.name for call in load_tool_log(path)] == ["kept"]


def test_a_disk_that_fills_in_mid_line(written, monkeypatch, caplog):
    logger, write, room = ToolCallLogger(written.path("tools")), os.write, [20]

    def filling(descriptor, data):
        if not room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data[: room.pop()])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", filling)
        logger.log("torn")
        logger.log("lost")
    (warning,) = caplog.messages
    assert f"{written.folder}: No space left" in warning and "prune --before" in warning
    logger.log("kept")
    assert written.path("tools").read_text().splitlines()[1].startswith('{"v":1,"name":"kept"')
