"""Whole results, log lines, traces and command output, as users get them.

A change here is one that users can see. `pytest tests/test_snapshots.py --snapshot-update` accepts it.
"""

import json
import re

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from support.homes import FIXTURES, RELEASE
from support.masks import Masks
from support.servers import DONE, attributes, call, reply, wait_for

from otel_hermes import HermesInstrumentor, ToolCallLogger

SECRET = "ghp_" + "a1B2" * 9
FIXTURE = FIXTURES / "log-v1"
on_one_release = pytest.mark.skipif(RELEASE != (0, 19), reason="the snapshots hold Hermes 0.19's wording")


def play_every_kind_of_call(stage):
    goal = stage.model.script(
        reply(call("terminal", id="inner", command="echo child")),
        DONE,
        prompt="Look into the child's matter.",
    )
    prompt = stage.model.script(
        reply(
            call("probe", id="a", say=f"café {SECRET}", password="hunter22"),
            call("probe", id="b", say="twice"),
            call("probe", id="c", say="twice"),
            call("probe", id="d", veto=1),
            text=f"Looking with {SECRET}.",
        ),
        reply(
            call("probe", id="e", throw=f"no access for {SECRET}"), call("terminal", id="f", command="exit 3")
        ),
        reply(call("probe", '{"say": [x]}', id="g"), call("probe", id="h")),
        reply(call("probe", "[1]", id="i"), call("zzqqxx", id="j")),
        reply(call("probe", id="k", say="long é ", times=200_000)),
        reply(call("execute_code", id="l", code="from hermes_tools import terminal\nterminal('echo inner')")),
        reply(call("delegate_task", id="m", goal=goal)),
        reply(text=f"The key is {SECRET}."),
        prompt=f"Use {SECRET} on the orders.",
    )
    agent = stage.agent(provider="custom", platform="cli")
    agent._disable_streaming = True  # Hermes mends streamed arguments
    result = agent.run_conversation(prompt)
    wait_for(lambda: [line["type"] for line in stage.lines("runs")].count("run_end") == 2)
    wait_for(lambda: sum(span.name.startswith("invoke_agent") for span in stage.spans(result)) == 2)
    return result


def play_a_priced_run_that_fails(stage):
    agent = stage.agent(provider="anthropic", api_mode="anthropic_messages", model="claude-sonnet-4-20250514")
    steps = reply(call("probe", id="a"), text="Looking."), *[{"status": 401}] * 8
    return agent.run_conversation(stage.model.script(*steps, prompt="Try the orders."))


def everything(stage, result):
    """A subagent runs beside its parent, so its lines are put after the parent's."""
    masks, run_id = Masks(), result["metadata"].run_id
    runs = sorted(stage.lines("runs"), key=lambda line: line["run_id"] != run_id)
    tools = sorted(stage.lines("tools"), key=lambda line: line["meta"]["run_id"] != run_id)
    logged_order = [line.get("meta", line).get("span_id") for line in runs + tools]
    spans = sorted(stage.spans(result), key=lambda span: logged_order.index(span.span_id))
    return {
        "runs": [masks.line(line) for line in runs],
        "tools": [masks.line(line) for line in tools],
        "result": [
            masks.line(entry)
            for entry in (*result["tool_call_log"], result["metadata"], *result["content_segments"])
        ],
        "spans": [masks.line(described(span)) for span in spans],
        "metrics": sorted(
            masks.line([name, metric.unit, dict(sorted(attributes(point.attributes).items())), size(point)])
            for name, metric in stage.collector.metrics.items()
            for point in getattr(metric, metric.WhichOneof("data")).data_points
        ),
    }


def described(span):
    fields = {name: value for name, value in vars(span).items() if name not in ("start", "ms")}
    return fields | {"lasts": span.ms > 0, "attributes": dict(sorted(span.attributes.items()))}


def size(point):
    return point.count if hasattr(point, "count") else getattr(point, point.WhichOneof("value"))


@on_one_release
@pytest.mark.parametrize("capture", ["none", "arguments", "all"])
@pytest.mark.parametrize("play", [play_every_kind_of_call, play_a_priced_run_that_fails])
def test_a_run(stage, monkeypatch, snapshot, play, capture):
    monkeypatch.setenv("OTEL_HERMES_CAPTURE", capture)
    monkeypatch.setenv("OTEL_HERMES_LOG_CAPTURE", capture)
    found = everything(stage, play(stage))
    if capture != "all":  # these do not depend on it
        del found["result"], found["metrics"]
    assert found == snapshot


@on_one_release
def test_a_run_under_the_hosts_provider(stage, monkeypatch, snapshot):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    monkeypatch.setenv("OTEL_HERMES_CAPTURE", "all")
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{stage.collector.url}/v1/traces")))
    HermesInstrumentor().instrument(tracer_provider=provider)
    spans = everything(stage, play_every_kind_of_call(stage))["spans"]
    assert [re.sub(r"unknown_service[^\"]*", "the host's", span) for span in spans] == snapshot


def test_the_public_loggers_lines(tmp_path, snapshot):
    for redact in (False, True):
        log = ToolCallLogger(tmp_path / "t.jsonl", meta={"run_id": "r1", "token": "abc123"}, redact=redact)
        log.log("lookup", {"password": "hunter22"}, [1, b"two"], call_id="a", duration_ms=5)
        log.log("lookup", None, "x" * 2_000_000, error=KeyError("absent"))
    masks = Masks()
    assert [masks.line(json.loads(line)) for line in (tmp_path / "t.jsonl").open()] == snapshot


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("runs", 0),
        ("calls", 0),
        ("calls --sort duration -n 3", 0),
        ("calls --run ea77 --outcome error --outcome blocked", 0),
        ("stats", 0),
        ("show ea77", 0),
        ("show ea77 0", 0),
        ("show last", 0),
        ("diff ea77 last", 1),
        ("prune --before 2999-01-01 --dry-run", 0),
    ],
)
def test_a_command(command, snapshot, words, status, form):
    lines = command(*words.split(), *["--json"] * (form == "json"), "--log", FIXTURE, status=status).out
    if form == "json":  # neither the order of keys nor 1.0 for 1 changes what JSON says
        lines = "\n".join(
            json.dumps(json.loads(line, parse_float=whole_if_possible), sort_keys=True)
            for line in lines.splitlines()
        )
    assert [line.rstrip() for line in lines.splitlines()] == snapshot


@pytest.mark.parametrize("words", ["show last", "stats", "stats --json"])
def test_a_command_on_a_run_with_auxiliary_requests(command, snapshot, words):
    printed = command(*words.split(), "--log", FIXTURE.with_name("log-v1-auxiliary"))
    assert [line.rstrip() for line in (printed.out + printed.err).splitlines()] == snapshot


def whole_if_possible(text):
    return int(number) if (number := float(text)).is_integer() else number
