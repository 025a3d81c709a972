"""Real Hermes writes a database while the plugin records. What is imported must agree with that record."""

import shutil
import sqlite3
import stat
import threading
import time
from contextlib import closing
from unittest.mock import patch

import pytest
from support.homes import read_lines
from support.servers import DONE, INPUT, OUTPUT, call, reply
from support.stored_chats import SECRET, TOO_MANY, Chat, compress_twice, open_database

from otel_hermes import HermesInstrumentor, load_runs

pytestmark = pytest.mark.slow


@pytest.fixture
def imported(past, command, tmp_path):
    command("import", past.database, "--log", tmp_path / "imported")
    return tmp_path / "imported"


@pytest.fixture
def copy(past, tmp_path):
    """A database of the test's own, and a way to alter it."""

    def altered(*statements):
        with closing(sqlite3.connect(past.database)) as old, closing(sqlite3.connect(path)) as new:
            old.backup(new)
            for (trigger,) in new.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
                new.execute(f"DROP TRIGGER {trigger}")
            new.executescript(";".join(statements))
        return path

    path = tmp_path / "a copy #1?.db"
    return altered


def story(log):
    """What happened, without ids and times."""
    lines, calls = read_lines(log, "runs"), read_lines(log, "tools")
    starts = {line["run_id"]: line for line in lines if line["type"] == "run_start"}
    ends = {line["run_id"]: line for line in lines if line["type"] == "run_end"}
    return [
        {
            **{key: start[key] for key in ("prompt", "session_id", "kind", "parent_seq")},
            "parent": start["parent_run_id"] and starts[start["parent_run_id"]]["prompt"],
            "finish_reason": (reason := ends[run_id]["metadata"]["finish_reason"]),
            "answer": reason != "error" and "".join(ends[run_id]["final_response"].split()),
            "calls": sorted(
                (each["meta"]["seq"], each["name"], each["args"], each["outcome"], each["error_type"])
                for each in calls
                if each["meta"]["run_id"] == run_id
            ),
        }
        for run_id, start in sorted(starts.items(), key=lambda item: item[1]["started_at"])
    ]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.jsonl")}


def test_imported_runs_are_those_that_were_recorded(past, imported):
    assert len([line for line in read_lines(past.recorded, "runs") if line["type"] == "compression"]) >= 4
    assert story(imported) == story(past.recorded)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_resumed_sessions_copies_keep_old_times_and_are_still_left_out(stage, command, tmp_path, in_place):
    with closing(open_database(tmp_path / "state.db")) as database:
        compress_twice(stage, database, "resumed", in_place, resumes=True)
    command("import", tmp_path, "--log", tmp_path / "imported")
    assert len(stage.requests("compression")) == 2 and story(tmp_path / "imported") == story(stage.log)


def test_retry_branch_undo_and_compress_in_hermes_own_cli(home, model, command, tmp_path):
    for n in range(1, 6):
        steps = reply(call("probe", say=f"{n} ", times=500)), reply(text=f"answer {n}")
        model.script(*steps * 2, prompt=f"say {n}")
    home.configure(compression={"enabled": True, "protect_last_n": 2, "protect_first_n": 1})
    home.python("""
        from hermes_cli.plugins import discover_plugins
        discover_plugins()
        from cli import HermesCLI
        front = HermesCLI(toolsets=["probe"])
        front.chat("say 1")
        front.chat(front.retry_last())
        front.process_command("/branch")
        front.chat("say 2")
        front.chat("say 3")
        front.undo_last()
        front.chat("say 4")
        front.agent.context_compressor.tail_token_budget = 100
        front.process_command("/compress")
        front.chat("say 5")
    """)
    assert "compression" in [line["type"] for line in home.lines("runs")]
    command("import", home.path, "--log", tmp_path / "imported")
    recorded = story(home.log)
    assert story(tmp_path / "imported") == recorded and len(recorded) == 6
    assert recorded[1]["session_id"] != recorded[2]["session_id"]
    assert "already had 6 runs" in command("import", home.path, "--log", home.log).out


def test_results_are_the_originals_and_not_what_compression_left(past, imported):
    def results(log):
        return {
            each["call_id"]: each["result"] for each in read_lines(log, "tools") if "times" in each["args"]
        }

    assert results(imported) == results(past.recorded) and len(results(imported)) == 14


def test_nothing_is_invented(imported):
    lines = read_lines(imported, "runs")
    assert {line["imported"] for line in lines if line["type"] == "run_start"} == {True}
    assert {line.get("duration_ms") for line in lines + read_lines(imported, "tools")} == {None}
    assert [line["usage"] for line in lines if line["type"] == "model" and line["usage"]] == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in imported.glob("*.jsonl")} == {0o600}


