"""`context --json` against the scripted server's copy of each request."""

import base64
import json

import pytest
from support.homes import read_lines
from support.servers import DONE, call, reply, wait_for

from otel_hermes.log.context_writing import ContextFile

API_MODES = ["chat_completions", "anthropic_messages", "codex_responses"]
COMPRESSION = {"enabled": True, "protect_last_n": 2, "protect_first_n": 1}


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return list(map(unmarked, value)) if isinstance(value, list) else value


def on_the_wire(request):
    request = unmarked(request)
    if "input" in request:
        system, messages = request["instructions"], request["input"]
    elif "system" in request:
        system, messages = request["system"], request["messages"]
    else:
        system, messages = request["messages"][0]["content"], request["messages"][1:]
    system = system if isinstance(system, str) else "".join(block["text"] for block in system)
    return system, request.get("tools") or [], messages


def reports(command, log):
    """One for each answered request, in the order sent."""
    lines = sorted(
        (each for each in read_lines(log, "runs") if each.get("turn")), key=lambda e: e["started_at"]
    )
    return [
        json.loads(command("context", line["run_id"], line["turn"], "--log", log, "--json").out)
        for line in lines
    ]


def compare(command, log, requests):
    found = reports(command, log)
    assert len(found) == len(requests)
    for report, request in zip(found, requests, strict=True):
        assert (report["system"], report["tools"], report["messages"]) == on_the_wire(request)
        assert report["missing"] == []
    return found


@pytest.mark.parametrize("api_mode", [*API_MODES, "chat with cache marks"])
def test_through_spill_steering_undo_and_compression(stage, command, api_mode):
    stage.home.configure(compression=COMPRESSION)
    agent = stage.agent(api_mode=api_mode if api_mode in API_MODES else API_MODES[0], provider="custom")
    if has_marks := api_mode in ("anthropic_messages", "chat with cache marks"):
        agent._use_prompt_caching, agent._use_native_cache_layout = True, api_mode in API_MODES
    spilled, kept = call("probe", say="row é ", times=60_000), call("probe", say="kept whole ", times=50)
    first = stage.run(reply(spilled, kept, text="Looking.", thought="Two at once."), agent=agent)

    agent.tool_start_callback = lambda *_, **__: agent.steer("give the sizes in metres")
    stage.run(reply(call("probe", say="steered ", times=50)), agent=agent, history=first["messages"])
    agent.tool_start_callback = None

    def fill_up(_request):
        agent.context_compressor.threshold_tokens = 1
        return reply(call("probe", say="last"))

    def calm_down(_request):
        agent.context_compressor.threshold_tokens = 10**6
        return reply(text="A summary.")

    agent.context_compressor.tail_token_budget = 500
    stage.model.auxiliary.append(calm_down)
    long = [reply(call("probe", say=f"part {n} ", times=600)) for n in range(4)]
    last = stage.run(*long, fill_up, agent=agent, history=first["messages"])  # the second run was undone

    assert agent.context_compressor.compression_count == 1
    assert ("cache_control" in json.dumps(stage.model.requests[1]["messages"])) if has_marks else True
    found = compare(command, stage.log, stage.model.requests)
    assert "in metres" in json.dumps(found[3]["messages"]) and "in metres" not in json.dumps(found[4:])
    assert found[1]["messages"] and len(json.dumps(found[1]["messages"])) < 20_000
    assert [each["cache_miss"] and each["cache_miss"]["part"] for each in found[:-1]] == [
        *(None, "end", "end", "end"),
        "messages",
        *["end"] * 4,
    ]
    assert "removed" in {change["change"] for change in found[-1]["changes"]}
    assert stage.requests()[0]["reasoning"] == "Two at once."
    (compression,) = stage.requests("compression")
    assert compression["run_id"] == last["metadata"].run_id
    assert compression["characters_before"] > 4 * 600 * 7 > 2 * compression["characters_after"] > 0
    assert compression["messages_before"] > compression["messages_after"]
    stored = b"".join(path.read_bytes() for path in stage.log.iterdir())
    assert stored.count(b"kept whole " * 50) == 1, "in its call's line alone"


