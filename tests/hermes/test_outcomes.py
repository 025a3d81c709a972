"""Every call that the model asks for gets one entry, with its true outcome."""

import json
import os
import sys
import threading
import time

import pytest
from support.homes import RELEASE, TODO
from support.servers import DONE, call, reply, wait_for
from support.stage import verdicts

from otel_hermes import last_run

OK, SIBLING = ("success", None), ("skipped", "sibling")
INTERRUPTED, UNKNOWN = ("skipped", "interrupted"), ("error", "unknown_tool")


def test_real_tools(stage):
    result = stage.run(
        reply(call("terminal", command="sleep 0.2; echo hello")),
        reply(call("read_file", path="missing.txt")),
        reply(call("terminal", command="exit 3")),
        reply(call("terminal", command="echo error failed | grep absent")),
        reply(call("terminal", command="sleep 5", timeout=1)),
        reply(call(TODO, todos=[{"id": "1", "content": "x", "status": "pending"}])),
    )
    assert verdicts(result) == [
        OK,
        ("error", "tool_error"),
        ("error", "exit_code"),
        OK,
        ("error", "timeout"),
        OK,
    ]
    first = result["tool_call_log"][0]
    assert first.duration_ms >= 200
    assert json.loads(first.response)["output"] == "hello"
    assert (first.arguments, first.turn_index) == ({"command": "sleep 0.2; echo hello"}, 1)


def test_a_tool_that_raises(stage):
    result = stage.run(reply(call("probe", throw="disk on fire")))
    assert verdicts(result) == [("error", "exception")]
    assert "disk on fire" in result["tool_call_log"][0].response


def test_parallel_calls_keep_their_order_and_their_own_time(stage):
    result = stage.run(reply(*(call("parallel_probe", sleep=seconds) for seconds in (0.9, 0.05, 0.45))))
    slow, quick, middle = result["tool_call_log"]
    assert slow.duration_ms >= 900 and middle.duration_ms >= 450 and quick.duration_ms >= 50
    assert quick.completed_at < middle.completed_at < slow.completed_at
    assert middle.started_at < slow.completed_at


def test_a_mixed_batch(stage):
    calls = [call("parallel_probe", say="a"), call("parallel_probe", throw="b"), call("probe"), call(TODO)]
    assert verdicts(stage.run(reply(*calls))) == [OK, ("error", "exception"), OK, OK]


def test_pauses_and_other_plugins_hooks_are_not_tool_time(stage, monkeypatch):
    from hermes_cli.plugins import get_plugin_manager

    agent = stage.agent(tool_delay=0.5)
    monkeypatch.setitem(get_plugin_manager()._hooks, "post_tool_call", [lambda **_: time.sleep(0.5)])
    result = stage.run(reply(call("probe", say="a"), call("probe", say="b")), agent=agent)
    assert all(entry.duration_ms < 500 for entry in result["tool_call_log"])


def test_blocked_by_a_plugin(stage):
    result = stage.run(
        reply(call("probe", veto=True)), reply(call("parallel_probe", veto=True), call("parallel_probe"))
    )
    assert verdicts(result) == [("blocked", "plugin"), ("blocked", "plugin"), OK]
    assert [(entry.duration_ms, "vetoed" in entry.response) for entry in result["tool_call_log"][:2]] == [
        (None, True)
    ] * 2


@pytest.mark.skipif(RELEASE < (0, 19), reason="deny rules came with 0.19")
def test_blocked_by_a_deny_rule(stage):
    stage.home.configure(approvals={"deny": ["echo forbidden*"]})
    assert verdicts(stage.run(reply(call("terminal", command="echo forbidden")))) == [("blocked", "approval")]


@pytest.mark.parametrize(("answer", "expected"), [("deny", ("blocked", "approval")), ("once", OK)])
def test_approval_wait(stage, monkeypatch, tmp_path, answer, expected):
    from tools.terminal_tool import set_approval_callback

    stage.home.configure(approvals={"mode": "manual"})
    monkeypatch.setenv("HERMES_INTERACTIVE", "1")
    agent = stage.agent()
    set_approval_callback(lambda *_, **__: time.sleep(0.3) or answer)
    try:
        result = stage.run(
            reply(call("terminal", command=f"rm -r {tmp_path}/nothing; true"), call("probe")), agent=agent
        )
    finally:
        set_approval_callback(None)
    asked, plain = result["tool_call_log"]
    assert (asked.outcome, asked.error_type) == expected
    assert 300 <= asked.approval_wait_ms <= asked.duration_ms
    assert plain.approval_wait_ms is None


