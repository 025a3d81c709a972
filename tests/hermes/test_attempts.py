"""Each attempt at a request of the main loop, and what only the provider can tell of it."""

import json
import threading

import pytest
from support.homes import RELEASE
from support.servers import DONE, MODEL, THOUGHTS, call, reply
from support.stage import verdicts

from otel_hermes import replay

API_MODES = ["chat_completions", "anthropic_messages", "codex_responses"]


@pytest.fixture(autouse=True)
def no_pause_between_attempts(stage, monkeypatch):
    monkeypatch.setattr("agent.retry_utils.jittered_backoff", lambda *_, **__: 0.0)


def cut_call(how):
    return reply(call("probe", say="half of it"), text="Writing.", cut=how)


def chats(stage, result):
    return sorted(
        (span for span in stage.spans(result) if span.name.startswith("chat")), key=lambda s: s.start
    )


@pytest.mark.parametrize(
    ("api_mode", "how"), [*((mode, "drop") for mode in API_MODES), ("chat_completions", "end")]
)
def test_a_stream_that_breaks_inside_a_call(stage, api_mode, how):
    result = stage.run(cut_call(how), reply(call("probe")), api_mode=api_mode, provider="custom")
    assert verdicts(result) == [("retry", "truncated"), ("success", None)]
    broken, *whole = lines = stage.requests()
    assert len(lines) == len(stage.model.requests) == 3
    assert broken["error_type"] and [each["error_type"] for each in whole] == [None, None]
    assert (broken["finish_reason"], broken["response_id"], broken["response_model"]) == (None, None, None)
    assert [(each["name"], each["id"]) for each in broken["calls"]] == [("probe", "")]
    assert broken["ended_at"] <= whole[0]["started_at"]
    assert [span.failure is not None for span in chats(stage, result)] == [True, False, False]
    assert (result["metadata"].total_tokens, result["metadata"].finish_reason) == (220, "stop")


@pytest.mark.parametrize("api_mode", API_MODES)
def test_a_stream_that_closes_in_the_middle_of_its_text(stage, api_mode):
    if api_mode == "chat_completions" and RELEASE < (0, 19):
        pytest.skip("this Hermes makes up a finish reason")
    stage.run(reply(text="Half of", cut="end"), api_mode=api_mode, provider="custom")
    broken = stage.requests()[0]
    hermes_noticed = api_mode == "anthropic_messages" and RELEASE >= (0, 22)
    expected = ("EmptyStreamError", None) if hermes_noticed else ("broken_stream", "Half of")
    assert (broken["error_type"], broken["text"], broken["finish_reason"]) == (*expected, None)


def test_a_stream_that_breaks_every_time(stage, monkeypatch):
    monkeypatch.setenv("HERMES_STREAM_RETRIES", "1")
    result = stage.run(*[cut_call("drop")] * 2, *[{"status": 401}] * 8)
    lines = stage.requests()
    assert len(lines) == len(stage.model.requests) and all(each["error_type"] for each in lines)
    assert not any("stalled" in (each["text"] or "") for each in lines)
    assert verdicts(result) == [("retry", "truncated")] * 2
    assert (result["metadata"].finish_reason, result["metadata"].total_tokens) == ("error", None)


@pytest.mark.skipif(RELEASE < (0, 22), reason="older releases ask again from the main loop, after a pause")
def test_a_server_error_that_is_tried_again_without_streaming(stage):
    stage.run({"status": 500})
    assert [each.get("stream", False) for each in stage.model.requests] == [True, False]
    assert [each["error_type"] for each in stage.requests()] == ["InternalServerError", None]


def test_an_interrupt_is_no_fault_of_the_provider(stage):
    agent, over = stage.agent(), threading.Event()
    result = stage.run(lambda _: (agent.interrupt(), over.wait(30), DONE)[-1], agent=agent)
    over.set()
    assert [each["error_type"] for each in stage.requests()] == ["InterruptedError"]
    assert result["metadata"].finish_reason == "interrupted"


def test_a_run_with_a_broken_stream_replays(stage):
    stage.run(cut_call("drop"), reply(call("probe")))
    again = replay(log=stage.log)
    assert again.same and again.warnings == [], again


def test_a_model_that_never_answers(stage, command):
    result = stage.run(*[reply(text="")] * 10)
    assert result["metadata"].finish_reason == stage.lines("runs")[-1]["error_type"] == "empty"
    assert [span.name for span in stage.spans(result) if span.failure] == ["invoke_agent hermes"]
    assert result["metadata"].total_tokens == 110 * len(stage.model.requests)
    assert json.loads(command("runs", "--json").out)["finish_reason"] == "empty"


