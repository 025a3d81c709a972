"""How the index's files come, change and go."""

import errno
import gzip
import os
import shutil
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fleet import DAY, NOON, add_run, append, called, rows

from otel_hermes import load_runs
from otel_hermes.cli import selecting
from otel_hermes.log import retention
from otel_hermes.log.source import Source
from otel_hermes.query import index, sessions
from otel_hermes.query.filters import RunFilter
from otel_hermes.query.index import files, schema, storage
from otel_hermes.query.stats import gather

FIRST, SECOND = "index-2020-01-01.sqlite", "index-2020-01-02.sqlite"
ALL = ["c", "b", "a"]


@pytest.fixture
def log(tmp_path):
    folder = tmp_path / "log ?#%é"
    secret = called("rare_tool", {"say": "an argument"}, "a result")
    add_run(folder, "a", NOON, "private-session", secret, origin={"user_name": "Adelheid"}, prompt="a prompt")
    add_run(folder, "b", NOON + 1, "other", called())
    add_run(folder, "c", NOON + DAY, "other", called())
    return folder


@pytest.fixture(params=["just written", "settled"])
def at_any_age(request, monkeypatch):
    """A file that has settled is known by its size and times, and a newer one by its checksum."""
    monkeypatch.setattr(files, "_SETTLED_AFTER_S", -1 if request.param == "settled" else 3600)


def listed(log):
    return [run.run_id for run in load_runs(log)]


def indexes(log):
    return sorted(path.name for path in log.glob("index-*"))


def stored(log, pattern="*"):
    return b"".join(path.read_bytes() for path in sorted(log.glob(pattern)))


def test_it_is_private_and_holds_no_content(log):
    before = os.umask(0)
    try:
        assert listed(log) == ALL
    finally:
        os.umask(before)
    assert [(log / name).stat().st_mode & 0o777 for name in indexes(log)] == [0o600] * 2
    assert not [text for text in (b"a prompt", b"an argument", b"a result") if text in stored(log, "index-*")]


def test_a_small_day_gets_no_file(log, monkeypatch):
    monkeypatch.setattr(index, "KEPT_FROM_BYTES", len(stored(log, "*-01.jsonl")))
    assert listed(log) == ALL and indexes(log) == [FIRST]


def test_small_days_get_files_when_there_are_many(log, monkeypatch):
    monkeypatch.setattr(index, "KEPT_FROM_BYTES", sys.maxsize)
    monkeypatch.setattr(index, "MOST_UNSAVED", 1)
    assert listed(log) == ALL and indexes(log) == [FIRST, SECOND]


def test_only_so_many_days_are_held_in_memory(log, parsed, monkeypatch):
    monkeypatch.setattr(storage, "write", lambda *_: False)
    monkeypatch.setattr(index, "MOST_UNSAVED", 1)
    source = Source(log)
    first = gather(source, RunFilter())
    parsed.clear()
    assert gather(source, RunFilter()) == first and first.tools[0].count == 2
    assert len(parsed) == 4  # the second day's


def test_only_appended_lines_are_read(log, parsed, at_any_age):
    assert listed(log) == listed(log) == ALL and len(parsed) == 12
    parsed.clear()
    add_run(log, "d", NOON + 2, "other", called())
    assert listed(log) == ["c", "d", "b", "a"] and len(parsed) == 4


def test_a_line_that_was_half_written_is_read_once_it_is_whole(log):
    whole = (path := log / "runs-2020-01-02.jsonl").read_bytes()
    path.write_bytes(whole[:-20])
    assert load_runs(log)[0].finish_reason == "unfinished"
    with path.open("ab") as file:
        file.write(whole[-20:])
    assert load_runs(log)[0].finish_reason == "stop"


def test_an_edit_that_keeps_the_size_and_the_time(log, at_any_age):
    assert load_runs(log, user="Adelheid")
    before = (path := log / "runs-2020-01-01.jsonl").stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(path.read_bytes().replace(b"Adelheid", b"Somebody"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [run.run_id for run in load_runs(log, user="Somebody")] == ["a"]
    assert b"Adelheid" not in stored(log)


def test_compressed_files_are_indexed_once(log, parsed):
    before = load_runs(log)
    for path in log.glob("*.jsonl"):
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    parsed.clear()
    assert load_runs(log) == load_runs(log) == before and len(parsed) == 12


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content.replace(b"rare_tool", b"fake_tool"),
    ],
    ids=["emptied", "cut", "zeroed", "valid to SQLite"],
)
def test_a_damaged_index_is_built_again(log, command, parsed, damage):
    before = command("stats", "--log", log)
    (log / FIRST).write_bytes(damage((log / FIRST).read_bytes()))
    parsed.clear()
    assert command("stats", "--log", log) == command("stats", "--log", log) == before
    assert len(parsed) == 8


def test_another_releases_index_and_another_days_are_not_believed(log, parsed, monkeypatch):
    listed(log)
    shutil.copy(log / SECOND, log / FIRST)
    assert listed(log) == ALL and len(parsed) == 12 + 8
    monkeypatch.setattr(storage, "_SEED", 1)
    assert listed(log) == ALL and len(parsed) == 12 + 8 + 12


def test_damaged_lines_are_reported_from_the_index_too(log, command, parsed):
    with (log / "tools-2020-01-01.jsonl").open("a") as file:
        file.write('{"v":1,"name":"to\n')
    first = command("stats", "--log", log)
    parsed.clear()
    assert command("stats", "--log", log) == first and not parsed
    assert first.err.count("line 3 was skipped: it is not whole JSON") == 1