def test_blocked_from_a_protected_file(stage):
    result = stage.run(reply(call("write_file", path=f"{stage.home.root}/.ssh/id_rsa", content="x")))
    assert verdicts(result) == [("blocked", "guardrail")]


def test_blocked_by_a_guardrail(stage):
    stage.home.configure(
        tool_loop_guardrails={"hard_stop_enabled": True, "hard_stop_after": {"exact_failure": 2}}
    )
    result = stage.run(*(reply(call("probe", throw="again")) for _ in range(3)))
    assert verdicts(result) == [("error", "exception")] * 2 + [("blocked", "guardrail")]
    assert result["metadata"].finish_reason == "guardrail"
    assert [each.content for each in result["content_segments"] if each.is_final] == [
        result["final_response"]
    ]


def test_an_unknown_tool_and_its_sibling(stage):
    result = stage.run(reply(call("zzqqxx"), call("probe")))
    assert verdicts(result) == [UNKNOWN, OK if RELEASE >= (0, 19) else SIBLING]
    assert "zzqqxx" in result["tool_call_log"][0].response


def test_hermes_gives_up_on_unknown_tools(stage):
    result = stage.run(*(reply(call("zzqqxx", id="same")) for _ in range(3)))
    assert verdicts(result) == [UNKNOWN] * 3
    assert [entry.response is None for entry in result["tool_call_log"]] == [False, False, True]
    assert result["metadata"].finish_reason == "error"


def test_a_repaired_name(stage):
    (entry,) = stage.run(reply(call("Terminal", command="true")))["tool_call_log"]
    assert (entry.tool_name, entry.outcome) == ("terminal", "success")


@pytest.mark.parametrize("streamed", [True, False])
def test_bad_json_is_asked_for_again(stage, streamed):
    agent = stage.agent()
    agent._disable_streaming = not streamed
    result = stage.run(reply(call("probe", '{"say": [x]}'), call("probe")), reply(call("probe")), agent=agent)
    assert verdicts(result) == [("retry", "invalid_arguments"), ("retry", "sibling"), OK]
    bad = result["tool_call_log"][0]
    assert (bad.arguments, bad.raw_arguments, bad.response) == ({}, '{"say": [x]}', None)


def test_bad_json_is_finally_answered(stage):
    agent = stage.agent()
    agent._disable_streaming = True
    result = stage.run(*(reply(call("probe", '{"say": [x]}'), call(TODO)) for _ in range(3)), agent=agent)
    assert verdicts(result)[2:] == [
        ("retry", "invalid_arguments"),
        ("retry", "sibling"),
        ("error", "invalid_arguments"),
        SIBLING,
    ]
    assert "Invalid JSON" in result["tool_call_log"][4].response


def test_cut_off_arguments_end_the_run(stage):
    agent = stage.agent()
    agent._disable_streaming = True
    assert verdicts(stage.run(reply(call("probe", '{"say": "abc')), agent=agent)) == [
        ("error", "invalid_arguments")
    ]


@pytest.mark.skipif(RELEASE < (0, 19), reason="earlier releases run the tool with no arguments")
def test_arguments_that_are_no_object(stage):
    result = stage.run(reply(call("probe", "[1]"), call("probe", "")))
    assert verdicts(result) == [("error", "invalid_arguments"), OK]
    assert [(each.raw_arguments, each.duration_ms is None) for each in result["tool_call_log"]] == [
        ("[1]", True),
        (None, False),
    ]


def test_a_duplicate(stage):
    result = stage.run(reply(call("probe", say="x"), call("probe", say="x"), call("probe", say="y")))
    assert verdicts(result) == [OK, ("skipped", "duplicate"), OK]


def test_delegations_over_the_cap(stage, monkeypatch):
    stage.home.configure(delegation={"max_concurrent_children": 1})
    monkeypatch.setitem(sys.modules, "cli", None)  # 0.17 would read the config that this module cached
    result = stage.run(reply(call("delegate_task", goal="veto one"), call("delegate_task", goal="veto two")))
    assert verdicts(result) == [("blocked", "plugin"), ("skipped", "limit")]


@pytest.mark.parametrize("name", ["probe", "parallel_probe"])
@pytest.mark.parametrize("call_id", ["call_0", ""])
def test_ids_are_reused_within_and_across_responses(stage, name, call_id):
    result = stage.run(
        reply(
            call(name, id=call_id, veto=1),
            call(name, id=call_id, sleep=0.3, say="slow"),
            call(name, id=call_id, throw="x"),
        ),
        reply(call(name, id=call_id, say="again")),
    )
    assert verdicts(result) == [("blocked", "plugin"), OK, ("error", "exception"), OK]
    _, slow, _, again = result["tool_call_log"]
    assert "slow" in slow.response and slow.duration_ms >= 300 and "again" in again.response


