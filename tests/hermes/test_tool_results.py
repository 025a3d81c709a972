"""The verdicts on what Hermes' real tools return."""

import json
import pkgutil
import subprocess
import sys

import pytest
from support.homes import RELEASE, SUPPORT
from support.servers import call, reply
from support.stage import verdicts

from otel_hermes.hermes.verdicts import judge

OK, FAILED, EXIT_CODE = ("success", None), ("error", "tool_error"), ("error", "exit_code")
TIMEOUT, GUARDRAIL, APPROVAL = ("error", "timeout"), ("blocked", "guardrail"), ("blocked", "approval")


def check(stage, *cases, **options):
    """Makes the calls in one response."""
    result = stage.run(reply(*(asked for asked, _ in cases)), **options)
    responses = [entry.response for entry in result["tool_call_log"]]
    assert verdicts(result) == [expected for _, expected in cases], responses
    return responses


def test_commands_that_exit_1(stage, tmp_path):
    setup = """git init -qb main && git config user.name A && git config user.email a@example.test
        echo 0 > f && git add f && git commit -qm 0
        git checkout -qb side && echo 1 > f && git commit -qam 1
        git checkout -q main && echo 2 > f && git commit -qam 2 && git clone -q --bare . origin.git"""
    subprocess.run(["sh", "-ec", setup], cwd=tmp_path, check=True)
    commands = {
        "git push origin.git side:main": EXIT_CODE,
        "git checkout nowhere": EXIT_CODE,
        "git diff --exit-code side": OK,
        "git merge side": EXIT_CODE,
        "cd nowhere && grep absent f": EXIT_CODE,
        "cd . && grep 'absent|gone' f": OK,
        "grep absent < missing": EXIT_CODE,
        "find missing": EXIT_CODE,
    }
    cases = [(call("terminal", command=each, workdir=str(tmp_path)), commands[each]) for each in commands]
    # The shell stays in its last folder, for later tests too.
    cases.append((call("terminal", command="false", workdir=str(stage.home.work)), EXIT_CODE))
    assert {json.loads(response)["exit_code"] for response in check(stage, *cases)} == {1}


def test_guards_of_files_and_commands(stage, tmp_path):
    (tmp_path / ".env").write_text("A=1\n")
    key = stage.home.root / ".ssh" / "id_rsa"
    check(
        stage,
        (call("write_file", path=str(stage.home.path / "config.yaml"), content="a: 1\n"), GUARDRAIL),
        (call("read_file", path=str(tmp_path / ".env")), GUARDRAIL),
        (
            call("patch", mode="patch", patch=f"*** Begin Patch\n*** Add File: {key}\n+x\n*** End Patch"),
            GUARDRAIL,
        ),
        (call("terminal", command="echo hello", workdir="what?"), GUARDRAIL),
        (call("terminal", command="echo hello &"), GUARDRAIL),
    )


def test_staged_writes(stage):
    stage.home.configure(
        memory={"write_approval": True, "memory_enabled": True}, skills={"write_approval": True}
    )
    skill = "---\nname: tea\ndescription: Makes tea.\n---\nBoil water.\n"
    check(
        stage,
        (call("memory", action="add", target="memory", content="likes tea"), APPROVAL),
        (call("skill_manage", {"action": "create", "name": "tea", "content": skill}), APPROVAL),
        enabled_toolsets=["memory", "skills"],
        skip_memory=False,
    )


def test_guards_of_memory_and_skills(stage):
    check(
        stage,
        (call("memory", action="add", target="memory", content="likes\u200btea"), GUARDRAIL),
        (call("memory", action="remove", target="memory", old_text="absent"), FAILED),
        (call("skill_view", {"name": "../tea"}), GUARDRAIL),
        (call("skill_view", {"name": "absent"}), FAILED),
        enabled_toolsets=["memory", "skills"],
        skip_memory=False,
    )


def test_waiting_for_a_job(stage, tmp_path):
    agent, process = stage.agent(), "process_manage" if RELEASE >= (0, 21) else "process"
    command = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; exit 2"
    (started,) = check(stage, (call("terminal", command=command, background=True), OK), agent=agent)
    job = {"action": "wait", "session_id": json.loads(started)["session_id"]}
    *_, ended = check(
        stage,
        (call(process, timeout=1, **job), TIMEOUT),
        (call("terminal", command=f"touch {tmp_path}/go"), OK),
        (call(process, **job), OK),
        agent=agent,
    )
    assert json.loads(ended)["exit_code"] == 2


