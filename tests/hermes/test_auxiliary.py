"""Requests beside the main loop."""

import asyncio
import base64
import dataclasses
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.faults import breaking, ours
from support.homes import RELEASE, TOOLSETS
from support.servers import DONE, MODEL, attributes, call, reply, wait_for

from otel_hermes import AuxiliaryUsage, HermesInstrumentor
from otel_hermes.hermes import points, pricing
from otel_hermes.otel import flushing

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
MESSAGES = [{"role": "user", "content": "Sort these."}]
ONE, TWO, CHAIR = ({"provider": "custom", "model": model} for model in ("one", "two", "chair"))
MIXTURE = {"default_preset": "m", "presets": {"m": {"reference_models": [ONE, TWO], "aggregator": CHAIR}}}
MIXTURE_AGENT = {"provider": "moa", "model": "m", "base_url": "moa://local"}
needs_mixture = pytest.mark.skipif(RELEASE < (0, 18), reason="0.17 has no mixture-of-agents provider")


def endpoint(stage, model):
    return {"provider": "custom", "model": model, "base_url": stage.home.model_url, "api_key": "unused"}


def ask_for_a_title(database, agent, result):
    """As Hermes' front ends do after a run. From 0.22 the run does it."""
    from agent.title_generator import maybe_auto_title

    if RELEASE < (0, 22):
        maybe_auto_title(database, agent.session_id, "a question", "done", result["messages"])


@pytest.fixture
def database(stage, tmp_path):
    import run_agent  # noqa: F401
    from hermes_state import SessionDB

    yield (opened := SessionDB(tmp_path / "state.db"))
    for thread in threading.enumerate():
        if thread.name == "auto-title":
            thread.join()
    opened.close()


