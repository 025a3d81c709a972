"""`metadata` and `content_segments`, in every kind of run."""

import copy
import gc
import json
import time
import typing
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import codex
from support.servers import CACHED, DONE, INPUT, MODEL, OUTPUT, call, reply, wait_for
from support.stage import verdicts

from otel_hermes import ContentSegment, HermesInstrumentor, RunMetadata, ToolCallResult, last_run

PNG = "data:image/png;base64," + "iVBORw0KGgo" + "A" * 389


def trail(result):
    return [(each.turn_index, each.role, each.content, each.is_final) for each in result["content_segments"]]


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("api_mode", ["chat_completions", "anthropic_messages", "codex_responses"])
def test_every_api_mode(stage, api_mode, streamed):
    agent = stage.agent(api_mode=api_mode, provider="custom")
    agent._disable_streaming = not streamed
    calls = call("probe", id="a", say="x"), call("probe", id="b", say="x"), call("zzqqxx", id="c")
    result = stage.run(reply(*calls[:2], text="Looking."), reply(calls[2]), agent=agent)
    assert verdicts(result) == [("success", None), ("skipped", "duplicate"), ("error", "unknown_tool")]
    totals = result["metadata"]
    assert (totals.model, totals.turns, totals.finish_reason) == (MODEL, 3, "stop")
    assert (totals.input_tokens, totals.cache_read_tokens, totals.output_tokens) == (
        3 * INPUT,
        3 * CACHED,
        3 * OUTPUT,
    )
    assert totals.total_tokens == 3 * (INPUT + OUTPUT)
    assert totals.cache_write_tokens == (15 if api_mode == "anthropic_messages" else None)
    assert totals.reasoning_tokens == (9 if api_mode == "codex_responses" else None)
    assert trail(result)[1:3] == [(1, "assistant", "Looking.", False), (1, "tool", '{"said": "x"}', False)]
    assert trail(result)[-1] == (3, "assistant", "done", True)
    chats = [span for span in stage.spans(result) if span.name == f"chat {MODEL}"]
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in chats] == [INPUT] * 3


def test_entries_are_typed_dicts(stage):
    result = stage.run(reply(call("probe", id="a", say="x")))
    entry, segment = result["tool_call_log"][0], result["content_segments"][1]
    assert (type(entry), type(result["metadata"]), type(segment)) == (
        ToolCallResult,
        RunMetadata,
        ContentSegment,
    )
    for each in (entry, result["metadata"], segment):
        assert set(each) == set(typing.get_type_hints(type(each)))
    assert segment.tool_calls == [{"call_id": "a", "tool_name": "probe", "arguments": {"say": "x"}}]
    assert not hasattr(entry, "nonsense")


def test_a_second_run_counts_only_itself(stage):
    agent = stage.agent()
    assert last_run(agent) is None
    first = stage.run(reply(call("probe", say="old")), agent=agent)
    frozen = copy.deepcopy(first["tool_call_log"])
    second = stage.run(reply(call("probe", say="new")), agent=agent, history=first["messages"])
    assert [entry.arguments for entry in second["tool_call_log"]] == [{"say": "new"}]
    assert (second["metadata"].turns, second["metadata"].total_tokens) == (2, 220)
    assert first["tool_call_log"] == frozen
    assert last_run(agent)["metadata"] == second["metadata"]


def test_what_is_not_reported_is_none(stage):
    totals = stage.run(reply(text="done", usage=None))["metadata"]
    assert (totals.total_tokens, totals.input_tokens, totals.estimated_cost_usd) == (None, None, None)


def test_cost_is_this_runs_own(stage, tool):
    @tool
    def spending(_):
        agent.session_estimated_cost_usd += 100  # as Hermes does with a subagent's cost
        return "{}"

    agent = stage.agent(provider="anthropic", api_mode="anthropic_messages", model="claude-sonnet-4-20250514")
    one_request = stage.run(agent=agent)["metadata"].estimated_cost_usd
    assert one_request == pytest.approx(agent.session_estimated_cost_usd) and one_request > 0
    assert stage.run(reply(call("spending")), agent=agent)["metadata"].estimated_cost_usd == pytest.approx(
        2 * one_request
    )


