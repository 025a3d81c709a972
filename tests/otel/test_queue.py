"""What the queue holds, and how long an exit waits for it."""

import threading
import time
import weakref

import pytest
from support.endpoints import GrpcEndpoint, HttpEndpoint, Profile, http, rpc, tool_call, variables_for
from support.servers import wait_for

from otel_hermes.model.requests import ModelRequest, SentCall
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart
from otel_hermes.otel import building, flushing, http_transport, metric_sender, outbox, span_sender, threads
from otel_hermes.otel.building import SpanBuilder
from otel_hermes.otel.weighing import weigh

LARGE = "some words " * 100_000


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


def slowed(function, seconds):
    return lambda *arguments: time.sleep(seconds) or function(*arguments)


@pytest.mark.parametrize(
    "record",
    [
        tool_call({"text": LARGE}),
        tool_call({"files": [{"lines": [LARGE]}]}),
        tool_call({LARGE: 1}),
        tool_call({"numbers": list(range(1000, 40_000))}),
        tool_call(result=LARGE),
        tool_call(result="😀" * 300_000),
        ModelRequest(run_id="r", started_at=1, ended_at=2, calls=[SentCall(0, arguments=LARGE)]),
        FinishedRun(RunStart(run_id="r", started_at=1, prompt=LARGE), RunEnd(run_id="r", ended_at=2)),
    ],
    ids=lambda record: type(record).__name__,
)
def test_content_is_weighed_wherever_it_is(record):
    assert 1_100_000 < weigh(Profile({}).span(record), 10**9) < 1_600_000


def test_what_a_tool_added_is_weighed_and_a_cycle_ends(serve):
    span = Profile(variables_for(serve(HttpEndpoint()))).span(tool_call())
    assert weigh(span, 10**9) < 4000
    span.opened.set_attribute("a", LARGE)
    span.opened.add_event("b", {"c": LARGE})
    span.opened.add_link(span.context, {"d": LARGE})
    assert 3_300_000 < weigh(span, 10**9) < 3_400_000
    span.record.args["itself"] = span.record.args
    assert weigh(span, 4_000_000) > 4_000_000


def test_a_hanging_collector_keeps_no_record_alive(serve, release):
    endpoint = serve(HttpEndpoint(lambda _: release.wait() and http()))
    (profile := Profile(variables_for(endpoint))).run()
    wait_for(lambda: endpoint.requests)
    span = profile.span(tool_call({"text": LARGE}, LARGE))
    alive = weakref.ref(span)
    profile.end(span)
    del span
    wait_for(lambda: alive() is None)
    assert profile.sender.outbox.size < 20_000
    release.set()
    assert flushing.flush(patience_s=20) and len(endpoint.spans()) == 4


def test_spans_that_outrun_the_encoder_are_cut_down_and_not_lost(serve, release, monkeypatch):
    build, on_the_agents_thread = SpanBuilder.build, []

    def held_up(builder, span):
        if threading.current_thread() is threading.main_thread():
            on_the_agents_thread.append(span)
        else:
            release.wait()
        return build(builder, span)

    monkeypatch.setattr(SpanBuilder, "build", held_up)
    profile = Profile(variables_for(endpoint := serve(HttpEndpoint())))
    for _ in range(20):
        profile.call(result=LARGE)
    profile.call()
    assert len(on_the_agents_thread) == 20 - span_sender.WHOLE_BYTES // len(LARGE)
    release.set()
    assert flushing.flush(patience_s=20) and len(endpoint.spans()) == 21


