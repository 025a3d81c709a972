"""A saved file must answer as the log that it came from does."""

import errno
import gzip
import stat

import pytest
from support.conversations import Conversation
from support.servers import call, reply, wait_for

from otel_hermes.log import pieces

pytestmark = pytest.mark.slow


@pytest.fixture
def run_ids(past, rows):
    """A session's, the oldest first."""

    def of(session):
        found = rows("runs", "--log", past.recorded, "--session", session)
        return [run["run_id"] for run in found[::-1] if run["kind"] == "user"]

    return of


@pytest.fixture
def save(past, command, tmp_path):
    def saved(run_id, *options, name="bug.jsonl"):
        command("save", run_id, tmp_path / name, "--log", past.recorded, *options)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("name", ["bug.jsonl", "bug.jsonl.gz", "my bug"])
def test_it_holds_the_run_its_subagents_and_earlier_turns_and_no_more(run_ids, save, rows, tmp_path, name):
    path = save(run_ids("chat")[1], name=name)
    assert [run["prompt"] for run in rows("runs", "--log", path)] == [
        "job 2",
        "job 1",
        "share it out",
        "look",
    ]
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    assert not [later for later in (b"write a lot", b"read it all", b"Nightly") if later in data]
    assert rows("show", "last", "--log", path)[0]["start"]["prompt"] == "share it out"
    assert list(tmp_path.iterdir()) == [path] and stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(("session", "index"), [("chat", 1), ("in-place", -1), ("rotated", -1)])
def test_each_command_says_what_it_says_of_the_log(past, run_ids, save, command, session, index):
    first, run_id = run_ids(session)[0], run_ids(session)[index]
    path = save(run_id)
    questions = [("show", run_id), ("show", first, 0), ("diff", first, run_id), ("calls", "--run", first)]
    questions += [("context", first, 1, "--full"), ("context", run_id, "--full"), ("context", run_id)]
    if index == -1:
        questions += [(name, "--session", session) for name in ("runs", "sessions", "stats", "calls")]
        questions += [("transcript", session), ("calls", "--session", session, "--grep", "7 7 7")]
    for question in (each + form for each in questions for form in ((), ("--json",))):
        status = int(question[0] == "diff")
        expected = command(*question, "--log", past.recorded, status=status)
        assert expected.out and command(*question, "--log", path, status=status) == expected, question


def test_a_subagent_can_be_saved_alone(past, save, rows):
    (child,) = rows("runs", "--log", past.recorded, "--grep", "job 2")
    path = save(child["run_id"])
    assert rows("runs", "--log", path) == [child]
    assert rows("context", "last", "--log", path) == rows("context", child["run_id"], "--log", past.recorded)


def test_it_replays_and_exports_and_stays_as_it_is(run_ids, save, rows, collector, monkeypatch, tmp_path):
    before = (path := save(run_id := run_ids("chat")[1])).read_bytes()
    (done,) = rows("replay", "last", "--log", path)
    assert (done["replay_of"], done["same"]) == (run_id, True)
    assert [each for each in done["warnings"] if "were redacted" not in each] == []
    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", collector.url)
    rows("export", "last", "--log", path)
    spans = collector.trace(rows("show", "last", "--log", path)[0]["start"]["trace_id"])
    assert [span.name for span in spans].count("invoke_agent subagent") == 2
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_saved_file_can_be_saved_again(run_ids, save, command, tmp_path):
    path = save(run_ids("rotated")[-1])
    command("save", "last", tmp_path / "again.jsonl", "--log", path)
    assert (tmp_path / "again.jsonl").read_bytes() == path.read_bytes()


def test_capture_withholds_content(stage, command, rows, tmp_path):
    stage.model.script(reply(call("probe")), reply(text="child-answer"), prompt="child-goal")
    calls = call("probe", say="an-argument", times=2), call("probe", throw="thr" * 2), call("probe", "{bad")
    steps = (
        reply(*calls[:2], text="a-remark"),
        reply(calls[2]),
        reply(call("delegate_task", goal="child-goal")),
    )
    stage.model.script(*steps, reply(text="an-answer"), prompt="a-prompt")
    agent = stage.agent(user_id="a-number", user_name="a-name", ephemeral_system_prompt="a-rule")
    run_id = agent.run_conversation("a-prompt")["metadata"]["run_id"]
    wait_for(lambda: len(stage.requests("run_end")) == 2)
    arguments = {"an-argument", "thrthr", "child-goal", "a-number"}
    rest = {"a-prompt", "a-remark", "an-answer", "child-answer", "an-argumentan", "a-name", "a-rule"}
    outlines = []
    for capture, expected in (("all", arguments | rest), ("arguments", arguments), ("none", set())):
        command("save", run_id, path := tmp_path / f"{capture}.jsonl", "--capture", capture)
        assert {words for words in arguments | rest if words in path.read_text()} == expected
        outlines.append(rows("stats", "--log", path))
        assert ("[not captured]" in command("transcript", "last", "--log", path).out) == (capture != "all")
    assert outlines[0] == outlines[1] == outlines[2]
    assert "not captured" in command("replay", "last", "--log", path, status=1).err


def test_a_secret_that_became_known_later_is_left_out(recorder, command, monkeypatch, tmp_path):
    secret = "plum-Quince-4711-fig"
    chat = Conversation(recorder, "s", system=f"Use {secret}.")
    result = f"{'row ' * 50}{secret}"
    chat.begin(f"try {secret}")
    chat.call(result, seen=f"<from {secret}>{result}</from>")
    run_id = chat.finish()
    assert secret in chat.read_back(run_id)[-1].system
    monkeypatch.setenv("SHOP_API_KEY", secret)
    (path := tmp_path / "out" / "bug.jsonl").parent.mkdir()
    command("save", run_id, path, "--log", recorder.log)
    assert secret not in path.read_text()
    sent = chat.read_back(run_id, path)[-1]
    assert (sent.system, sent.missing) == ("Use [REDACTED].", [])
    assert sent.messages[-1]["content"] == f"<from [REDACTED]>{'row ' * 50}[REDACTED]</from>"


def test_a_name_that_would_do_harm_is_refused(past, command, tmp_path):
    causes = {
        tmp_path: "is not a file",
        tmp_path / "no" / "bug.jsonl": "does not exist",
        tmp_path / "runs-2026-01-01.jsonl": "a name of the log's own",
        past.recorded / "bug.jsonl": "would be read as more runs",
    }
    for path, cause in causes.items():
        assert cause in command("save", "last", path, "--log", past.recorded, status=2).err
    assert not list(tmp_path.iterdir()) and not (past.recorded / "bug.jsonl").exists()


def test_a_save_that_fails_leaves_the_old_file(past, save, command, monkeypatch, tmp_path):
    def fail(_line):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = (path := save("last")).read_bytes()
    assert "read from" in command("save", "last", path, "--log", path, status=2).err
    monkeypatch.setattr(pieces, "encode", fail)
    assert "No space left" in command("save", "last", path, "--log", past.recorded, status=1).err
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