def test_a_provider_that_fails_in_mid_run(stage):
    result = stage.run(reply(call("probe")), *[{"status": 401}] * 8)
    assert verdicts(result) == [("success", None)]
    assert (result["metadata"].finish_reason, result["metadata"].turns, result["metadata"].total_tokens) == (
        "error",
        1,
        110,
    )
    failed = {span.name for span in stage.spans(result) if span.failure}
    assert failed == {"invoke_agent hermes", f"chat {MODEL}"}
    assert b"scripted failure" not in stage.collector.wire


def test_the_iteration_limit(stage):
    result = stage.run(reply(call("probe", say="a")), reply(call("probe", say="b")), max_iterations=2)
    assert result["metadata"].finish_reason == "max_iterations"
    assert [each.content for each in result["content_segments"] if each.is_final] == [
        result["final_response"]
    ]


def test_an_answer_continued_after_the_length_limit(stage):
    result = stage.run(reply(text="first half, ", finish="length"), reply(text="second half"))
    assert [each.content for each in result["content_segments"] if each.is_final] == [
        result["final_response"]
    ]
    assert (result["metadata"].turns, result["metadata"].total_tokens) == (2, 220)


def test_a_run_that_raises(stage, monkeypatch):
    agent, failure = stage.agent(), SystemExit("the end")

    def failing(*_):
        raise failure

    agent.step_callback = lambda step, _tools: step == 2 and failing()
    with pytest.raises(SystemExit) as raised:
        stage.run(reply(call("probe")), agent=agent)
    assert raised.value is failure
    assert verdicts(last_run(agent)) == [("success", None)]
    assert stage.lines("runs")[-1]["type"] == "run_end"


def test_a_key_of_hermes_own_is_kept(stage, monkeypatch):
    from agent import conversation_loop

    loop, agent = conversation_loop.run_conversation, stage.agent()
    monkeypatch.setattr(
        conversation_loop, "run_conversation", lambda *a, **k: {**loop(*a, **k), "metadata": "theirs"}
    )
    assert agent.run_conversation("hello")["metadata"] == "theirs"
    assert last_run(agent)["metadata"].turns == 1


def test_images_in_prompts_and_results(stage, tool):
    image = {"type": "image_url", "image_url": {"url": PNG}}

    @tool
    def looking(_):
        return {
            "_multimodal": True,
            "content": [{"type": "text", "text": "A cat."}, image],
            "text_summary": "A cat.",
        }

    prompt = stage.model.script(reply(call("looking")), DONE)
    agent = stage.agent()
    agent._model_supports_vision = lambda: True
    result = agent.run_conversation([{"type": "text", "text": prompt}, image])
    stage.check(result)
    assert result["content_segments"][0].content == f"{prompt}\n[image/png, 300 bytes]"
    assert result["tool_call_log"][0].response == "A cat.\n[image/png, 300 bytes]"


def test_compression_in_mid_run_loses_nothing(stage):
    stage.home.configure(compression={"enabled": True, "protect_last_n": 2, "protect_first_n": 1})
    agent = stage.agent()
    replies = [reply(call("probe", say=f"{n} words ", times=2000), text=f"Step {n}.") for n in range(8)]
    replies[6]["usage"] = {"prompt_tokens": 1_900_000, "completion_tokens": 1}
    agent.context_compressor.tail_token_budget = 1000
    result = stage.run(*replies, reply(call("zzqqxx")), agent=agent)
    assert agent.context_compressor.compression_count >= 1
    assert "3 words 3 words" not in json.dumps(result["messages"])
    assert verdicts(result) == [("success", None)] * 8 + [("error", "unknown_tool")]
    assert [each.content for each in result["content_segments"] if each.role == "assistant"][:8] == [
        f"Step {n}." for n in range(8)
    ]
    assert result["tool_call_log"][3].response.count("3 words") == 2000