@pytest.mark.parametrize("streamed", [True, False])
def test_the_id_is_the_providers_or_absent(stage, streamed):
    agent = stage.agent()
    agent._disable_streaming = not streamed
    stage.run(agent=agent)
    (line,) = stage.requests()
    kept = not streamed or RELEASE >= (0, 22)
    assert (line["response_id"], line["response_model"]) == ("response-1" if kept else None, MODEL)


@pytest.mark.parametrize("streamed", [True, False])
def test_geminis_native_format(stage, streamed):
    """Hermes knows it by a name in the URL."""
    url = f"{stage.model.url}/generativelanguage.googleapis.com/v1beta"
    agent = stage.agent(provider="gemini", base_url=url, model="gemini-2.5-flash")
    agent._disable_streaming = not streamed
    totals = stage.run(agent=agent)["metadata"]
    assert (totals.total_tokens, totals.input_tokens, totals.output_tokens) == (610, 100, 510)
    assert (totals.reasoning_tokens, totals.cache_read_tokens) == (
        THOUGHTS if RELEASE >= (0, 22) else None,
        None,
    )
    assert stage.run({**DONE, "usage": None}, agent=agent)["metadata"].total_tokens is None
    assert [(each["response_id"], each["response_model"]) for each in stage.requests()] == [(None, None)] * 2


def test_bedrocks_format(stage, monkeypatch):
    """Hermes' own adapter reads the response. Only the AWS client is stood in for."""
    counts = {"inputTokens": 60, "outputTokens": 10, "totalTokens": 110, "cacheReadInputTokens": 40}
    events = [
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "done"}}},
        {"messageStop": {"stopReason": "end_turn"}},
        {"metadata": {"usage": counts}},
    ]

    class Client:
        def converse_stream(self, **_):
            return {"stream": events}

    monkeypatch.setattr("agent.bedrock_adapter._get_bedrock_runtime_client", lambda _region: Client())
    totals = stage.run(api_mode="bedrock_converse", provider="custom")["metadata"]
    expected = (110, 100, 40) if RELEASE >= (0, 22) else (70, 60, None)  # older adapters drop the cache
    assert (totals.total_tokens, totals.input_tokens, totals.cache_read_tokens) == expected
    assert stage.requests()[0]["response_id"] is None


@pytest.mark.parametrize("api_mode", API_MODES)
def test_the_summary_at_the_iteration_limit(stage, api_mode):
    result = stage.run(reply(call("probe")), max_iterations=1, api_mode=api_mode, provider="custom")
    totals = result["metadata"]
    assert (totals.finish_reason, totals.turns, totals.total_tokens) == ("max_iterations", 2, 220)
    assert [each["text"] for each in stage.requests()] == ["", result["final_response"].partition("\n")[0]]
    assert len(chats(stage, result)) == 2 and stage.lines("runs")[-1]["error_type"] is None


def test_a_summary_that_is_empty_and_then_fails(stage):
    steps = [reply(text=""), {"status": 401}]
    stage.model.auxiliary.extend(steps)  # before 0.22 the request offers no tools
    result = stage.run(reply(call("probe")), *steps, max_iterations=1)
    _, empty, failed = stage.requests()
    assert (empty["error_type"], empty["text"], result["metadata"].total_tokens) == (None, "", 220)
    assert "scripted failure" in failed["error"]
    assert (result["metadata"].finish_reason, stage.lines("runs")[-1]["error_type"]) == (
        "max_iterations",
        "empty",
    )


def test_cost_covers_thinking_and_a_response_cut_at_the_length_limit(stage):
    agent = stage.agent(provider="openai", api_mode="chat_completions", model="gpt-4o")
    plain = {"prompt_tokens": 100, "completion_tokens": 10}
    apart = {**plain, "total_tokens": 610, "cost": 0.25}
    steps = (
        reply(text="first half, ", finish="length", usage={**plain, "cost": 0.5}),
        {**DONE, "usage": apart},
    )
    totals = stage.run(*steps, agent=agent)["metadata"]
    costs = [100 * 2.5e-6 + 10 * 10e-6, 100 * 2.5e-6 + 510 * 10e-6]
    assert [each["estimated_cost_usd"] for each in stage.requests()] == pytest.approx(costs)
    assert (totals.estimated_cost_usd, totals.billed_cost_usd) == (pytest.approx(sum(costs)), 0.75)