def test_an_interrupt_skips_the_rest(stage, tool):
    @tool
    def interrupting(_):
        agent.interrupt()
        return "{}"

    agent = stage.agent()
    result = stage.run(reply(call("interrupting"), call("probe")), agent=agent)
    assert verdicts(result) == [OK, INTERRUPTED]
    assert "skipped" in result["tool_call_log"][1].response
    assert result["metadata"].finish_reason == "interrupted"
    assert not any(each.is_final for each in result["content_segments"])


def test_ctrl_c_in_a_tool_comes_out_unchanged(stage, tool):
    pressed = KeyboardInterrupt()

    @tool
    def pressing(_):
        raise pressed

    agent = stage.agent()
    with pytest.raises(KeyboardInterrupt) as raised:
        stage.run(reply(call("probe"), call("pressing"), call("probe", say="never")), agent=agent)
    agent.clear_interrupt()
    assert raised.value is pressed
    stage.check(last_run(agent))
    assert verdicts(last_run(agent)) == [OK, ("error", "cancelled"), INTERRUPTED]
    assert last_run(agent)["metadata"].finish_reason == "interrupted"


@pytest.mark.skipif(RELEASE < (0, 18), reason="batches time out from 0.18")
def test_a_worker_that_outlives_its_run_changes_nothing(stage, monkeypatch):
    monkeypatch.setenv("HERMES_CONCURRENT_TOOL_TIMEOUT_S", "0.4")
    result = stage.run(reply(call("parallel_probe", sleep=2, say="late"), call("parallel_probe")))
    assert verdicts(result) == [("error", "timeout"), OK]
    before = json.dumps(result["tool_call_log"])
    wait_for(lambda: not any(_is_in_probe(thread) for thread in threading.enumerate()))
    assert json.dumps(result["tool_call_log"]) == before
    stage.check(result)


def _is_in_probe(thread):
    frame = sys._current_frames().get(thread.ident)
    return frame is not None and frame.f_code.co_name == "handle"


def test_tool_search_is_unwrapped(stage):
    stage.home.configure(tools={"tool_search": {"enabled": "on"}})
    (entry,) = stage.run(reply(call("tool_call", {"name": "probe", "arguments": {"say": "inner"}})))[
        "tool_call_log"
    ]
    assert (entry.tool_name, entry.arguments, entry.outcome) == ("probe", {"say": "inner"}, "success")


def test_a_result_is_kept_before_hermes_spills_it(stage):
    (entry,) = stage.run(reply(call("probe", say="0123456789", times=30_000)))["tool_call_log"]
    assert json.loads(entry.response) == {"said": "0123456789" * 30_000}


def test_arguments_are_a_copy(stage, tool):
    @tool
    def meddling(args):
        args["items"].append("added")
        return "{}"

    assert stage.run(reply(call("meddling", items=[1])))["tool_call_log"][0].arguments == {"items": [1]}


def test_calls_from_execute_code_are_nested(stage):
    code = (
        "from hermes_tools import terminal\nterminal('true')\nterminal('exit 2')\nterminal('echo ve' + 'to')"
    )
    result = stage.run(reply(call("execute_code", code=code)))
    (entry,) = result["tool_call_log"]
    inner = [line for line in stage.lines("tools") if line["meta"]["parent_seq"] == 0]
    assert [line["outcome"] for line in inner] == ["success", "error", "blocked"]
    assert len({line["meta"]["seq"] for line in stage.lines("tools")}) == 4
    assert [span.name for span in stage.spans(result) if span.parent_id == entry.span_id] == [
        "execute_tool terminal"
    ] * 3


def test_a_subagent_has_its_own_log_under_the_call(stage):
    goal = stage.model.script(
        reply(call("terminal", command="true")), DONE, prompt="Look into the subagent's matter."
    )
    result = stage.run(reply(call("delegate_task", goal=goal)))
    (entry,) = result["tool_call_log"]
    child = wait_for(lambda: [span for span in stage.spans(result) if span.parent_id == entry.span_id])[0]
    assert child.name == "invoke_agent subagent"
    assert "execute_tool terminal" in [
        span.name for span in stage.spans(result) if span.parent_id == child.span_id
    ]
    assert result["metadata"].total_tokens == 220
    start = next(line for line in stage.lines("runs") if line.get("kind") == "subagent")
    assert (start["parent_run_id"], start["parent_seq"], start["pid"]) == (
        result["metadata"].run_id,
        0,
        os.getpid(),
    )