def test_many_agents_at_once(stage, monkeypatch):
    from hermes_cli.plugins import get_plugin_manager

    agents = [stage.agent() for _ in range(6)]
    # From 0.22, Hermes blocks a call while a hook is still running for another with the same id.
    monkeypatch.setitem(get_plugin_manager()._hooks, "pre_tool_call", [])

    def play(n):
        calls = [call("parallel_probe", id=f"call_{i}", say=f"{n}-{i}", sleep=0.05) for i in range(3)]
        return agents[n].run_conversation(stage.model.script(reply(*calls), DONE))

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(play, range(6)))
    assert len({result["metadata"].trace_id for result in results}) == 6
    for n, result in enumerate(results):
        stage.check(result)
        assert [json.loads(entry.response)["said"] for entry in result["tool_call_log"]] == [
            f"{n}-{i}" for i in range(3)
        ]


def test_a_background_review_is_a_run_of_its_own(stage):
    agent = stage.agent()
    result = stage.run(agent=agent)
    agent._spawn_background_review(messages_snapshot=result["messages"], review_skills=True)
    wait_for(lambda: [line["type"] for line in stage.lines("runs")].count("run_end") == 2)
    review = [line for line in stage.lines("runs") if line["type"] == "run_start"][1]
    assert review["kind"] == "review" and review["trace_id"] != result["metadata"].trace_id


def test_the_wall_clock_steps_back(stage, tool, monkeypatch):
    @tool
    def stepping(_):
        real = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() - 3600 * 10**9)
        monkeypatch.setattr(time, "time", lambda: real() / 1e9 - 3600)
        time.sleep(0.1)
        return "{}"

    result = stage.run(reply(call("stepping")), reply(call("probe")))
    first, second = result["tool_call_log"]
    assert first.duration_ms >= 100 and first.started_at < first.completed_at < second.started_at
    assert all(span.ms >= 0 for span in stage.spans(result))


def test_requests_are_the_same_with_the_plugin_off(stage):
    def requests():
        stage.model.requests.clear()
        calls = call("probe", id="a"), call("probe", id="b", veto=1), call("zzqqxx", id="c")
        result = stage.agent(session_id="s").run_conversation(
            stage.model.script(reply(*calls), DONE, prompt="same"), system_message="x"
        )
        for request in stage.model.requests:
            request["messages"] = request["messages"][1:]  # the system prompt names the time
        return list(stage.model.requests), set(result), [row["content"] for row in result["messages"]]

    sent, keys, rows = requests()
    HermesInstrumentor().uninstrument()
    assert requests() == (sent, keys - {"tool_call_log", "metadata", "content_segments"}, rows)


def test_a_finished_run_is_not_kept_alive(stage):
    from otel_hermes.recording.run import Run
    from otel_hermes.recording.scope import RunScope

    agent = stage.agent()
    before = {id(each) for each in gc.get_objects() if type(each) in (Run, RunScope)}
    stage.run(reply(call("parallel_probe", say="a"), call("parallel_probe", say="b")), agent=agent)
    gc.collect()
    runs = [
        weakref.ref(each)
        for each in gc.get_objects()
        if type(each) in (Run, RunScope) and id(each) not in before
    ]
    stage.run(agent=agent)
    gc.collect()
    assert [run for run in runs if run()] == []


def test_a_codex_app_server_turn(stage, tmp_path, monkeypatch, command):
    result = codex.play_turn(stage, tmp_path, monkeypatch)
    stage.check(result)
    assert verdicts(result) == [
        ("success", None),
        ("error", "exit_code"),
        ("success", None),
        ("blocked", "approval"),
    ]
    assert [entry.duration_ms for entry in result["tool_call_log"]] == [12, None, None, None]
    assert trail(result)[-1] == (1, "assistant", "All done.", True)
    assert (result["metadata"].total_tokens, result["metadata"].input_tokens) == (220, 200)
    assert "Codex app-server" in command("replay", "last", status=1).err
    assert "builds its own requests" in command("context", "last", status=2).err
