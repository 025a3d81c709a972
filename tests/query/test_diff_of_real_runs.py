"""`diff` of runs of real Hermes, with its real tools."""

import base64
import json
import pkgutil
import re
import sys
from datetime import UTC, datetime

import pytest
from support.homes import RELEASE, SUPPORT, TOOLSETS
from support.servers import DONE, call, reply, wait_for

PROCESS = "process_manage" if RELEASE >= (0, 21) else "process"
PICTURE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()}


def compared(command, a, b, status):
    run_ids = (result["metadata"].run_id for result in (a, b))
    return json.loads(command("diff", *run_ids, "--json", status=status).out)


def edits(found):
    """Each path, with its removed and added lines."""
    return {each["path"]: [line for line in each["lines"] if line[0] in "-+"] for each in found}


def latest(pattern, request):
    return re.findall(pattern, json.dumps(request["messages"]))[-1]


@pytest.fixture
def order(stage):
    """The name of a real MCP server's tool."""
    server = {"command": sys.executable, "args": [str(SUPPORT / "mcp_shop.py")]}
    stage.home.configure(mcp_servers={"shop": server})
    moved = RELEASE >= (0, 21)
    (name,) = pkgutil.resolve_name(f"tools.mcp_tool{'_discovery' * moved}:discover_mcp_tools")()
    yield name
    pkgutil.resolve_name(f"tools.mcp_tool{'_lifecycle' * moved}:shutdown_mcp_servers")()


def test_only_the_users_data_differs(stage, command, order, tmp_path):
    def play(state, lines):
        (tmp_path / "state.json").write_text(json.dumps(state))
        (tmp_path / "notes.txt").write_text("\n".join(lines))
        goal = stage.model.script(
            reply(call("terminal", command=f"cat {tmp_path}/state.json")), DONE, prompt="Read the state file."
        )
        agent = stage.agent(enabled_toolsets=[*TOOLSETS, "mcp-shop"])
        first = stage.run(
            reply(call("terminal", command="sleep 0.1", background=True)),
            lambda sent: reply(call(PROCESS, action="wait", session_id=latest(r"proc_\w{12}", sent))),
            lambda sent: reply(call(PROCESS, action="poll", session_id=latest(r"proc_\w{12}", sent))),
            reply(call("execute_code", code="raise KeyError('stock')")),
            reply(call("read_file", path=str(tmp_path / "notes.txt"))),
            reply(call("delegate_task", goal=goal)),
            reply(call(order, result={"content": [PICTURE]})),
            lambda sent: reply(text=latest(r"MEDIA:\S+?\.png", sent)),
            agent=agent,
        )
        wait_for(lambda: len(stage.requests("run_start")) == len(stage.requests("run_end")))
        return first

    lines = [f"line {n}" for n in range(50)]
    good = play({"session_id": "A-1", "pid": 101}, lines)
    bad = play({"session_id": "B-2", "pid": 0}, ["new", *lines])
    assert good["final_response"] != bad["final_response"]
    found = compared(command, good, bad, status=1)
    read, inner = found["differences"]
    assert edits(read["changes"])["result.content"] == ["+ new"]
    assert edits(inner["changes"]) == {
        "result.output.session_id": ["- A-1", "+ B-2"],
        "result.output.pid": ["- 101", "+ 0"],
    }
    assert command("show", inner["subagent_b"], inner["seq_b"]).out.count("B-2")
    assert (found["subagents"], found["context"]) == (1, [])

    later = (stage.run(history=each["messages"]) for each in (good, bad))
    paths = edits(compared(command, *later, status=0)["context"])
    assert {path.rpartition(".")[0] for path in paths} == {"history[0]", "history[10].results[0]"}


def test_what_the_runs_began_with(stage, command, monkeypatch):
    import hermes_time
    import run_agent  # noqa: F401

    def play(day, soul, memory, description):
        monkeypatch.setattr(hermes_time, "now", lambda: datetime(2026, 1, day, tzinfo=UTC))
        (stage.home.path / "SOUL.md").write_text(soul)
        (stage.home.path / "memories").mkdir(exist_ok=True)
        (stage.home.path / "memories" / "MEMORY.md").write_text(memory)
        stage.home.configure(memory={"memory_enabled": True, "nudge_interval": 0})
        options = {"skip_context_files": False, "skip_memory": False, "pass_session_id": True}
        agent = stage.agent(enabled_toolsets=["probe"], session_id=f"202601{day}_090000_abcdef", **options)
        agent.tools = json.loads(json.dumps(agent.tools).replace("a test tool", description, 1))
        result = stage.run(agent=agent)
        system = stage.model.requests[-1]["messages"][0]["content"]
        assert f"January {day}, 2026" in system and agent.session_id in system
        return result

    try:
        good, again = (play(day, "Be brief.", "Lamps cost 5.", "Counts.") for day in (11, 12))
        bad = play(13, "Be rude.", "Lamps cost 9.", "Guesses.")
    finally:
        for name in ("SOUL.md", "memories/MEMORY.md"):
            (stage.home.path / name).unlink()
    assert compared(command, good, again, status=0)["context"] == []
    found = compared(command, good, bad, status=0)
    assert found["same"] and edits(found["context"]) == {
        "system": ["- Be brief.", "+ Be rude.", "- Lamps cost 5.", "+ Lamps cost 9."],
        "tools.parallel_probe.description": ["- Counts.", "+ Guesses."],
    }
    run_ids = [each["metadata"].run_id for each in (good, bad)]
    printed = command("diff", *run_ids).out
    assert "No difference in 0 calls.\n\nThe system prompts differ:\n  system\n" in printed

    (path,) = stage.log.glob("context-*.jsonl")
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "Guesses." not in line))
    found = compared(command, good, bad, status=0)
    assert list(edits(found["context"])) == ["system"] and "lacks tools[0]" in found["notes"][-1]


@pytest.mark.parametrize("api_mode", ["anthropic_messages", "codex_responses"])
def test_histories_in_other_wire_formats(stage, command, api_mode):
    def play(stock, **options):
        asked = call("probe")
        function = {"name": "probe", "arguments": "{}"}
        history = [
            {"role": "user", "content": "Any lamps?"},
            {
                "role": "assistant",
                "tool_calls": [{"id": asked["id"], "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": asked["id"], "content": json.dumps({"stock": stock})},
            {"role": "user", "content": f"I want {stock}."},
            {"role": "assistant", "content": "Let me see."},
        ]
        return stage.run(history=history, enabled_toolsets=["probe"], **options)

    good, bad = (play(stock, api_mode=api_mode) for stock in (12, 0))
    found = edits(compared(command, good, bad, status=0)["context"])
    assert sorted(found.values()) == [["- 12", "+ 0"], ["- I want 12.", "+ I want 0."]]
    assert "history[2].results[0].stock" in found
    across = edits(compared(command, play(12), good, status=0)["context"])
    assert not [path for path in across if not path.startswith("history")]


def test_what_a_hook_adds_to_the_prompt(stage, command, monkeypatch):
    from hermes_cli import plugins

    def play(recalled):
        hooks = plugins.get_plugin_manager()._hooks
        monkeypatch.setitem(hooks, "pre_llm_call", [lambda **_: {"context": recalled}])
        return stage.run(enabled_toolsets=["probe"])

    good, bad = play("She likes tea."), play("She hates tea.")
    found = compared(command, good, bad, status=0)
    assert edits(found["context"]) == {"added_to_prompt": ["- She likes tea.", "+ She hates tea."]}
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", "arguments")
    found = compared(command, good, play("She hates tea."), status=0)
    assert found["context"] == [] and "is not in the log" in found["notes"][-1]
