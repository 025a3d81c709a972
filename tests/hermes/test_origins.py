"""Origins and tags of runs in this process."""

import asyncio
import contextvars
import io
import json
import re

import pytest
from support.homes import PROJECT, RELEASE
from support.servers import DONE, call, reply, wait_for

import otel_hermes
from otel_hermes import ToolCallLogger, load_tool_log
from otel_hermes.hermes import prompts
from otel_hermes.otel import flushing

ADA = {"user_id": "4711", "user_name": "Ada", "chat_id": "99", "chat_type": "dm"}


def starts(stage):
    return stage.requests("run_start")


def who(span):
    return {
        name: value for name, value in span.attributes.items() if name.startswith(("user.", "hermes.tag."))
    }


def test_a_subagent_inherits_and_export_agrees(stage, monkeypatch, command, collectors):
    monkeypatch.setenv("OTEL_HERMES_TAGS", "site=shop,arm=a")
    with otel_hermes.tags(arm="b"):
        result = stage.run(reply(call("delegate_task", goal="Look.")), platform="telegram", **ADA)
    wait_for(lambda: len(stage.requests("run_end")) == 2)
    assert [(each["kind"], each["origin"], each["tags"]) for each in starts(stage)] == [
        (kind, ADA, {"site": "shop", "arm": "b"}) for kind in ("user", "subagent")
    ]
    expected = {"user.id": "4711", "hermes.tag.site": "shop", "hermes.tag.arm": "b"}
    wait_for(lambda: list(filter(None, map(who, stage.spans(result)))) == [expected] * 2)

    flushing.before_hard_exit()
    points = [point for each in stage.collector.metrics.values() for point in each.sum.data_points]
    points += stage.collector.metrics["gen_ai.invoke_agent.duration"].histogram.data_points
    keys = {pair.key for point in points for pair in point.attributes}
    assert keys and all(key.startswith(("gen_ai.", "hermes.tool.")) for key in keys)

    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", (later := collectors()).url)
    monkeypatch.setenv("OTEL_HERMES_TAGS", "site=elsewhere")
    monkeypatch.setenv("OTEL_HERMES_CAPTURE", "all")
    command("export", "last")
    assert list(filter(None, map(who, later.spans))) == [{**expected, "user.name": "Ada"}] * 2


def test_the_manuals_examples(stage, monkeypatch):
    from dotenv import dotenv_values

    setting, code = re.findall(
        r"^```(?:sh|python)\n(.*?)^```", (PROJECT / "docs/origins.md").read_text(), re.S | re.M
    )
    monkeypatch.setenv("OTEL_HERMES_TAGS", dotenv_values(stream=io.StringIO(setting))["OTEL_HERMES_TAGS"])
    exec(code, {"agent": stage.agent()})
    both = {"owner": "Lamps, Inc.", "customer": "c-17"}
    assert [each["tags"] for each in starts(stage)] == [
        {**both, "site": "shop", "experiment": "b"},
        {**both, "experiment": "c"},
    ]


def test_the_message_wins_over_a_kept_agent_and_the_environment_never_counts(stage, monkeypatch):
    from gateway.session_context import set_session_vars

    monkeypatch.setenv("HERMES_SESSION_USER_ID", "left over")
    monkeypatch.setenv("HERMES_KANBAN_TASK", "inherited")
    agent = stage.agent(platform="telegram", **ADA)
    stage.run(agent=agent)
    monkeypatch.setattr("gateway.session_context._session_context_engaged", False, raising=False)  # a latch
    message = contextvars.copy_context()  # Hermes' own clearing would leave later tests empty values
    message.run(set_session_vars, platform="telegram", user_id="4712", chat_id="99")
    message.run(stage.run, agent=agent)
    other = {"user_id": "4712", "chat_id": "99", "chat_type": "dm"}
    assert [each["origin"] for each in starts(stage)] == [ADA, other]


