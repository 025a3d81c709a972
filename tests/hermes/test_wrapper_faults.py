"""A fault in each wrapper. Every case reaches its point, sees the warning, and checks Hermes' work."""

import asyncio
import textwrap
from types import SimpleNamespace

import pytest
from support import codex
from support.editor import editor
from support.faults import breaking, busy_run, ours, replace_point
from support.homes import SUPPORT
from support.servers import DONE, call, reply, wait_for

from otel_hermes.hermes import patching, points, runs

WHEN = ["before", "after"]


def play(stage, *replies, agent=None):
    """Returns the results as the model got them."""
    result = (agent or stage.agent()).run_conversation(stage.model.script(*replies, DONE))
    assert result["final_response"] == "done"
    return [row["content"] for row in result["messages"] if row["role"] == "tool"]


def many_calls(test):
    busy_run(test.stage, test.tool)


def an_unstreamed_request(test):
    agent = test.stage.agent()
    agent._disable_streaming = True
    assert play(test.stage, reply(call("probe")), agent=agent) == ['{"said": "ok"}']
    assert len(test.stage.model.requests) == 2


def a_compression(test):
    test.stage.home.configure(compression={"enabled": True, "protect_last_n": 2, "protect_first_n": 1})
    agent = test.stage.agent()
    agent.context_compressor.tail_token_budget = 1000
    replies = [reply(call("probe", say=f"{n} words ", times=2000)) for n in range(8)]
    replies[6]["usage"] = {"prompt_tokens": 1_900_000, "completion_tokens": 1}
    play(test.stage, *replies, agent=agent)
    assert agent.context_compressor.compression_count == 1


def a_call_from_code(test):
    code = f"from hermes_tools import terminal\nterminal('echo once >> {test.folder}/ran')"
    play(test.stage, reply(call("execute_code", code=code)))
    assert (test.folder / "ran").read_text() == "once\n"


def an_approval(test):
    from tools.terminal_tool import set_approval_callback

    test.stage.home.configure(approvals={"mode": "manual"})
    test.monkeypatch.setenv("HERMES_INTERACTIVE", "1")
    agent, asked = test.stage.agent(), []
    (test.folder / "old").mkdir()
    set_approval_callback(lambda *args, **_: asked.append(args) or "once")
    try:
        play(test.stage, reply(call("terminal", command=f"rm -r {test.folder}/old")), agent=agent)
    finally:
        set_approval_callback(None)
    assert len(asked) == 1 and not (test.folder / "old").exists()


def a_question_from_an_mcp_server(test):
    @test.tool
    def asking(_):
        ask = getattr(*patching.resolve(next(each for each in points.CORE if each.name == "MCP consent")))
        return ask("Pay?", "", surface="mcp-elicitation/shop")

    test.monkeypatch.setenv("HERMES_GATEWAY_SESSION", "1")  # with no chat to ask
    assert play(test.stage, reply(call("asking"))) == ["decline"]


def a_delegation(test):
    work = reply(call("terminal", command=f"echo once >> {test.folder}/ran"))
    goal = test.stage.model.script(work, DONE, prompt="Look into the subagent's matter.")
    play(test.stage, reply(call("delegate_task", goal=goal)))
    wait_for(lambda: [line["type"] for line in test.stage.lines("runs")].count("run_end") == 2)
    assert (test.folder / "ran").read_text() == "once\n"


def a_codex_turn(test):
    assert codex.play_turn(test.stage, test.folder, test.monkeypatch)["final_response"] == "All done."


#: What takes Hermes through each point that `many_calls` does not reach.
REACHED_BY = {
    "request": an_unstreamed_request,
    "compression": a_compression,
    "nested tool": a_call_from_code,
    "approval": an_approval,
    "MCP consent": a_question_from_an_mcp_server,
    "subagent": a_delegation,
    "Codex item": a_codex_turn,
}


@pytest.mark.parametrize("when", WHEN)
@pytest.mark.parametrize(
    "point", [each for each in points.CORE if each.name != "hard exit"], ids=lambda point: point.name
)
def test_a_fault_in_a_run(stage, tool, monkeypatch, tmp_path, faults, caplog, point, when):
    if not point.applies():
        pytest.skip("this Hermes has no such path")
    replace_point(monkeypatch, point.name, before=breaking(point.before, when))
    test = SimpleNamespace(stage=stage, tool=tool, monkeypatch=monkeypatch, folder=tmp_path)
    REACHED_BY.get(point.name, many_calls)(test)
    assert faults.pop(f"the {point.name} wrapper") == "RuntimeError: injected"
    (warning,) = ours(caplog)
    assert point.name in warning and "injected" in warning


def test_a_fault_when_an_agent_is_made(stage, monkeypatch, faults):
    stage.agent()
    with monkeypatch.context() as patch:
        patch.setattr(runs, "use_providers", lambda *_: 1 / 0)
        agent = stage.agent()
    assert faults.pop("the first agent wrapper").startswith("ZeroDivisionError")
    assert play(stage, reply(call("probe")), agent=agent) == ['{"said": "ok"}']


def break_in_this_process(table, names, when):
    return f"""
        import dataclasses, sys
        sys.path.append({str(SUPPORT.parent)!r})
        from otel_hermes.hermes import points
        from support.faults import breaking
        points.{table} = tuple(
            dataclasses.replace(each, before=breaking(each.before, {when!r}))
            if each.name in {names!r} else each
            for each in points.{table}
        )
    """.rstrip(" ")


def test_a_fault_in_the_hard_exit(home):
    """Only before: `os._exit` does not return."""
    script = """
        new_agent()
        os._exit(7)
        print("it went on")
    """
    done = home.python(break_in_this_process("CORE", ["hard exit"], "before") + script, status=7)
    assert done.stdout == "" and done.stderr.count("the hard exit wrapper (RuntimeError: injected)") == 1


@pytest.mark.parametrize("when", WHEN)
def test_a_fault_in_every_acp_wrapper(home, model, when):
    names = [point.name for point in (*points.ACP, *points.ACP_SDK)]
    script = "".join(
        textwrap.dedent(break_in_this_process(table, names, when)) for table in ("ACP", "ACP_SDK")
    )
    script += "from acp_adapter.entry import main\nmain()"
    prompt = model.script(
        reply(call("terminal", command="echo once >> ran")),
        reply(call("write_file", path="refused.txt", content="x")),
        DONE,
    )

    async def scenario():
        async with editor(home, "python", "-c", script) as client:
            session = await client.new()
            return await client.prompt(session, prompt), await client.load(await client.fork(session))

    live, replayed = asyncio.run(scenario())
    assert len(live) == len(replayed) == 2 and live[0][1] is not None
    assert (home.work / "ran").read_text() == "once\n" and not (home.work / "refused.txt").exists()
    stderr = (home.root / "stderr").read_text()
    warnings = {name: stderr.count(f"the {name} wrapper (RuntimeError: injected)") for name in names}
    assert warnings == dict.fromkeys(names, 1)


@pytest.mark.parametrize(
    "point", [*points.CORE, *points.REQUESTS, *points.ACP, points.ACP_SDK[1]], ids=lambda point: point.name
)
def test_arguments_that_a_wrapper_has_never_seen(point, faults):
    token, calls = object(), []

    def function(*args):
        calls.append(args)
        return token

    assert patching.observe(point.name, point.before, function, object(), (token,), {}) is token
    assert calls == [(token,)]
    faults.pop(f"the {point.name} wrapper", None)