def test_a_question_that_reaches_nobody(stage):
    from hermes_cli.oneshot import _oneshot_clarify_callback

    asked = call("clarify", question="Tea?", questions=[{"question": "Tea?"}])
    options = {"enabled_toolsets": ["clarify"], "clarify_callback": _oneshot_clarify_callback}
    assert "no user available" in check(stage, (asked, FAILED), **options)[0]


def dispatched(tool, **arguments):
    """For tools that an agent is offered only with a browser, a key or a gateway."""
    import model_tools  # noqa: F401
    from tools.registry import registry

    result = registry.dispatch(tool, arguments)
    return judge(tool, result, arguments)[:2], result


def test_guards_of_the_web(stage):
    with_key = f"{stage.model.url}/?q=sk-{'a' * 40}"
    for verdict, result in (
        dispatched("browser_navigate", url=with_key),
        dispatched("web_extract", urls=[with_key]),
    ):
        assert verdict == GUARDRAIL, result


@pytest.mark.skipif(RELEASE < (0, 18), reason="0.17 only schedules the job")
def test_cron_jobs(stage):
    cron, scripts = "cronjob_manage" if RELEASE >= (0, 21) else "cronjob", stage.home.path / "scripts"
    scripts.mkdir(exist_ok=True)
    (scripts / "fail.sh").write_text("exit 3\n")
    job = {"action": "create", "schedule": "every 1h", "no_agent": True, "deliver": "local"}
    assert dispatched(cron, script="../fail.sh", **job)[0] == GUARDRAIL
    verdict, created = dispatched(cron, script="fail.sh", **job)
    verdict_of_run, ran = dispatched(cron, action="run", job_id=json.loads(created)["job_id"])
    dispatched(cron, action="remove", job_id=json.loads(created)["job_id"])
    assert (verdict, verdict_of_run) == (OK, FAILED), ran


@pytest.fixture
def order(stage, request):
    """Makes calls to the tool of a real MCP server. The parameter is its timeout."""
    server = {
        "command": sys.executable,
        "args": [str(SUPPORT / "mcp_shop.py")],
        "timeout": getattr(request, "param", 1),
    }
    stage.home.configure(mcp_servers={"shop": server})
    moved = RELEASE >= (0, 21)
    (name,) = pkgutil.resolve_name(f"tools.mcp_tool{'_discovery' * moved}:discover_mcp_tools")()
    yield lambda text="", sleep=0, ask=None, complete=None, **more: call(
        name,
        result={"content": [{"type": "text", "text": text}], **more},
        sleep=sleep,
        ask=ask,
        complete=complete,
    )
    pkgutil.resolve_name(f"tools.mcp_tool{'_lifecycle' * moved}:shutdown_mcp_servers")()


def test_an_mcp_tool(stage, order):
    check(
        stage,
        (order("no such order", isError=True), FAILED),
        (order('{"orders": [{"status": "error"}]}'), OK),
        (order('{"status": "error", "error": "no such order"}'), FAILED),
        (order("Sorry.", structuredContent={"ok": False}), FAILED),
        (order("Error: is how this text begins"), OK),
        (order(sleep=1.3), TIMEOUT),
        enabled_toolsets=["mcp-shop"],
    )


def test_an_mcp_server_that_asks_for_consent(stage, order, monkeypatch):
    from tools import approval

    choices = ["once", "deny"]
    monkeypatch.setenv("HERMES_GATEWAY_SESSION", "1")
    monkeypatch.setenv("HERMES_SESSION_KEY", "chat")
    approval.register_gateway_notify(
        "chat", lambda _: approval.resolve_gateway_approval("chat", choices.pop(0))
    )
    try:
        cases = (order(ask="Pay?"), OK), (order(ask="Pay again?"), APPROVAL)
        responses = check(stage, *cases, enabled_toolsets=["mcp-shop"])
    finally:
        approval.unregister_gateway_notify("chat")
    assert [json.loads(response)["result"] for response in responses] == ["accept", "decline"]


@pytest.mark.parametrize("order", [60], indirect=True)
def test_an_mcp_server_that_asks_the_model(stage, order):
    check(stage, (order(complete="Name a lamp."), OK), enabled_toolsets=["mcp-shop"])
    (line,), (called,) = stage.requests("auxiliary"), stage.lines("tools")
    assert (line["task"], line["usage"]["total_tokens"]) == ("mcp", 110)
    assert line["parent_span_id"] == called["meta"]["span_id"]


def test_an_mcp_question_with_nobody_to_answer(stage, order, monkeypatch):
    monkeypatch.setenv("HERMES_GATEWAY_SESSION", "1")
    assert "decline" in check(stage, (order(ask="Pay?"), APPROVAL), enabled_toolsets=["mcp-shop"])[0]