@pytest.mark.skipif(RELEASE < (0, 19), reason="a review's thread has no context")
def test_a_review_inherits(stage):
    agent = stage.agent(platform="telegram", **ADA)
    agent._skill_nudge_interval = 1
    agent.valid_tool_names.add("skill_manage")
    with otel_hermes.tags(arm="b"):
        stage.run(reply(call("probe")), agent=agent)
    wait_for(lambda: len(stage.requests("run_end")) == 2)
    assert [starts(stage)[1][key] for key in ("kind", "origin", "tags")] == ["review", ADA, {"arm": "b"}]


def test_a_job_that_cannot_be_looked_up_keeps_its_id_and_prompt(stage, monkeypatch, faults):
    from cron import jobs, scheduler

    prompt = scheduler._build_job_prompt({"id": "j1", "prompt": "Count [all]\n\nlamps."})
    agent = stage.agent(platform="cron", session_id="cron_j1_20260101_030000")
    agent.run_conversation(prompt)  # the job was deleted meanwhile
    monkeypatch.setattr(jobs, "get_job", lambda _: 1 / 0)
    assert agent.run_conversation(prompt)["final_response"] == "done"
    assert faults.pop("finding who asked").startswith("ZeroDivisionError")
    assert [(each["origin"], each["own_prompt"]) for each in starts(stage)] == [
        ({"job_id": "j1"}, "Count [all]\n\nlamps.")
    ] * 2
    assert prompts.unwrap(prompt, is_scheduled=False).own_prompt is None  # or a chat's user could hide words


@pytest.mark.parametrize("edit", [{}, {"prompt": "Sweep."}])
@pytest.mark.parametrize(
    "prompt", ["Tell the doctor that the result is late, as the lab is shut.", "word " * 20]
)
def test_a_name_that_hermes_made_of_the_prompt_is_left_out(stage, request, prompt, edit):
    from cron import jobs

    job = jobs.create_job(prompt if edit else f"\n    {prompt}", "1h")
    request.addfinalizer(lambda: jobs.remove_job(job["id"]))
    assert jobs.update_job(job["id"], edit)["name"] in prompt
    stage.run(platform="cron", session_id=f"cron_{job['id']}_20260101_030000")
    assert starts(stage)[0]["origin"] == {"job_id": job["id"]}


def test_a_bundle_names_its_skills(stage, request):
    from agent import skill_bundles

    for name in ("sort", "wipe"):
        (skill := stage.home.path / "skills" / name / "SKILL.md").parent.mkdir(parents=True)
        skill.write_text(f"---\nname: {name}\ndescription: A chore.\n---\nDo it.\n")
        request.addfinalizer(skill.unlink)
    request.addfinalizer(skill_bundles.save_bundle("chores", ["sort", "wipe"]).unlink)
    prompt, *_ = skill_bundles.build_bundle_invocation_message("/chores", "the desk")
    assert prompts.unwrap(prompt, is_scheduled=False) == (["sort", "wipe"], "/sort /wipe the desk")


def test_a_tools_own_records_name_its_call(stage, tool, command):
    log = ToolCallLogger(stage.log / "tools-2026-01-01.jsonl", meta={"app": "shop"})

    async def fetch():
        async with log.record("fetch") as running:
            running.result = await asyncio.sleep(0, "rows")

    @tool
    def order(_):
        log.log("check", meta={"run_id": "mine"})
        asyncio.run(fetch())
        return "{}"

    prompt = stage.model.script(reply(call("probe"), call("order", id="c2")), DONE)
    run_id = stage.agent().run_conversation(prompt)["metadata"].run_id
    log.log("afterwards")
    within = {"app": "shop", "hermes_run_id": run_id, "hermes_seq": 1, "hermes_call_id": "c2"}
    assert {each.name: each.meta for each in load_tool_log(stage.log / "tools-2026-01-01.jsonl")} == {
        "check": {**within, "run_id": "mine"},
        "fetch": within,
        "afterwards": {"app": "shop"},
    }
    shown = json.loads(command("show", run_id, "--json").out)
    assert [each["name"] for each in shown["calls"]] == ["probe", "order"]
