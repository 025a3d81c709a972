"""The stored context under damage, `prune`, retention and other programs."""

import gzip
import json
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.conversations import SYSTEM, Conversation
from support.homes import FIXTURES
from support.recorder import Recorder

from otel_hermes import cli, load_tool_log
from otel_hermes.log import layout, locks, pieces, retention, rewriting
from otel_hermes.log.source import Source
from otel_hermes.query import runs
from otel_hermes.query.context import LOST_PART, lines_to_save


def long(word):
    return f"{word} " * 60


def file_of(recorder, kind="context"):
    (path,) = recorder.log.glob(f"{kind}-*")
    return path


def everything(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode("latin-1")


@pytest.fixture
def talk(recorder):
    conversation = Conversation(recorder, "one")
    conversation.ask("first", long("apples"), long("pears"))
    conversation.ask("second", long("plums"), long("figs"), "short")
    return conversation


def test_any_one_torn_line_costs_that_piece_alone(recorder, talk):
    path, costs = file_of(recorder), set()
    lines = path.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(lines):
        path.write_bytes(b"".join([*lines[:number], line[: len(line) // 2], *lines[number + 1 :]]))
        lost = 0
        for run_id, requests in talk.sent.items():
            found = talk.read_back(run_id)
            lost += len(requests) - len(found)
            for sent in found:
                system, tools, messages = requests[sent.turn - 1]
                wrong = ["system"] * (sent.system != system) + ["tools"] * (not sent.tools)
                wrong += [f"tools[{n}]" for n, each in enumerate(sent.tools) if each != tools[n]]
                wrong += [f"messages[{n}]" for n, each in enumerate(messages) if each != sent.messages[n]]
                assert sent.missing == wrong and len(wrong) <= 1
                assert ("system" in wrong) == (LOST_PART in sent.system)
                costs.update(wrong)
        assert lost == (json.loads(line)["type"] == "context")
    assert costs == {"system", "tools", "tools[0]", "tools[1]", *(f"messages[{n}]" for n in range(13))}


def test_context_says_what_is_lost(recorder, talk, command):
    def without(kind, text):
        lines = (path := file_of(recorder, kind)).read_text().splitlines(keepends=True)
        path.write_text("".join(line for line in lines if text not in line))
        assert path.read_text() != "".join(lines)

    without("tools", "pears")
    without("context", '"content":"second"')
    printed = command("context", "last", "--log", recorder.log).out
    assert "Missing from the log: messages[4], messages[6]" in printed and "cannot be told" in printed
    without("context", '"turn":4')
    assert "turn 4" in command("context", "last", "--log", recorder.log, status=2).err
    assert "from 1 to 4" in command("context", "last", 5, "--log", recorder.log, status=2).err
    file_of(recorder).unlink()
    assert "no context on record" in command("context", "last", "--log", recorder.log, status=2).err


@pytest.mark.parametrize("accident", ["deleted", "emptied", "torn"])
def test_the_writer_stores_again_what_the_file_has_lost(recorder, talk, accident):
    data = (path := file_of(recorder)).read_bytes()
    path.unlink() if accident == "deleted" else path.write_bytes(data[:3000] * (accident == "torn"))
    assert talk.is_whole(talk.ask("third", long("dates")))


SAVED = {
    "gzip": lambda data: gzip.compress(data),
    "BOM and CRLF": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "UTF-16": lambda data: data.decode().encode("utf-16"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "sorted keys": lambda data: "".join(
        json.dumps(json.loads(line), sort_keys=True) + "\n" for line in data.splitlines()
    ).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(recorder, talk, command, how):
    other = Conversation(recorder, "two")
    other.ask("theirs", long("cherries"))
    for path in list(recorder.log.iterdir()):
        data = SAVED[how](path.read_bytes())
        path.unlink()
        path.with_name(path.name + ".gz" * (how == "gzip")).write_bytes(data)
    assert talk.is_whole() and other.is_whole()
    command("prune", "--session", "two", "--log", recorder.log)
    assert talk.is_whole() and len(load_tool_log(recorder.log)) == 5


@pytest.mark.parametrize("on_windows", [False, True])
def test_a_pruned_session_leaves_no_text_and_breaks_no_other(recorder, command, monkeypatch, on_windows):
    monkeypatch.setattr(locks, "WRITERS_TAKE_TURNS", on_windows)
    gone = Conversation(recorder, "gone", SYSTEM + "Memory: their secret wish.")
    gone.ask("shared", long("common"), "also common")
    (fork := Conversation(recorder, "fork")).messages = list(gone.messages)
    gone.tools[0]["function"]["description"] = "their secret tool"
    gone.ask("their secret question", long("their secret result"))
    fork.ask("the fork's own", long("apples"))
    with file_of(recorder).open("a") as file:
        file.write('{"v":1,"type":"piece","id":"0","value":"their secret, torn\n')
        file.write('{"v":1,"type":"piece","id":"1","value":"their secret, of a request that has no line"}\n')
    assert everything(recorder.log).count(long("common")) == 1
    command("prune", "--session", "gone", "--log", recorder.log)
    assert "secret" not in everything(recorder.log) and not set(gone.sent) & set(
        everything(recorder.log).split('"')
    )
    assert fork.is_whole()
    assert gone.is_whole(gone.ask("after the prune"))
    command("prune", "--session", "gone", "--log", recorder.log)
    command("prune", "--session", "fork", "--log", recorder.log)
    assert not list(recorder.log.glob("*.jsonl"))


def test_a_request_made_during_a_prune_keeps_what_it_shares(recorder, command, monkeypatch):
    gone, stays = Conversation(recorder, "gone", "A shared prompt."), Conversation(recorder, "stays")
    gone.ask("shared", long("common"), "more")
    stays.ask("its own")
    (late := Conversation(recorder, "late", "A shared prompt.")).messages = list(gone.messages)
    swap, fired = rewriting._Rewrite._swap, []

    def swap_later(rewrite):
        if not fired:
            fired.append(late.ask("meanwhile", long("apples"), long("pears")))
            gone.ask("their secret")
        swap(rewrite)

    monkeypatch.setattr(rewriting._Rewrite, "_swap", swap_later)
    command("prune", "--session", "gone", "--log", recorder.log)
    assert fired and late.is_whole() and stays.is_whole()
    assert "secret" not in everything(recorder.log)


def test_each_day_stands_alone_and_retention_covers_it(recorder, monkeypatch):
    talk, real = Conversation(recorder, "one"), time.time_ns
    with monkeypatch.context() as past:
        past.setattr(time, "time_ns", lambda: real() - 3 * 86400 * 10**9)
        talk.ask("then", long("apples"))
    today = talk.ask("now", long("pears"))
    assert len(list(recorder.log.iterdir())) == 6 and talk.is_whole()
    retention.enforce(recorder.log, 1, day := layout.day_of(time.time()))
    assert {path.name for path in recorder.log.iterdir()} == {layout.file_name(k, day) for k in layout.KINDS}
    assert talk.is_whole(today) and {path.stat().st_mode & 0o777 for path in recorder.log.iterdir()} == {
        0o600
    }


def test_a_saved_run_stands_alone(recorder, talk, tmp_path):
    source, (_, second) = Source(recorder.log), talk.sent
    own = [line for kind in ("runs", "tools") for line in recorder.lines(kind) if second in json.dumps(line)]
    context = b"".join(map(pieces.encode, lines_to_save(source, [runs.load(source, second)])))
    (saved := tmp_path / "saved.jsonl").write_bytes(
        "".join(f"{json.dumps(e)}\n" for e in own).encode() + context
    )
    assert talk.is_whole(second, log=saved) and saved.read_text().count(long("plums")) == 1


@pytest.mark.parametrize("back", [1, 3, 12])
def test_lines_stay_short_when_the_latest_messages_change_each_time(recorder, back):
    talk = Conversation(recorder, "one")
    for number in range(40):
        talk.ask(f"question {number}", "result")
        talk.messages[-min(back + 1, len(talk.messages))]["content"] += " (less its thinking)"
        talk.history = Conversation(recorder, "").history
    lines = [line for line in recorder.lines("context") if line["type"] == "context"]
    assert max(len(line["messages"]) for line in lines[20:]) <= back + 12 and talk.is_whole()


STEPS = ["ask", "retry", "undo", "edit", "fork", "new agent", "new prompt", "prune"]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 2), st.integers(0, 3)), max_size=14))
def test_whatever_happens_every_request_that_stays_is_whole(steps):
    with tempfile.TemporaryDirectory() as folder:
        recorder = Recorder(Path(folder))
        talks = [Conversation(recorder, f"session {number}") for number in range(3)]
        for step, which, size in steps:
            talk = talks[which]
            if step == "undo":
                del talk.messages[size:]
            elif step == "edit" and talk.messages:
                talk.messages[size % len(talk.messages)]["content"] += "!"
            elif step == "fork":
                talk.messages = json.loads(json.dumps(talks[size % 3].messages))
            elif step == "retry":
                talk.begin("again")
                talk.request()
                talk.finish()
            elif step == "new agent":
                talk.history = Conversation(recorder, "").history
            elif step == "new prompt":
                talk.system = SYSTEM.replace(f"Rule {size}", "Law")
            elif step == "prune" and recorder.log.exists():
                assert cli.main(["prune", "--session", talk.session, "--log", str(recorder.log)]) == 0
                talk.sent.clear()
                continue
            talk.ask("the same", *map(long, "xyz"[:size]))
        assert all(talk.is_whole() for talk in talks)
        for path in recorder.log.glob("context-*"):
            lines = path.read_text().splitlines(keepends=True)
            torn = [line for line in lines if '"type":"context"' in line][len(steps) // 2 :][:1]
            path.write_text("".join(line for line in lines if line not in torn))
            found = [sent for talk in talks for run_id in talk.sent for sent in talk.read_back(run_id)]
            assert not any(sent.missing for sent in found)


def test_the_first_release_of_the_format_opens_whole(command, tmp_path):
    log = shutil.copytree(FIXTURES / "log-v1-context", tmp_path / "log")
    for request in json.loads((FIXTURES / "log-v1-context.json").read_text()):
        found = json.loads(command("context", request["run_id"], request["turn"], "--log", log, "--json").out)
        assert {key: found[key] for key in request} == request and not found["missing"]