def test_tokens_are_a_runs_own_only_where_its_session_has_no_other(imported, rows):
    runs = rows("runs", "--log", imported)
    assert {run["prompt"]: run["total_tokens"] for run in runs if run["total_tokens"]} == {
        "report": INPUT + OUTPUT,
        "job 1": 2 * (INPUT + OUTPUT),
        "job 2": 2 * (INPUT + OUTPUT),
    }
    (stats,) = rows("stats", "--log", imported, "--session", "in-place")
    assert stats["total"]["total_tokens"] == TOO_MANY["total_tokens"] + 11 * (INPUT + OUTPUT)


def test_the_commands_read_imported_runs(past, imported, rows, command):
    (failed,) = rows("runs", "--log", imported, "--failed")
    assert (failed["prompt"], failed["origin"]) == ("report", {"job_id": "ab12", "job_name": "Nightly"})
    (delegating,) = rows("runs", "--log", imported, "--grep", "share it")
    assert command("show", delegating["run_id"], "--log", imported).out.count("subagent ") == 2

    def prompts(log):
        return [
            each["content"] for each in rows("transcript", "rotated", "--log", log) if each["role"] == "user"
        ]

    assert prompts(imported) == ["go on", "go on", "read it all", "go on", "go on"]
    assert [each["runs"] for each in rows("sessions", "--log", imported)][:2] == [5, 5]


def test_an_imported_run_replays_and_exports(imported, rows, collector, monkeypatch):
    (run,) = rows("runs", "--log", imported, "--grep", "share it")
    (done,) = rows("replay", run["run_id"], "--log", imported)
    assert done["same"] and not [each for each in done["warnings"] if "missing" in each]
    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", collector.url)
    rows("export", run["run_id"], "--log", imported)
    spans = {span.span_id: span for span in collector.trace(run["trace_id"])}
    parents = [spans[each.parent_id].name for each in spans.values() if each.name == "invoke_agent subagent"]
    assert parents == ["execute_tool delegate_task"] * 2


@pytest.mark.parametrize("capture", ["all", "none"])
@pytest.mark.parametrize("was_recorded", [True, False])
def test_no_run_is_added_twice(past, copy, rows, tmp_path, monkeypatch, was_recorded, capture):
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", capture)
    log = tmp_path / "log"
    shutil.copytree(past.recorded, log) if was_recorded else rows("import", past.database, "--log", log)
    before = contents(log)
    # As when /retry or an editor's session writes a history again.
    rewritten = "UPDATE messages SET timestamp = unixepoch() + 9 + id * 1e-6 WHERE session_id = 'chat'"
    # As when Hermes has deleted the session that compression left behind.
    orphaned = (
        "DELETE FROM messages WHERE session_id = 'rotated'; DELETE FROM sessions WHERE id = 'rotated';"
        "UPDATE sessions SET parent_session_id = NULL WHERE parent_session_id = 'rotated'"
    )
    for change in ("", rewritten, orphaned):
        (report,) = rows("import", copy(change), "--log", log)
        assert report["runs"] == 0 and report["already_logged"] >= 15 and contents(log) == before, change


def test_capture_and_redaction_are_the_logs(past, imported, command, tmp_path, monkeypatch):
    assert SECRET.encode() in past.database.read_bytes()
    assert SECRET.encode() not in b"".join(contents(imported).values())
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", "arguments")
    command("import", past.database, "--log", tmp_path / "less")
    written = b"".join(contents(tmp_path / "less").values())
    assert b"exit 2" in written
    assert not [
        words for words in (b"share it out", b"Let me see", b"It is broken", b"said") if words in written
    ]


def test_the_database_is_only_read(copy, command, tmp_path):
    before = (path := copy()).read_bytes()
    assert "Would import 18 runs" in command("import", path, "--log", tmp_path / "log", "--dry-run").out
    assert not (tmp_path / "log").exists()
    assert "Imported 18 runs" in command("import", path, "--log", tmp_path / "log").out
    assert path.read_bytes() == before


def test_a_session_or_a_period_can_be_chosen(past, rows, command, tmp_path):
    def counts(*options):
        (report,) = rows("import", past.database.parent, "--log", tmp_path, "--dry-run", *options)
        return report["sessions"], report["runs"]

    assert counts("--session", "cha") == (1, 7) and counts("--session", "rot") == (1, 5)
    assert counts("--since", "1h") == (4, 18) and counts("--since", "2100-01-01") == (0, 0)
    assert "matches 2 sessions" in command("import", past.database, "--session", "c", status=2).err
    assert "no session" in command("import", past.database, "--session", "x", status=2).err