def test_a_full_outbox_counts_its_drops_and_empties_again(serve, release, warned, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_BYTES", 100_000)
    endpoint = serve(HttpEndpoint(lambda _: release.wait() and http()))
    profile = Profile(variables_for(endpoint, OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1))
    for _ in range(10):
        profile.call({"text": LARGE[:20_000]})
    wait_for(lambda: profile.sender.progress()[1:3] == (6, 4))
    assert 90_000 < profile.sender.outbox.size <= 100_000
    release.set()
    wait_for(profile.sender.is_done)
    flushing.at_exit()
    (warning,) = warned()
    assert "dropped 4 spans" in warning and "the queue was full" in warning
    assert (len(endpoint.spans()), profile.sender.outbox.size) == (6, 0)


def test_what_waited_goes_in_few_requests_that_grpc_takes(serve, release):
    endpoint = serve(GrpcEndpoint(lambda _: release.wait() and rpc()))
    (profile := Profile(variables_for(endpoint))).run()
    wait_for(lambda: endpoint.requests)
    for _ in range(40):
        for _ in range(9):
            profile.call({"text": LARGE[:15_000]})
        profile.run(calls=0)
    wait_for(lambda: profile.sender.outbox.waiting == 403)
    release.set()
    assert flushing.flush(patience_s=20) and len(endpoint.spans()) == 403 and len(endpoint.requests) <= 6


def test_in_mid_run_the_delay_counts_from_the_oldest_span(serve):
    profile = Profile(variables_for(endpoint := serve(HttpEndpoint()), OTEL_BSP_SCHEDULE_DELAY=200))
    time.sleep(0.1)
    began, record = time.monotonic(), tool_call()
    record.started_at = time.time()
    profile.end(profile.span(record))
    assert wait_for(lambda: endpoint.requests)[0].at - began >= 0.19


def test_a_span_that_cannot_be_encoded_costs_no_other(serve, faults):
    profile = Profile(variables_for(endpoint := serve(HttpEndpoint())))
    span = profile.span(tool_call())
    span.opened.add_event("before time began", timestamp=-1)
    profile.end(span)
    profile.run()
    wait_for(profile.sender.is_done)
    assert faults.pop("encoding a span") and len(endpoint.spans()) == 3
    assert profile.sender.progress() == (3, 0, 1, None)


@pytest.mark.parametrize(
    ("signal", "owner", "name"),
    [
        ("traces", SpanBuilder, "build"),
        ("traces", building, "encode_spans"),
        ("traces", http_transport.HttpTransport, "pack"),
        ("metrics", metric_sender, "encode_metrics"),
    ],
)
def test_our_own_work_is_not_the_collectors_delay(serve, monkeypatch, signal, owner, name):
    monkeypatch.setattr(owner, name, slowed(getattr(owner, name), 0.6))
    Profile(variables_for(endpoint := serve(HttpEndpoint()), signal)).call()
    assert flushing.flush(patience_s=0.5, limit_s=0.5) and len(endpoint.requests) == 1


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_an_exit_does_not_wait_for_work_that_no_collector_will_take(serve, release, monkeypatch, trouble):
    monkeypatch.setattr(outbox, "_HANGING_S", 0.05)
    monkeypatch.setattr(threads, "_LONGEST_WORK_S", 1000)
    build = SpanBuilder.build
    monkeypatch.setattr(
        SpanBuilder,
        "build",
        lambda self, span: (not span.record.result or release.wait()) and build(self, span),
    )
    endpoint = serve(HttpEndpoint(http(503) if trouble == "fails" else lambda _: release.wait()))
    (profile := Profile(variables_for(endpoint))).call()
    profile.call(result=LARGE * 2)
    assert not flushing.flush(patience_s=0.05) and profile.sender.progress().waiting == 2
    assert wait_for(lambda: endpoint.requests)


def test_an_exit_gives_up_on_work_that_is_stuck(serve, release, monkeypatch):
    monkeypatch.setattr(threads, "_LONGEST_WORK_S", 0.05)
    monkeypatch.setattr(SpanBuilder, "batches", lambda *_: release.wait() and [])
    (profile := Profile(variables_for(serve(HttpEndpoint())))).call()
    assert not flushing.flush(patience_s=0.05) and profile.sender.progress().waiting == 1


@pytest.mark.parametrize("signal", ["traces", "metrics"])
def test_an_exit_names_a_collector_that_hangs(serve, release, warned, monkeypatch, signal):
    monkeypatch.setattr(flushing.flush, "__defaults__", (None, 0.05, 1))
    Profile(variables_for(serve(HttpEndpoint(lambda _: release.wait())), signal)).run()
    flushing.at_exit()
    (warning,) = warned()
    assert "it did not answer in time" in warning


@pytest.mark.parametrize(
    ("kind", "cause"), [(HttpEndpoint, "in 0.05 s"), (GrpcEndpoint, "DEADLINE_EXCEEDED")]
)
def test_an_attempt_ends_at_the_timeout(serve, release, kind, cause):
    endpoint = serve(kind(lambda _: release.wait() and rpc()))
    (profile := Profile(variables_for(endpoint, OTEL_EXPORTER_OTLP_TIMEOUT=0.05))).run()
    assert cause in wait_for(lambda: profile.sender.progress().failure)
    assert profile.sender.progress().waiting == 3
