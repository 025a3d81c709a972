"""Spans and metrics: where they go, and what they hold."""

import json
import re
from typing import get_args

import pytest
from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanLimits, TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support.homes import PROJECT
from support.servers import DONE, attributes, call, reply, wait_for
from support.stage import verdicts

from otel_hermes import HermesInstrumentor
from otel_hermes.model.kinds import Operation
from otel_hermes.otel import flushing
from otel_hermes.otel.attributes import declared

SECRET = "ghp_" + "a1B2" * 9


def host(**options):
    provider, exporter = TracerProvider(shutdown_on_exit=False, **options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    HermesInstrumentor().instrument(tracer_provider=provider)
    return provider, exporter


def play(stage, *calls):
    return stage.agent().run_conversation(stage.model.script(reply(*calls), DONE))


@pytest.mark.parametrize(
    ("variables", "provider"),
    [
        ({"OTEL_HERMES_ENDPOINT": ""}, None),
        ({"OTEL_SDK_DISABLED": "true"}, None),
        ({"OTEL_SDK_DISABLED": "true"}, {}),
        ({"OTEL_TRACES_SAMPLER": "always_off"}, None),
        ({"OTEL_TRACES_EXPORTER": "none"}, None),
        ({}, {"sampler": sampling.ALWAYS_OFF}),
        (
            {"OTEL_HERMES_CAPTURE": "none"},
            {"span_limits": SpanLimits(max_attributes=1, max_attribute_length=4)},
        ),
    ],
)
def test_the_dict_is_whole_whatever_tracing_does(stage, monkeypatch, variables, provider):
    from otel_hermes.otel import destinations

    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    destinations._start_afresh()
    if provider is not None:
        host(**provider)
    result = play(stage, call("probe", say=SECRET, times=1000), call("probe", veto=1))
    assert verdicts(result) == [("success", None), ("blocked", "plugin")]
    first, second = result["tool_call_log"]
    assert first.arguments["say"] == SECRET and json.loads(first.response)["said"] == SECRET * 1000
    assert int(result["metadata"].trace_id, 16) and int(first.span_id, 16) and first.span_id != second.span_id
    assert stage.spans(result) == []


def test_a_provider_passed_in_comes_first_and_the_caller_is_the_parent(stage, tool):
    provider, exporter = host()
    tracer = provider.get_tracer("test")

    @tool
    def traced(_):
        tracer.start_span("inside").end()
        return "{}"

    with tracer.start_as_current_span("caller") as caller:
        result = play(stage, call("traced"))
        assert trace.get_current_span() is caller
    spans = {span.name: span for span in exporter.get_finished_spans()}
    for child, parent in (
        ("inside", "execute_tool traced"),
        ("execute_tool traced", "invoke_agent hermes"),
        ("invoke_agent hermes", "caller"),
    ):
        assert spans[child].parent.span_id == spans[parent].context.span_id
    tool_span, entry = spans["execute_tool traced"], result["tool_call_log"][0]
    assert f"{tool_span.context.span_id:016x}" == entry.span_id
    assert (tool_span.end_time - tool_span.start_time) / 1e6 == pytest.approx(entry.duration_ms)
    assert stage.spans(result) == []


def test_our_own_span_is_current_in_the_tool_and_takes_its_attributes(stage, tool):
    @tool
    def annotating(_):
        span = trace.get_current_span()
        span.set_attribute("rows", 3)
        span.set_attribute("odd", ["\ud800", {"a": 2**70}])
        span.add_event("cache miss \ud800")
        return f"{span.get_span_context().span_id:016x}"

    result = stage.run(reply(call("annotating")))
    (span,) = (each for each in stage.spans(result) if each.span_id == result["tool_call_log"][0].response)
    assert (span.attributes["rows"], span.events, span.service) == (3, ["cache miss \ufffd"], "hermes-agent")
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "arguments"),
        ({"OTEL_HERMES_CAPTURE": "NONE"}, "none"),
        ({"OTEL_HERMES_CAPTURE": "all"}, "all"),
        ({"OTEL_HERMES_CAPTURE": "evrything"}, "none"),
        ({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}, "all"),
        ({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false"}, "none"),
    ],
)
def test_capture(stage, monkeypatch, tool, variables, expected):
    @tool
    def failing(_):
        return json.dumps({"error": f"the-error {SECRET}", "data": "the-result"})

    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    stage.run(reply(call("failing", x=f"the-argument {SECRET}")), reply(text="the-answer"))
    wire = stage.collector.wire
    assert (b"the-argument" in wire) == (expected != "none")
    assert {word in wire for word in (b"the-result", b"the-error", b"the-answer", b"prompt-")} == {
        expected == "all"
    }
    assert SECRET[4:].encode() not in wire


@pytest.mark.parametrize("limit", [None, 200])
def test_long_values_stay_json(stage, monkeypatch, limit):
    from otel_hermes.otel import destinations

    monkeypatch.setenv("OTEL_HERMES_CAPTURE", "all")
    if limit:
        monkeypatch.setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", str(limit))
        destinations._start_afresh()
    result = stage.run(reply(call("probe", say='é"' * 30_000, path="kept")))
    (span,) = (each for each in stage.spans(result) if each.name == "execute_tool probe")
    for key in ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"):
        assert len(span.attributes[key].encode()) <= (limit or 16_000) and "truncated" in span.attributes[key]
        assert isinstance(json.loads(span.attributes[key]), dict)
    assert json.loads(span.attributes["gen_ai.tool.call.arguments"])["path"] == "kept"


