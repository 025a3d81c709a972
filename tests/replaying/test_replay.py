"""Replay answers from the log, and no real tool ever runs."""

import json
import shutil

import pytest
from support.homes import FIXTURES, SUPPORT, TODO
from support.servers import DONE, call, reply, wait_for
from support.stage import verdicts

from otel_hermes import replay


def snapshot(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_a_run_of_every_kind_of_call_replays_and_touches_nothing(stage, command, tmp_path):
    work = tmp_path / "made"
    work.mkdir()
    goal = stage.model.script(
        reply(call("terminal", command=f"touch {work}/by-child")),
        DONE,
        prompt="Look into the subagent's matter.",
    )
    result = stage.run(
        reply(
            call("write_file", path=f"{work}/a", content="a"),
            call("terminal", command=f"touch {work}/b"),
            text="Writing.",
        ),
        reply(
            call("parallel_probe", touch=f"{work}/c"),
            call("parallel_probe", throw="x"),
            call("parallel_probe", veto=1),
        ),
        reply(call(TODO), call(TODO), call("probe", api_key="hunter22"), call("probe", api_key="hunter33")),
        reply(call("probe", '{"say": [x]}')),
        reply(call("zzqqxx")),
        reply(
            call("Probe", say="repaired"),
            call("execute_code", code=f"from hermes_tools import terminal; terminal('touch {work}/d')"),
        ),
        reply(call("delegate_task", goal=goal)),
        reply(text="The answer."),
    )
    wait_for(lambda: [line["type"] for line in stage.lines("runs")].count("run_end") == 2)
    assert len(list(work.iterdir())) == 5
    shutil.rmtree(work)
    work.mkdir()
    before, asked = snapshot(stage.home.work), len(stage.model.requests)
    printed = command("replay", "last")
    assert "No difference in 14 calls" in printed.out and "redacted" in printed.err
    assert (
        not list(work.iterdir())
        and snapshot(stage.home.work) == before
        and len(stage.model.requests) == asked
    )
    start, end = (
        [line for line in stage.lines("runs") if line["type"] == kind] for kind in ("run_start", "run_end")
    )
    assert [(line["kind"], line["replay_of"]) for line in start[2:]] == [
        ("replay", result["metadata"].run_id)
    ]
    assert end[-1]["final_response"] == result["final_response"]


def test_live_sees_earlier_turns_and_a_swapped_result(stage):
    agent = stage.agent()
    first = stage.run(reply(call("probe", say="earlier result")), reply(text="earlier answer"), agent=agent)
    second = stage.run(
        reply(call("probe", say="bad")), reply(text="wrong"), agent=agent, history=first["messages"]
    )
    prompt = second["content_segments"][0].content
    stage.model.script(
        reply(call("probe", say="bad")),
        lambda request: reply(text=request["messages"][-1]["content"]),
        prompt=prompt,
    )
    done = replay(model="another-model", results={0: "good"}, record=False)
    request = stage.model.requests[-1]
    assert [row["content"] for row in request["messages"][1:] if row["content"]] == [
        *(
            first["content_segments"][0].content,
            '{"said": "earlier result"}',
            "earlier answer",
            prompt,
            "good",
        )
    ]
    assert request["model"] == "another-model" and {"probe", "terminal"} <= {
        each["function"]["name"] for each in request["tools"]
    }
    assert (done.final_response, done.same, done.warnings) == ("good", False, [])
    assert [each.tool for each in done.differences] == ["probe", None] and len(stage.lines("tools")) == 2


def test_a_call_with_no_recorded_match_stops_it(stage, command, tmp_path):
    prompt = stage.run(
        reply(call("terminal", command="true")),
        history=[{"role": "user", "content": "unlogged"}, {"role": "assistant", "content": "x"}],
    )
    stage.model.script(
        reply(call("terminal", command=f"touch {tmp_path}/new")),
        DONE,
        prompt=prompt["content_segments"][0].content,
    )
    printed = command("replay", "last", "--live", status=1)
    assert (
        "Divergence" in printed.out
        and "no recorded match" in printed.out
        and "earlier turns are missing" in printed.err
    )
    assert not (tmp_path / "new").exists() and stage.lines("tools")[-1]["error_type"] == "diverged"


def test_a_tool_that_the_provider_would_run_stops_it(stage, command):
    stage.run(reply(call("probe")))
    (path,) = stage.log.glob("runs-*")
    path.write_text(path.read_text().replace('"tools":[', '"tools":["web_search",'))
    stage.home.configure(model={"default": "grok-4", "provider": "xai", "base_url": stage.home.model_url})
    (stage.home.path / ".env").write_text(f"XAI_API_KEY=unused\nXAI_BASE_URL={stage.home.model_url}\n")
    stage.model.requests.clear()
    try:
        printed = command("replay", "last", "--live", status=1).out
    finally:
        (stage.home.path / ".env").unlink()
    offered = {tool["type"] for request in stage.model.requests for tool in request["tools"]}
    assert offered == {"function"} or (not offered and "would run web_search itself" in printed)


@pytest.mark.slow
def test_a_killed_run_replays_up_to_the_call_that_killed_it():
    done = replay(log=FIXTURES / "log-v1", record=False)
    assert "stopped during call 0 (probe)" in done.warnings[-1] and done.divergence
    assert [(each.seq_a, each.seq_b) for each in done.differences] == [(0, 0)]


def test_an_interrupted_run(stage, tool):
    @tool
    def interrupting(_):
        agent.interrupt()
        return "{}"

    agent = stage.agent()
    result = stage.run(reply(call("interrupting"), call("probe")), agent=agent)
    done = replay()
    assert (
        done
        and verdicts({"tool_call_log": done.tool_call_log}) == verdicts(result)
        and "ended early" in done.warnings[0]
    )


BREAKAGES = {
    "a point is missing": "del module.AIAgent._invoke_tool",
    "the loop has another way to its tools": """
        start = module.AIAgent.__init__
        def init(self, *args, **kwargs):
            start(self, *args, **kwargs)
            self._execute_tool_calls = self._execute_tool_calls_sequential
        module.AIAgent.__init__ = init""",
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_it_refuses_unless_interception_is_verified(stage, command, tmp_path, monkeypatch, breakage):
    stage.run(reply(call("terminal", command=f"touch {tmp_path}/made")))
    (tmp_path / "made").unlink()
    (tmp_path / "sitecustomize.py").write_text(
        f"import loopback_only, wrapt\n@wrapt.when_imported('run_agent')\n"
        f"def breaking(module):\n        {BREAKAGES[breakage].strip()}\n"
    )
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{SUPPORT / 'site'}")
    assert "refusing to replay" in command("replay", "last", status=1).err
    assert not (tmp_path / "made").exists()


def test_wrong_requests(stage, command, tmp_path, monkeypatch):
    stage.run(reply(call("probe")))
    (tmp_path / "result").write_text(json.dumps({}))
    assert "no call 7" in command("replay", "last", "--result", f"7={tmp_path}/result", status=2).err
    assert "cannot read" in command("replay", "last", "--result", "0=absent", status=2).err
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", "none")
    stage.run(reply(call("probe")))
    assert "not captured" in command("replay", "last", status=1).err
