"""`prune`: what goes, and what happens when it is not alone, is killed or has no room."""

import errno
import fcntl
import gzip
import itertools
import json
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest
from support.servers import wait_for

from otel_hermes import ToolCallLogger, cli, load_tool_log
from otel_hermes.cli import output
from otel_hermes.log import layout, rewriting


def run_ids(folder):
    return [call.meta["run_id"] for call in load_tool_log(folder)]


def compression(run_id, session):
    return {"type": "compression", "run_id": run_id, "started_at": 1, "ended_at": 2, "session_id": session}


def before(monkeypatch, owner, name, action):
    """Runs `action` ahead of the first call of a function."""
    real = getattr(owner, name)

    def wrapper(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        action()
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, wrapper)


def test_a_second_prune_waits_for_the_first(written, prune, monkeypatch):
    for name in "abc":
        written.run(name, name)
    said, statuses = [], []
    monkeypatch.setattr(output, "say", said.append)
    arguments = ["prune", "--session", "b", "--log", str(written.path("tools"))]
    second = threading.Thread(target=lambda: statuses.append(cli.main(arguments)))
    before(monkeypatch, Path, "replace", lambda: (second.start(), wait_for(lambda: said)))
    prune("--session", "a")
    second.join()
    assert (said, statuses, run_ids(written.folder)) == (["Waiting for another prune to end."], [0], ["c"])
    assert len(written.contents()) == 2


def test_a_file_that_another_program_replaced_is_not_put_back(written, prune, monkeypatch, tmp_path):
    written.run("a", "a")
    written.run("b", "b")
    (edited := tmp_path / "edited").write_bytes(b"")
    before(monkeypatch, os, "fsync", lambda: edited.replace(written.path("tools")))
    assert "run prune again" in prune("--session", "a", status=1).err
    assert run_ids(written.folder) == [] and len(written.contents()) == 2


def test_a_day_that_retention_deleted_is_not_put_back(written, prune, monkeypatch):
    written.run("a", "a")
    written.run("b", "b")
    before(monkeypatch, os, "fsync", lambda: [written.path(kind).unlink() for kind in ("tools", "runs")])
    prune("--session", "a")
    assert written.contents() == {}


@pytest.mark.parametrize("moment", [(os, "fsync"), (Path, "replace")], ids=["early", "late"])
def test_lines_written_during_a_prune(written, prune, monkeypatch, moment):
    written.run("a", "a")
    written.run("b", "b")
    before(monkeypatch, *moment, lambda: [written.call(name, name) for name in "ab"])
    assert "2 calls" in prune("--session", "a").out
    assert run_ids(written.folder) == ["b", "b"]


def test_a_line_that_is_half_written_when_its_file_is_replaced(written, prune, monkeypatch):
    """The writer does as every release does: it shares the file's lock while it writes."""
    written.run("a", "a")
    with written.path("tools").open("ab", buffering=0) as writer:
        fcntl.flock(writer, fcntl.LOCK_SH)
        writer.write(b'{"name":"slow","args":{},')
        finish = threading.Timer(0.05, lambda: (writer.write(b'"meta":{"run_id":"b"}}\n'), writer.close()))
        before(monkeypatch, rewriting.locks, "flock_within", finish.start)
        prune("--session", "a")
    assert run_ids(written.folder) == ["b"]