def test_an_import_that_was_cut_short_is_finished_by_the_next(past, imported, command):
    whole = story(imported)
    for path in imported.glob("*.jsonl"):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[:3] if path.name.startswith("runs") else lines[:1]))
    command("import", past.database, "--log", imported)
    assert story(imported) == whole


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER TABLE messages RENAME TO events", "it has no table `messages`"),
        ("ALTER TABLE messages RENAME COLUMN tool_call_id TO answers", "no column `tool_call_id`"),
        ("UPDATE sessions SET started_at = '2026-01-01' WHERE id = 'chat'", "session chat: Expected `float`"),
    ],
)
def test_a_database_that_is_not_understood_gets_its_cause(copy, command, tmp_path, change, cause):
    said = command("import", copy(change), "--log", tmp_path / "log", status=2).err
    assert cause in said and said.count("\n") == 1 and not contents(tmp_path / "log")


def test_a_file_that_is_no_database_gets_its_cause(copy, command, tmp_path):
    whole = (path := copy()).read_bytes()
    for data, cause in ((b"model: x\n" * 20, "is not an SQLite database"), (whole[:9000], "is damaged")):
        path.write_bytes(data)
        assert cause in command("import", path, "--log", tmp_path / "log", status=2).err
    assert "state.db does not exist" in command("import", tmp_path, status=2).err
    assert "into a log folder" in command("import", path, "--log", path, status=2).err


@pytest.mark.parametrize("change", ["tool_calls = '[{'", "timestamp = 1e300"])
def test_an_odd_message_costs_only_its_session(copy, command, tmp_path, change):
    path = copy(f"UPDATE messages SET {change} WHERE session_id LIKE 'cron%' AND tool_calls IS NOT NULL")
    printed = command("import", path, "--log", tmp_path / "log", status=1)
    assert "Session cron_ab12" in printed.err and change.split()[0] in printed.err
    assert "Imported 17 runs" in printed.out


def test_while_hermes_is_writing(stage, tool, rows, tmp_path):
    """The plugin is off, then on. Imports come in the middle of runs, and from another thread."""
    path, reports = tmp_path / "state.db", []
    database = open_database(path)

    @tool
    def importing(_):
        reports.extend(rows("import", path, "--log", stage.log))
        return "ok"

    steps = reply(call("probe")), reply(call("importing")), reply(call("probe", n=2)), DONE
    HermesInstrumentor().uninstrument()
    chat = Chat(stage, database, "going")
    chat.say("again", *steps)
    assert (reports[0]["runs"], reports[0]["unfinished"]) == (1, 1)
    chat.say("again", DONE)
    HermesInstrumentor().instrument()
    later = Chat(stage, database, "going")
    later.history = chat.history
    later.say("again", reply(call("importing")), DONE)
    assert (reports[1]["runs"], reports[1]["already_logged"]) == (2, 1)

    writer = threading.Thread(
        target=lambda: [later.say("again", reply(call("probe")), DONE) for _ in range(3)]
    )
    writer.start()
    while writer.is_alive():
        assert rows("import", path, "--log", stage.log)[0]["runs"] == 0
    database.close()
    assert [len(run["calls"]) for run in story(stage.log)] == [3, 0, 1, 1, 1, 1]
    assert [run["calls"] for run in rows("runs", "--log", stage.log)] == [1, 1, 1, 1, 0, 3]


def test_a_failed_run_in_a_session_that_was_never_closed_ends_once_it_is_old(copy, command, tmp_path):
    path = copy("UPDATE sessions SET ended_at = NULL, end_reason = NULL WHERE id LIKE 'cron%'")

    def failed(hours):
        with patch.object(time, "time", return_value=time.time() + hours * 3600):
            command("import", path, "--session", "cron", "--log", tmp_path / "log")
        return [(run.finish_reason, run.failed) for run in load_runs(tmp_path / "log")]

    assert failed(hours=1) == [("unfinished", False)]
    assert failed(hours=7) == [("error", True)]


def test_a_home_given_for_its_log_is_pointed_out(home, command):
    home.log.mkdir()
    assert f"--log {home.log}" in command("runs", "--log", home.path).err


def test_an_empty_log_suggests_an_import(past, home, command, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(home.path))
    said = command("runs").err
    assert (
        "is enabled" in said
        and "plugins enable" not in said
        and "import" not in said.replace(str(home.log), "")
    )
    shutil.copy(past.database, home.path)
    home.configure(plugins={"enabled": ["otel-hermes"], "disabled": ["otel-hermes"]})
    said = command("show", "last", status=2).err
    assert "plugins enable" in said and "`otel-hermes import`" in said
    home.log.mkdir()  # as after a prune of everything
    assert command("show", "last", status=2).err == said and command("runs").err in said
    command("import")
    assert "go on" in command("show", "last").out