def test_model_spans_can_be_left_to_another_instrumentation(stage, monkeypatch):
    monkeypatch.setenv("OTEL_HERMES_MODEL_SPANS", "False")
    result = stage.run(reply(call("probe")))
    assert sorted(span.name for span in stage.spans(result)) == ["execute_tool probe", "invoke_agent hermes"]
    assert result["metadata"].total_tokens == 220


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("own_headers", ["", "x-own=mine"])
def test_our_endpoint_never_gets_the_standard_headers(stage, monkeypatch, collectors, protocol, own_headers):
    standard = collectors()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", standard.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=theirs,x-key=theirs")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setenv("OTEL_HERMES_HEADERS", own_headers)
    if protocol == "grpc":
        monkeypatch.setenv("OTEL_HERMES_ENDPOINT", stage.collector.serve_grpc())
    stage.run(reply(call("probe")))
    assert stage.collector.metrics and not standard.headers
    for headers in stage.collector.headers:
        assert "theirs" not in headers.values() and headers.get("x-own") == ("mine" if own_headers else None)


def test_a_profile_that_a_gateway_serves_has_its_own_endpoint_and_settings(stage, monkeypatch, collectors):
    from agent import secret_scope as scopes

    monkeypatch.setenv("OTEL_HERMES_HEADERS", "x-key=theirs")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    agent, own = stage.agent(), collectors()
    profile = {"OTEL_TRACES_SAMPLER": "always_on", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    token = scopes.set_secret_scope({"OTEL_HERMES_ENDPOINT": own.url, **profile})
    try:
        result = agent.run_conversation(stage.model.script(DONE))
    finally:
        scopes.reset_secret_scope(token)
    assert not stage.spans(result) and len(own.spans) == 2 and own.metrics
    assert {(each.get("x-key"), each["content-encoding"]) for each in own.headers} == {(None, "gzip")}


def test_the_standard_variables(stage, monkeypatch):
    monkeypatch.delenv("OTEL_HERMES_ENDPOINT")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{stage.collector.url}/v1/traces")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    stage.run(reply(call("probe")))
    assert {(each["x-key"], each["content-encoding"]) for each in stage.collector.headers} == {
        ("a b", "gzip")
    }
    assert not stage.collector.metrics


def test_metrics_hold_no_ids_and_no_invented_names(stage):
    stage.run(reply(call("probe"), call("probe", throw="x")), reply(call("zzqqxx")))
    metrics = stage.collector.metrics
    calls = {
        tuple(attributes(p.attributes).values()): p.as_int
        for p in metrics["hermes.tool.calls"].sum.data_points
    }
    assert calls == {("probe", "success"): 1, ("probe", "error"): 1, ("_OTHER", "error"): 1}
    tokens = {
        attributes(p.attributes)["gen_ai.token.type"]: p.as_int
        for p in metrics["hermes.run.tokens"].sum.data_points
    }
    assert tokens == {"input": 300, "output": 30, "cache_read": 120}
    assert sum(point.count for point in metrics["gen_ai.execute_tool.duration"].histogram.data_points) == 2
    assert metrics["gen_ai.invoke_agent.duration"].histogram.data_points[0].explicit_bounds[
        -1
    ] == pytest.approx(409.6)


def test_a_meter_provider_passed_in(stage):
    reader = InMemoryMetricReader()
    HermesInstrumentor().instrument(meter_provider=MeterProvider([reader], shutdown_on_exit=False))
    stage.run(reply(call("probe")))
    names = {metric.name for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics}
    assert "hermes.tool.calls" in names and not stage.collector.metrics


def test_a_collector_that_comes_back_gets_what_it_missed(stage):
    stage.collector.status = 503
    result = play(stage, call("probe"))
    wait_for(lambda: flushing.span_senders()[-1].failing)
    stage.collector.status = 200
    wait_for(lambda: len(stage.collector.trace(result["metadata"].trace_id)) == 4)


def test_drops_are_counted_in_one_warning(stage, monkeypatch, caplog):
    from otel_hermes.otel import destinations

    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "4")
    destinations._start_afresh()
    stage.collector.status = 401
    play(stage, *(call("probe", n=n) for n in range(7)))
    flushing.at_exit()
    flushing.at_exit()
    (warning,) = (each for each in caplog.messages if each.startswith("otel-hermes"))
    assert "dropped 10 spans" in warning and "401" in warning


def test_the_reference_names_every_attribute_and_metric(stage):
    metrics = (PROJECT / "otel_hermes" / "otel" / "metrics.py").read_text()
    in_code = set(re.findall(r'"((?:gen_ai|hermes|error)\.[a-z_.]+)"', metrics)) | {
        name
        for kind in get_args(Operation)
        for name, each in declared(kind).items()
        if each.attribute.exported
    }
    reference = (PROJECT / "docs" / "telemetry.md").read_text()
    in_docs = set(re.findall(r"`((?:gen_ai|hermes|error|user)\.[a-z_.]+)(?:<name>)?`", reference))
    assert in_code == in_docs
    result = stage.run(reply(call("probe", throw="x")))
    assert {key for span in stage.spans(result) for key in span.attributes} | set(
        stage.collector.metrics
    ) <= in_docs
