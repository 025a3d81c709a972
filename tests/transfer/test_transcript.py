"""`transcript` of real runs."""

import re

import pytest
from support.fleet import NOON, append, run_lines
from support.servers import call, reply

pytestmark = pytest.mark.slow


def outline(entries):
    return [(each["role"], each.get("tool_name") or each["content"]) for each in entries]


def test_everything_is_said_once_and_a_subagent_follows_its_call(past, rows):
    entries = rows("transcript", "chat", "--log", past.recorded)
    delegated = [
        each
        for n in (1, 2)
        for each in (
            ("tool", "delegate_task"),
            ("user", f"job {n}"),
            ("tool", "probe"),
            ("assistant", f"part {n}"),
        )
    ]
    assert outline(entries[:16]) == [
        *[("user", "look"), ("assistant", "Let me see."), ("tool", "terminal"), ("tool", "probe")],
        *[("tool", "nope"), ("assistant", "It is broken.")],
        *[("user", "share it out"), *delegated, ("assistant", "done")],
    ]
    assert [each["turn"] for each in entries[:6]] == [0, 1, 1, 1, 2, 3]
    assert (entries[2]["arguments"], entries[2]["error_type"]) == ({"command": "exit 2"}, "exit_code")
    assert (entries[8]["kind"], entries[8]["parent_run_id"]) == ("subagent", entries[6]["run_id"])
    # An answer that was cut off and continued is one.
    assert [role for role, _ in outline(entries[16:19])] == ["user", "assistant", "user"]
    assert re.fullmatch("It was ?long.", entries[17]["content"])


def test_any_id_of_a_compressed_session_or_of_its_runs_gives_all_of_it(past, rows, command):
    entries = rows("transcript", "rotated", "--log", past.recorded)
    sessions, runs = ({each[key] for each in entries} for key in ("session_id", "run_id"))
    assert (len(sessions), len(runs)) == (3, 5)
    for reference in ("rot", "last", *sessions, *(run_id[:10] for run_id in runs)):
        assert rows("transcript", reference, "--log", past.recorded) == entries
    calls = [each["seq"] if each["role"] == "tool" else each["role"] for each in entries]
    assert calls[5:12] == ["user", 0, 1, 2, "compression", 3, "assistant"]
    text = command("transcript", "rotated", "--log", past.recorded).out
    assert all(f"== run {run_id}" in text for run_id in runs)
    assert all(f"{n} " * 2000 in text for n in range(1, 8))


def test_a_failure_is_part_of_it(past, rows):
    entries = rows("transcript", "cron_", "--log", past.recorded)
    assert entries[-1]["role"] == "error" and "401" in entries[-1]["content"]
    assert ("assistant", entries[-1]["content"]) not in outline(entries)


def test_a_reference_that_names_no_one_conversation_gets_its_cause(past, command):
    assert "no session or run" in command("transcript", "zzz", "--log", past.recorded, status=2).err
    assert "chat" in command("transcript", "c", "--log", past.recorded, status=2).err


def test_logged_text_stays_text(stage, command):
    forged = "ok\n== run 0000\r\nuser\x1b[2J\x1b]0;title\x07 [bold]x[/bold]"
    stage.run(reply(call("probe", raw=forged), text=forged))
    text = command("transcript", "last").out
    assert not re.search("[\x1b\x07\r]", text) and text.count("[bold]x[/bold]") == 3
    assert len(re.findall("^(== run|user)", text, re.M)) == 2


def test_a_run_that_is_still_going_is_shown_so_far(stage, tool, rows):
    seen = []

    @tool
    def looking(_):
        seen.extend(rows("transcript", "last"))
        return "ok"

    stage.run(reply(call("probe")), reply(call("looking"), text="Now I look."))
    assert outline(seen)[1:] == [("tool", "probe"), ("assistant", "Now I look."), ("tool", "looking")]
    assert seen[-1]["outcome"] == "in flight"


def test_a_compression_between_two_runs_follows_the_answer(tmp_path, rows):
    later = {"started_at": NOON + 5, "ended_at": NOON + 6}
    append(tmp_path, NOON, [*run_lines("r", NOON, "s"), {"type": "compression", "run_id": "r", **later}])
    said = rows("transcript", "s", "--log", tmp_path)
    assert [each["role"] for each in said] == ["user", "assistant", "compression"]