def test_prune_leaves_nothing_of_a_session_and_keeps_other_days_indexed(log, command):
    listed(log)
    shutil.copy(log / FIRST, log / f"{FIRST}.draft-killed")
    traces = (b"private-session", b"Adelheid", b"rare_tool")
    assert all(each in stored(log, FIRST) for each in traces)
    command("prune", "--session", "private-session", "--dry-run", "--log", log)
    assert FIRST in indexes(log)
    command("prune", "--session", "private-session", "--log", log)
    assert indexes(log) == [SECOND]
    assert listed(log) == ["c", "b"] and not any(each in stored(log) for each in traces)


def test_a_reader_does_not_bring_back_what_was_pruned_meanwhile(log, command, monkeypatch):
    write, pruned = storage.write, []

    def after_a_prune(database, path):
        if path.name == FIRST:
            pruned.append(command("prune", "--session", "private-session", "--log", log).out)
        return write(database, path)

    monkeypatch.setattr(storage, "write", after_a_prune)
    assert listed(log) == ALL and pruned == ["Deleted 1 runs and 1 calls.\n"]
    assert b"private-session" not in stored(log)


@pytest.mark.parametrize("by", ["prune", "retention", "hand"])
def test_it_goes_with_its_day(log, command, by):
    listed(log)
    if by == "prune":
        command("prune", "--before", "2020-01-02", "--log", log)
    elif by == "retention":
        retention.enforce(log, len(stored(log, "*-02.jsonl")), "2020-01-03")
    else:
        for path in log.glob("*-01.jsonl"):
            path.unlink()
        listed(log)
    assert indexes(log) == [SECOND] and listed(log) == ["c"]


def test_a_killed_readers_draft_is_deleted_and_a_live_ones_is_not(log):
    for name in ("live", "killed"):
        (draft := log / f"{FIRST}.draft-{name}").touch()
    os.utime(draft, (NOON, NOON))
    assert listed(log) == ALL and indexes(log) == [FIRST, f"{FIRST}.draft-live", SECOND]


def test_two_readers_that_save_at_the_same_moment(log, parsed, monkeypatch):
    both, replace = threading.Barrier(2, timeout=30), os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (both.wait(), replace(*paths)))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(listed, [log, log])) == [ALL, ALL]
    assert indexes(log) == [FIRST, SECOND] and listed(log) == ALL and len(parsed) == 2 * 12


def test_a_reader_goes_on_when_another_replaces_its_index(log):
    listed(log)
    source = Source(log)
    with index.opened(source, source.days[0]) as day:
        add_run(log, "d", NOON + 2, "other", called())
        assert "d" in listed(log)
        assert [call.meta["run_id"] for call in day.calls("")] == ["a", "b"]


@pytest.mark.parametrize("has_stale_index", [False, True])
@pytest.mark.parametrize("cause", [errno.EROFS, errno.ENOSPC])
def test_a_folder_that_takes_no_index(log, command, tmp_path, monkeypatch, cause, has_stale_index):
    """File modes do not stop root, so the refusal is injected."""
    if has_stale_index:
        listed(log)
    add_run(log, "d", NOON + 2, "other", called(error="boom"))
    questions = ["runs", "sessions", "stats --by day", "calls --outcome error", "calls -n 2", "show d"]
    copy = shutil.copytree(log, tmp_path / "writable")
    expected = [command(*each.split(), "--log", copy) for each in questions]
    before, refused = stored(log), []

    def refuse(**where):
        refused.append(where["dir"])
        raise OSError(cause, os.strerror(cause))

    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    monkeypatch.setattr(os, "access", lambda *_: cause != errno.EROFS)
    assert [command(*each.split(), "--log", log) for each in questions] == expected
    assert set(refused) == {log} and stored(log) == before


def test_progress_adds_up_to_the_logs_size(log):
    for _ in ("built", "brought up to date"):
        source, steps = Source(log), []
        source.progress = steps.append
        gather(source, RunFilter(), "session")
        assert sum(steps) == source.size()
        add_run(log, "d", NOON + 2, "other", called())


def test_a_slow_first_build_shows_a_bar_on_a_terminal_only(log, command, monkeypatch):
    monkeypatch.setattr(selecting, "_PROGRESS_AFTER_S", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert command("runs", "--log", shutil.copytree(log, log.with_name("piped"))).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    printed = command("runs", "--json", "--log", log)
    assert "Reading the log" in printed.err and [row["run_id"] for row in rows(printed)] == ALL


def test_a_runs_calls_are_found_without_going_through_all(tmp_path, monkeypatch):
    """Counts SQLite's steps, on runs with no lines of their own, as `ToolCallLogger` writes them."""
    steps, connect = [], schema.connect

    def counting(uri):
        (database := connect(uri)).set_progress_handler(lambda: steps.append(1), 100)
        return database

    def work(count):
        calls = [called(run_id=str(n), seq=0, session_id="s") for n in range(count)]
        append(log := tmp_path / str(count), NOON, calls)
        steps.clear()
        assert len(load_runs(log)) == len(sessions.load(Source(log), "s")) == count
        return len(steps)

    monkeypatch.setattr(schema, "connect", counting)
    assert work(200) < 5 * work(50)