def test_a_lock_that_a_forked_child_inherited_does_not_hang_prune(written, prune, monkeypatch):
    monkeypatch.setattr(rewriting, "_WRITERS_WAIT_S", 0.02)
    written.run("a", "a")
    written.run("b", "b")
    with written.path("tools").open("rb") as inherited:
        fcntl.flock(inherited, fcntl.LOCK_SH)
        prune("--session", "a")
    assert run_ids(written.folder) == ["b"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_prune_killed_at_any_step_is_finished_by_the_next(written, prune, tmp_path):
    written.run("doomed-parent", "doomed", result="doomed text")
    written.run("kept-1", "kept")
    written.run("doomed-child", "its own", day=2, result="doomed text", parent_run_id="doomed-parent")
    written.run("kept-2", "kept", day=2)
    written.run("doomed-move", "doomed", day=3)
    written.add("runs", 3, **compression("doomed-move", "doomed too"))
    written.run("doomed-later", "doomed too", day=4)
    original, names = shutil.copytree(written.folder, tmp_path / "original"), set(written.contents())
    prune("--session", "doomed")
    expected = written.contents()
    assert run_ids(written.folder) == ["kept-1", "kept-2"]
    for step in itertools.count():
        shutil.copytree(original, written.folder, dirs_exist_ok=True)
        if not (child := os.fork()):
            steps = iter(range(step))

            def die_at_the_step(event, _, steps=steps):
                if event in ("os.rename", "os.remove") and next(steps, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(die_at_the_step)
            os._exit(cli.main(["prune", "--session", "doomed", "--log", str(written.folder)]))
        if (status := os.waitpid(child, 0)[1]) == 0:
            break
        assert status == signal.SIGKILL and {"kept-1", "kept-2"} <= set(run_ids(written.folder))
        assert not any(b"doomed" in text for name, text in written.contents().items() if name not in names)
        prune("--session", "doomed")
        assert written.contents() == expected
    assert step >= 8


def test_drafts_of_killed_prunes_go_whichever_release_left_them(written, prune):
    written.run("b", "b")
    (hidden := written.folder / ".prune-x1y2z3ab").mkdir()
    for draft in (layout.draft_of(written.path("tools", 5)), hidden / written.path("runs").name):
        draft.write_text("left over")
    (written.folder / "notes.pruning").write_text("not ours")
    prune("--session", "a", "--dry-run")
    assert written.holds("left over")
    prune("--session", "a")
    assert not written.holds("left over") and not hidden.exists() and written.holds("not ours")


def test_lines_of_any_type_go_with_their_run_also_after_its_end(written, prune):
    written.run("a", "a")
    written.run("b", "b")
    for own, other in ("ab", "ba"):
        written.add("runs", type="later", about={"run_id": other}, run_id=own, text=f"text of {own}")
        written.add("runs", v=2, type="model", run_id=own, text=f"newer text of {own}")
    prune("--session", "a")
    assert not written.holds("text of a") and written.contents()[written.path("runs").name].count(b"\n") == 4


def test_what_a_run_wrote_after_it_was_pruned_can_be_pruned(written, prune):
    written.add("runs", type="later", run_id="with a call")
    written.call("with a call", "a")
    written.add("runs", type="later", run_id="with a session", session_id="a")
    written.add("runs", type="later", run_id="with a time", ended_at=written.noon(1))
    written.add("runs", type="later", run_id="with nothing")
    for options, left in (
        (("--session", "a"), ["with a time", "with nothing"]),
        (("--before", "2020-01-01T13:00Z"), ["with nothing"]),
    ):
        prune(*options)
        assert [json.loads(line)["run_id"] for line in written.path("runs").read_text().splitlines()] == left
    prune("--before", "2020-01-02Z")
    assert written.contents() == {}


SAVED = {
    "no last line break": lambda text: text.rstrip(),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "CRLF and a BOM": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "UTF-16": lambda text: text.decode().encode("utf-16"),
    "blank lines": lambda text: text.replace(b"\n", b"\n\n"),
    "line breaks lost": lambda text: text.replace(b"\n", b""),
    "gzip": gzip.compress,
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize(("doomed", "kept"), ["ab", "ba"])
def test_files_as_other_programs_save_them(written, prune, form, doomed, kept):
    written.run("a", "a", result="text of a")
    written.run("b", "b", result="text of b")
    written.path("tools").write_bytes(SAVED[form](written.path("tools").read_bytes()))
    counted = prune("--session", doomed, "--json", "--dry-run").out.replace("true", "false")
    assert prune("--session", doomed, "--json").out == counted and json.loads(counted)["calls"] == 1
    assert run_ids(written.folder) == [kept] and not written.holds(f"text of {doomed}")


def test_a_torn_line_goes_if_it_names_its_run_and_is_reported_if_not(written, prune):
    written.run("a", "a")
    with written.path("runs").open("a") as runs, written.path("tools").open("a") as tools:
        runs.write('{"v":1,"type":"model","run_id":"a","text":"text of a')
        tools.write('{"v":1,"name":"probe","result":"text of whom')
    written.run("b", "b", prompt="text of b")
    assert f"{written.path('tools')} keeps" in prune("--session", "a").err
    assert [written.holds(f"text of {name}") for name in ("a", "b", "whom")] == [False, True, True]
    prune("--before", "2020-01-02Z")
    assert written.contents() == {}


def test_a_pretty_printed_file_is_left_whole_and_reported(written, prune):
    written.run("a", "a")
    written.path("tools").write_text(
        pretty := json.dumps(json.loads(written.path("tools").read_text()), indent=2)
    )
    assert f"{written.path('tools')} keeps" in prune("--session", "a").err
    assert written.path("tools").read_text() == pretty


@pytest.mark.parametrize("session", ["first", "second", "third"])
def test_a_compressed_session_goes_whole_by_any_of_its_ids(written, prune, session):
    written.run("a", "first", ended=False)
    written.add("runs", type="run_end", run_id="a", ended_at=2, metadata={"session_id": "second"})
    written.run("b", "second", day=2)
    written.add("runs", 2, **compression("b", "third"))
    written.run("c", "third", day=3)
    written.run("kept", "fourth", day=3)
    assert "3 runs and 3 calls" in prune("--session", session).out
    assert run_ids(written.folder) == ["kept"]


def test_pruning_twice_spares_a_session_whose_id_begins_alike(written, prune):
    written.run("a", "chat-1")
    written.run("b", "chat-10")
    assert not prune("--session", "chat-1").err
    assert "whole id, such as chat-10" in prune("--session", "chat-1").err
    assert run_ids(written.folder) == ["b"]


def test_the_copy_that_gzip_keep_leaves_is_pruned_too(written, prune):
    written.run("a", "a")
    written.run("b", "b")
    (copy := Path(f"{written.path('tools')}.gz")).write_bytes(
        gzip.compress(written.path("tools").read_bytes())
    )
    written.run("c", "c")  # the plain file grows, as by an import
    assert run_ids(written.folder) == ["a", "b", "c"]
    assert "1 calls" in prune("--session", "a").out
    assert (run_ids(written.folder), run_ids(copy)) == (["b", "c"], ["b"])


def test_a_linked_file_is_pruned_where_it_lies(written, prune, tmp_path):
    written.run("a", "a")
    written.run("b", "b")
    written.path("tools").symlink_to(written.path("tools").rename(tmp_path / "elsewhere.jsonl"))
    prune("--session", "a")
    assert run_ids(tmp_path / "elsewhere.jsonl") == run_ids(written.folder) == ["b"]
    prune("--session", "b")
    assert not list(written.folder.iterdir()) and not (tmp_path / "elsewhere.jsonl").exists()


def test_a_damaged_archive_does_not_save_other_days(written, prune):
    written.run("a", "a")
    written.run("b", "a", day=2)
    written.path("tools").write_bytes(gzip.compress(written.path("tools").read_bytes())[:-12])
    assert "is damaged" in prune("--session", "a", status=1).err
    assert set(written.contents()) == {written.path(kind).name for kind in ("tools", "runs")}


def test_prune_on_a_full_disk(written, prune, monkeypatch):
    written.run("old", "old")
    written.run("a", "a", day=2)
    written.run("b", "b", day=2)
    untouched, real = written.contents(), Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, mode="r", **more: real(Path("/dev/full") if "a" in mode else path, mode, **more),
    )
    (message,) = prune("--session", "a", status=1).err.splitlines()
    assert "No space left" in message and "--before" in message and written.contents() == untouched
    prune("--before", "2020-01-02Z")
    assert run_ids(written.folder) == ["a", "b"]


def test_prune_in_a_folder_that_is_read_only(written, prune, monkeypatch):
    written.run("a", "a")
    real = os.open

    def read_only(path, flags, *more, **options):
        if flags & (os.O_CREAT | os.O_RDWR | os.O_WRONLY):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)
        return real(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", read_only)
    assert "1 runs" in prune("--session", "a", "--dry-run").out
    assert f"cannot lock {written.folder}/.prune.lock: Read-only" in prune("--session", "a", status=1).err


def test_only_prune_needs_filelock(written, prune, monkeypatch):
    monkeypatch.setitem(sys.modules, "filelock", None)
    ToolCallLogger(written.path("tools")).log("probe", meta={"session_id": "a"})
    assert "1 calls" in prune("--session", "a", "--dry-run").out
    assert "filelock>=" in prune("--session", "a", status=1).err