def test_a_compression_before_the_sessions_first_run(stage, command):
    stage.home.configure(compression=COMPRESSION)
    agent = stage.agent()
    agent.context_compressor.tail_token_budget = 500
    history = [
        {"role": role, "content": f"{n} words " * 600} for n in range(8) for role in ("user", "assistant")
    ]
    shorter, _ = agent._compress_context(history, "")
    stage.run()
    run_id = stage.run(agent=stage.agent(session_id=agent.session_id), history=shorter)["metadata"].run_id
    (line,) = stage.requests("compression")
    assert (line["run_id"], line["messages_before"], line["messages_after"]) == (run_id, 16, len(shorter))
    assert f"16 to {len(shorter)} messages" in command("show", "last").out


def test_the_next_process_stores_nothing_again(home, model, command):
    model.requests.clear()
    script = """
        import otel_hermes
        otel_hermes.HermesInstrumentor().instrument()
        history = json.load(open("history")) if os.path.exists("history") else None
        result = new_agent(session_id="one").run_conversation(sys.argv[1], conversation_history=history)
        json.dump(result["messages"], open("history", "w"))
    """
    sizes = []
    for word in ("first ", "second "):
        home.python(script, model.script(reply(call("probe", say=word, times=2000)), DONE))
        sizes.append(sum(path.stat().st_size for path in home.log.glob("context-*")))
    found = compare(command, home.log, model.requests)
    assert sizes[0] > 10_000 and sizes[1] - sizes[0] < 4000
    assert (found[2]["earlier"]["run_id"], found[2]["earlier"]["turn"]) == (found[1]["run_id"], 2)


def test_a_subagent_has_a_context_of_its_own(stage, command):
    goal = stage.model.script(reply(call("probe", say="inner")), DONE)
    stage.run(reply(call("delegate_task", goal=goal, background=False)))
    wait_for(lambda: len(stage.requests("run_end")) == 2)
    found = reports(command, stage.log)
    assert sorted(
        json.dumps([each["system"], each["tools"], each["messages"]], sort_keys=True) for each in found
    ) == sorted(json.dumps(on_the_wire(each), sort_keys=True) for each in stage.model.requests)
    assert len({each["system"] for each in found}) == len({each["run_id"] for each in found}) == 2


@pytest.mark.parametrize("api_mode", API_MODES)
def test_the_summary_at_the_iteration_limit(stage, command, api_mode):
    stage.model.auxiliary.append(lambda request: stage.model.requests.append(request) or DONE)
    stage.run(reply(call("probe")), api_mode=api_mode, provider="custom", max_iterations=1)
    assert len(compare(command, stage.log, stage.model.requests)) == 2


def test_images_and_secrets_are_not_stored(stage, command, monkeypatch):
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 20).decode()
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    agent = stage.agent(ephemeral_system_prompt=f"Push with {token}.")
    monkeypatch.setattr(agent, "_model_supports_vision", lambda: True)
    agent.run_conversation(
        [
            {"type": "text", "text": f"What is this? {token}"},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}},
        ]
    )
    assert picture in json.dumps(stage.model.requests) and token in json.dumps(stage.model.requests)
    stored = "".join(path.read_text() for path in stage.log.iterdir())
    assert token[4:20] not in stored and picture[100:140] not in stored
    (report,) = reports(command, stage.log)
    assert report["messages"][0]["content"][1]["image_url"] == {"url": "[image/png, 5128 bytes]"}
    assert report["redacted"] == ["system", "messages[0]"]


@pytest.mark.parametrize("capture", ["arguments", "none"])
def test_lower_capture_levels_keep_it_all_out(stage, command, monkeypatch, capture):
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", capture)
    stage.run(reply(call("probe"), thought="a private thought"))
    assert sorted(path.name.split("-")[0] for path in stage.log.iterdir()) == ["runs", "tools"]
    assert "private thought" not in json.dumps(stage.lines("runs"))
    assert "OTEL_HERMES_LOG_CAPTURE" in command("context", "last", "--log", stage.log, status=2).err


def test_a_fault_costs_one_requests_context(stage, command, monkeypatch, faults):
    write = ContextFile.write

    def breaking(file, line, *rest):
        if line.turn == 2:
            raise RuntimeError("injected")
        return write(file, line, *rest)

    monkeypatch.setattr(ContextFile, "write", breaking)
    result = stage.run(*(reply(call("probe", say=word, times=200)) for word in "ab"))
    assert result["final_response"] == "done" and list(faults) == ["logging what the model was sent"]
    faults.clear()
    assert "turn 2" in command("context", "last", 2, "--log", stage.log, status=2).err
    last = json.loads(command("context", "last", "--log", stage.log, "--json").out)
    assert (last["system"], last["tools"], last["messages"]) == on_the_wire(stage.model.requests[2])