def test_stats_equal_what_the_provider_served(stage, database, tmp_path, command):
    """With a title, vision, a compression, a subagent and a fallback model."""
    stage.home.configure(
        compression={"enabled": True, "protect_last_n": 2, "protect_first_n": 1},
        auxiliary={
            "title_generation": {"enabled": True, **endpoint(stage, "title-model")},
            "vision": endpoint(stage, "vision-model"),
            "compression": endpoint(stage, "gpt-4o"),
        },
    )
    (picture := tmp_path / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    agent = stage.agent(
        model="gpt-4o",
        provider="openai",
        api_mode="chat_completions",
        fallback_model=endpoint(stage, "home-model"),
        enabled_toolsets=[*TOOLSETS, "vision"],
        session_db=database,
    )
    agent.context_compressor.tail_token_budget = 1000
    goal = stage.model.script(reply(call("probe")), DONE, prompt="Look into the subagent's matter.")
    bulk = [reply(call("probe", say=f"{n} words ", times=2000)) for n in range(6)]
    bulk[-1]["usage"] = {"prompt_tokens": 1_900_000, "completion_tokens": 10}
    result = stage.run(
        reply(call("vision_analyze", image_url=str(picture), question="What is it?")),
        reply(call("delegate_task", goal=goal)),
        *bulk,
        reply(call("probe")),
        {"status": 402},
        agent=agent,
    )
    ask_for_a_title(database, agent, result)
    wait_for(lambda: len(stage.requests("run_end")) == 2 and len(stage.requests("auxiliary")) == 3)

    served = Counter({model: 110 * count for model, count in Counter(stage.model.served).items()})
    served["gpt-4o"] += 1_900_000 - 100
    stats = json.loads(command("stats", "--json", "--session", stage.lines("runs")[0]["session_id"]).out)
    assert {row["model"]: row["total_tokens"] for row in stats["models"]} == served
    assert served.keys() == {"gpt-4o", "home-model", "title-model", "vision-model"}
    assert stats["total"]["total_tokens"] == served.total()
    assert [(row["task"], row["requests"]) for row in stats["tasks"]] == [
        ("compression", 1),
        ("title_generation", 1),
        ("vision", 1),
    ]
    costs = {row["model"]: row["estimated_cost_usd"] for row in stats["models"]}
    assert costs["home-model"] is None and costs["gpt-4o"] == stats["total"]["estimated_cost_usd"] > 4.75
    assert json.loads(command("show", "last", "--json").out)["total"] == stats["total"]
    drawn = command("show", "last").out
    assert f"with subagents and auxiliary requests: {served.total():,} tokens  $4." in drawn
    assert "  vision " in drawn and "title-model  110 tokens" in drawn

    totals = result["metadata"]
    assert totals.total_tokens == 110 * 10 + 1_900_000 - 100
    within = {each.task: (each.model, each.total_tokens) for each in totals.auxiliary}
    assert within.items() >= {"vision": ("vision-model", 110), "compression": ("gpt-4o", 110)}.items()
    spans = {span.span_id: span for span in stage.spans(result)}
    assert {
        span.attributes["hermes.request.task"]: (span.name, spans[span.parent_id].name)
        for span in spans.values()
        if "hermes.request.task" in span.attributes
    } == {
        "vision": ("chat vision-model", "execute_tool vision_analyze"),
        "compression": ("chat gpt-4o", "invoke_agent hermes"),
        "title_generation": ("chat title-model", "invoke_agent hermes"),
    }
    assert flushing.flush(list(flushing._senders), patience_s=10)
    measured = Counter()
    for point in stage.collector.metrics["hermes.run.tokens"].sum.data_points:
        if (labels := attributes(point.attributes))["gen_ai.token.type"] in ("input", "output"):
            measured[labels["gen_ai.request.model"]] += point.as_int
    assert measured == served

    from agent.insights import InsightsEngine

    left_out = 3 * 110 if RELEASE < (0, 19) else 0  # the auxiliary requests
    assert InsightsEngine(database).generate()["overview"]["total_tokens"] == served.total() - left_out


def test_a_title_that_ends_after_its_run(stage, database, command, collectors, monkeypatch):
    stage.home.configure(auxiliary={"title_generation": {"enabled": True}})
    released = threading.Event()
    stage.model.auxiliary.append(lambda _: released.wait(30) and reply(text="A title"))
    agent = stage.agent(session_db=database)
    result = stage.run(agent=agent)
    ask_for_a_title(database, agent, result)
    released.set()
    (line,) = wait_for(lambda: stage.requests("auxiliary"))
    totals = result["metadata"]
    assert (line["run_id"], line["text"], line["model"]) == (totals.run_id, "A title", MODEL)
    assert (totals.auxiliary, totals.total_tokens) == ([], 110)
    wait_for(lambda: line["span_id"] in [span.span_id for span in stage.spans(result)])

    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", (later := collectors()).url)
    command("export", "last")
    assert {span.span_id for span in later.spans} == {span.span_id for span in stage.spans(result)}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_plugins_own_requests(stage, tool, is_async):
    @tool
    def asking(_):
        from agent.auxiliary_client import async_call_llm, call_llm

        options = {"messages": MESSAGES, **endpoint(stage, "small-model")}
        response = asyncio.run(async_call_llm(**options)) if is_async else call_llm(**options)
        return response.choices[0].message.content

    billed = {"prompt_tokens": 7, "completion_tokens": 2, "cost": 0.5}
    stage.model.auxiliary.extend([reply(text="sorted", usage=billed), {"status": 400}])
    result = stage.run(reply(call("asking")), reply(call("asking", n=2)))
    totals = result["metadata"]
    assert result["tool_call_log"][0].response == "sorted"
    assert all(type(each) is AuxiliaryUsage for each in totals.auxiliary)
    assert [
        (each.task, each.model, each.total_tokens, each.billed_cost_usd, each.error_type)
        for each in totals.auxiliary
    ] == [("plugin", "small-model", 9, 0.5, None), ("plugin", "small-model", None, None, "BadRequestError")]
    assert (totals.total_tokens, totals.billed_cost_usd) == (330, None)
    assert stage.lines("runs")[-1]["metadata"] == totals
    assert [span.parent_id for span in stage.spans(result) if span.name == "chat small-model"] == [
        each.span_id for each in result["tool_call_log"]
    ]


def test_each_provider_that_an_auxiliary_request_tries(stage, tool):
    @tool
    def asking(_):
        from agent.auxiliary_client import call_llm

        return call_llm("sorting", messages=MESSAGES).choices[0].message.content

    second = {**endpoint(stage, "second-model"), "provider": "lmstudio"}
    chain = {**endpoint(stage, "first-model"), "fallback_chain": [second]}
    stage.home.configure(auxiliary={"title_generation": {"enabled": False}, "sorting": chain})
    stage.model.auxiliary.append({"status": 402})
    try:
        result = stage.run(reply(call("asking")), provider="custom")
    finally:
        from agent.auxiliary_client import _reset_aux_unhealthy_cache

        _reset_aux_unhealthy_cache()
    assert [
        (each.model, each.total_tokens, bool(each.error_type)) for each in result["metadata"].auxiliary
    ] == [
        ("first-model", None, True),
        ("second-model", 110, False),
    ]


def test_no_other_endpoint_is_asked_for_prices(stage, tool, monkeypatch):
    @tool
    def asking(_):
        from agent.auxiliary_client import call_llm

        elsewhere = {**endpoint(stage, "small-model"), "base_url": f"{stage.model.url}/other/v1"}
        return call_llm(messages=MESSAGES, **elsewhere).choices[0].message.content

    agent, asked = stage.agent(), []
    monkeypatch.setattr(pricing, "_unpriced", {})
    monkeypatch.setattr(
        "agent.usage_pricing.fetch_endpoint_model_metadata", lambda url, **_: asked.append(url) or {}
    )
    result = stage.run(reply(call("asking")), agent=agent)
    assert result["metadata"].auxiliary[0].total_tokens == 110
    assert set(asked) == {stage.home.model_url}


def test_a_models_verdict_on_a_command(stage, monkeypatch, tmp_path):
    stage.home.configure(approvals={"mode": "smart"})
    monkeypatch.setenv("HERMES_INTERACTIVE", "1")
    monkeypatch.setenv("HERMES_SESSION_KEY", "its own")  # older releases approve for the whole session
    stage.model.auxiliary.append(reply(text="APPROVE"))
    (tmp_path / "old").mkdir()
    result = stage.run(reply(call("terminal", command=f"rm -r {tmp_path}/old")))
    (line,) = stage.requests("auxiliary")
    assert (line["task"], line["parent_span_id"]) == ("approval", result["tool_call_log"][0].span_id)
    assert not (tmp_path / "old").exists()


def test_two_agents_at_once(stage, tool):
    both = threading.Barrier(2, timeout=30)

    @tool
    def asking(args):
        from agent.auxiliary_client import call_llm

        both.wait()
        return call_llm(messages=MESSAGES, **endpoint(stage, args["model"])).choices[0].message.content

    runs = [(stage.agent(), stage.model.script(reply(call("asking", model=name)), DONE)) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda run: run[0].run_conversation(run[1]), runs)
    assert [[used.model for used in each["metadata"].auxiliary] for each in results] == [["a"], ["b"]]


def test_a_compression_between_runs_joins_the_latest(stage):
    stage.home.configure(compression={"enabled": True, "protect_last_n": 2, "protect_first_n": 1})
    agent = stage.agent()
    agent.context_compressor.tail_token_budget = 1000
    result = stage.run(*(reply(call("probe", say=f"{n} words ", times=2000)) for n in range(6)), agent=agent)
    agent._compress_context(result["messages"], None)
    assert [(each["task"], each["run_id"]) for each in stage.requests("auxiliary")] == [
        ("compression", result["metadata"].run_id)
    ]


@needs_mixture
@pytest.mark.parametrize("streamed", [True, False])
def test_advisors_are_part_of_the_answer(stage, command, streamed):
    stage.home.configure(moa=MIXTURE)
    listener = (lambda _: None) if streamed else None
    result = stage.run(reply(call("probe")), stream_delta_callback=listener, **MIXTURE_AGENT)
    assert stage.model.requests[0].get("stream", False) == streamed
    served = {model: 110 * count for model, count in Counter(stage.model.served).items()}
    assert served.keys() == {"one", "two", "chair"}
    totals = result["metadata"]
    assert (totals.total_tokens, totals.turns, totals.auxiliary) == (sum(served.values()), 2, [])
    stats = json.loads(command("stats", "--json").out)
    assert {row["model"]: row["total_tokens"] for row in stats["models"]} == served
    assert json.loads(command("show", "last", "--json").out)["total"]["total_tokens"] == totals.total_tokens


def reach_every_point(stage, tool, database):
    @tool
    def asking(_):
        from agent.auxiliary_client import async_call_llm, call_llm

        responses = call_llm(messages=MESSAGES), asyncio.run(async_call_llm(messages=MESSAGES))
        return " ".join(each.choices[0].message.content for each in responses)

    def play(*replies, **options):
        agent = stage.agent(**{"provider": "custom", **options})
        result = agent.run_conversation(stage.model.script(*replies, DONE))
        assert result["final_response"].startswith(("done", "A summary."))
        return agent, result

    stage.home.configure(auxiliary={"title_generation": {"enabled": True}}, moa=MIXTURE)
    cut = reply(call("probe", say="half of it"), text="Writing.", cut="drop")
    agent, result = play(cut, reply(call("asking")), session_db=database)
    assert result["messages"][-2]["content"] == "A summary. A summary."
    ask_for_a_title(database, agent, result)
    wait_for(lambda: database.get_session_title(agent.session_id) and len(stage.model.served) == 5)
    play(api_mode="anthropic_messages")
    play(reply(call("probe")), api_mode="codex_responses", max_iterations=1)
    if RELEASE >= (0, 18):
        play(**MIXTURE_AGENT)


def replace_every_point(monkeypatch, changes):
    HermesInstrumentor().uninstrument()
    changed = tuple(dataclasses.replace(each, **changes(each)) for each in points.REQUESTS)
    monkeypatch.setattr(points, "REQUESTS", changed)
    HermesInstrumentor().instrument()
    return [each for each in changed if each.applies()]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_fault_in_every_wrapper(stage, tool, database, monkeypatch, faults, when):
    broken = replace_every_point(monkeypatch, lambda point: {"before": breaking(point.before, when)})
    reach_every_point(stage, tool, database)
    wait_for(lambda: len(faults) == len(broken))
    assert faults == {f"the {point.name} wrapper": "RuntimeError: injected" for point in broken}
    faults.clear()


def test_every_point_missing(stage, tool, database, monkeypatch, caplog):
    missing = replace_every_point(monkeypatch, lambda _: {"targets": ("run_agent:AIAgent.moved_away",)})
    reach_every_point(stage, tool, database)
    assert ["moved_away" in each for each in ours(caplog)] == [True] * len(missing)
    assert stage.requests("auxiliary") == [] and len(stage.requests()) > 3


def test_a_fault_in_pricing_costs_only_the_cost(stage, monkeypatch, faults):
    monkeypatch.setattr(pricing, "estimate_usd", lambda *_: 1 / 0)
    totals = stage.run(reply(call("probe")))["metadata"]
    assert (totals.total_tokens, totals.turns, totals.estimated_cost_usd) == (220, 2, None)
    assert faults.pop("estimating a cost").startswith("ZeroDivisionError")


def test_modules_that_import_the_function_by_name_get_it_back(stage):
    stage.agent()
    from agent import auxiliary_client, title_generator

    wrapper = auxiliary_client.call_llm
    assert title_generator.call_llm is wrapper
    HermesInstrumentor().uninstrument()
    assert title_generator.call_llm is auxiliary_client.call_llm is wrapper.__wrapped__
