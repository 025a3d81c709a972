"""What counts as delivered, what is retried, and how the agent, `export` and `doctor` each say so."""

import base64
import itertools
import json
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from google.protobuf.any_pb2 import Any
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from hypothesis import example, given
from hypothesis import strategies as st
from support.endpoints import GrpcEndpoint, HttpEndpoint, Profile, http, partial, rpc, variables_for
from support.homes import FIXTURES
from support.servers import free_port, wait_for

from otel_hermes.config.environment import Environment
from otel_hermes.doctor import outlets
from otel_hermes.otel import flushing, http_answers, outbox, span_sender

JSON = "application/json"
PAGE = b"<!DOCTYPE html><html><head><title>Sign in</title></head><body>csrf=12345</body></html>"


def endpoint_for(*answers):
    return (HttpEndpoint if isinstance(answers[0][0], int) else GrpcEndpoint)(*answers)


def retry_info(seconds, in_details=True):
    info = RetryInfo(retry_delay={"seconds": int(seconds), "nanos": int(seconds % 1 * 1e9)})
    if not in_details:
        return [("google.rpc.retryinfo-bin", info.SerializeToString())]
    (detail := Any()).Pack(info)
    return [("grpc-status-details-bin", Status(details=[Any(type_url="other"), detail]).SerializeToString())]


@pytest.fixture
def export(command, monkeypatch):
    def run(variables, status):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return command("export", "last", "--log", FIXTURES / "log-v1", status=status)

    return run


def doctor(variables, subject="export"):
    findings = outlets.examine(Environment(Path("/"), {"OTEL_HERMES_LOG": "off", **variables}))
    return [each for each in findings if each.subject == subject][-1]


@pytest.mark.parametrize(
    "answer",
    [
        http(),
        http(kind=None),
        http(kind="text/html"),
        http(body=partial()),
        http(body=partial(), kind="application/octet-stream"),
        http(body=b"\x12\x03new"),
        http(body=b'{"partialSuccess": {}}', kind=JSON),
        http(body=b'{"partialSuccess": {"rejectedSpans": "0"}}', kind=JSON),
        http(body=b'{"id": "job-1", "error": null, "errors": []}\n', kind=JSON),
        http(body=b'"OK"', kind=JSON),
        http(202, b"{}", JSON),
        http(202, b"Accepted", "text/plain"),
        http(204, kind=None),
        rpc(),
        rpc(body=partial()),
    ],
)
def test_an_answer_that_is_a_delivery(serve, warned, export, answer):
    endpoint = serve(endpoint_for(answer))
    (profile := Profile(variables := variables_for(endpoint))).run()
    flushing.at_exit()
    assert profile.sender.progress() == (3, 0, 0, None) and len(endpoint.spans()) == 3
    assert export(variables, 0).out.startswith("Sent") and doctor(variables).status == "ok" and not warned()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        *[
            (http(code, location="/login?state=abc"), "a redirect, which is not followed: /login")
            for code in (301, 302, 307, 308)
        ],
        (http(302, location="http://["), "302 Found, a redirect"),
        (http(200, PAGE, "text/html"), "200 OK with a web page, not with OTLP: Sign in"),
        (http(200, PAGE), "a web page"),
        (http(202, PAGE, None), "a web page"),
        (http(200, b"Sign in first", "text/html"), "a web page"),
        (http(200, b"hi", "text/plain"), "not in OTLP: hi"),  # which parses as protobuf
        (http(200, itertools.repeat(b"data: tick\n\n" * 1000), "text/event-stream"), "not in OTLP"),
        (http(200, b'{"success": false, "why": "no key"}', JSON), "no key"),
        (http(200, b'{"error": "no key"}', JSON), "no key"),
        (http(400, Status(message="bad data").SerializeToString()), "400 Bad Request: bad data"),
        (http(401, b"no key\n", "text/plain", retry_after="1"), "401 Unauthorized: no key"),
        *[(http(code), f"it answered {code}") for code in (403, 404, 408, 413, 500, 501, 599)],
        (http(body=partial(rejected_spans=999, error_message="over quota")), "spans: over quota"),
        (http(body=b'{"partialSuccess": {"rejectedSpans": "999"}}', kind=JSON), "it rejected"),
        (http(body=b'{"partial_success": {"rejected_spans": 999}}', kind=JSON), "it rejected"),
        (rpc(body=partial(rejected_spans=999, error_message="over quota")), "spans: over quota"),
        (rpc(body=PAGE), "not in OTLP"),
        *[
            (rpc(code, message="no"), f"{code}: no")
            for code in (
                "INVALID_ARGUMENT",
                "UNAUTHENTICATED",
                "UNIMPLEMENTED",
                "INTERNAL",
                "RESOURCE_EXHAUSTED",
            )
        ],
        (rpc("UNKNOWN", trailers=retry_info(0)), "UNKNOWN"),
    ],
)
def test_a_refusal_is_reported_by_all_and_retried_by_none(serve, warned, export, answer, cause):
    endpoint = serve(endpoint_for(answer))
    Profile(variables := variables_for(endpoint)).run()
    flushing.at_exit()
    (warning,), finding = warned(), doctor(variables)
    assert "dropped 3 spans" in warning and finding.status == "FAIL"
    for said in (warning, finding.detail, export(variables, 1).err):
        assert cause in said and "abc" not in said and "csrf" not in said and len(said) < 600
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize("kind", [http, rpc])
def test_a_partial_success_loses_only_what_it_rejects(serve, warned, export, kind):
    endpoint = serve(endpoint_for(kind(body=partial(rejected_spans=1, error_message="too old"))))
    (profile := Profile(variables := variables_for(endpoint))).run()
    wait_for(profile.sender.is_done)
    assert profile.sender.progress() == (2, 0, 1, "it rejected 1 of 3 spans: too old")
    flushing.at_exit()
    assert "dropped 1 spans" in warned()[0] and "took only" in export(variables, 1).err


@pytest.mark.parametrize("kind", [http, rpc])
def test_a_servers_warning_is_passed_on_once(serve, warned, kind):
    profile = Profile(variables_for(serve(endpoint_for(kind(body=partial(error_message="near quota"))))))
    for _ in range(2):
        profile.run()
        assert flushing.flush()
    (warning,) = warned()
    assert warning.endswith("with a warning: near quota") and profile.sender.progress() == (6, 0, 0, None)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (http(302), "a redirect"),
        (http(200, PAGE, "text/html"), "a web page"),
        (http(404), "404"),
        (
            http(body=partial("metrics", rejected_data_points=1, error_message="labels")),
            "data points: labels",
        ),
        (http(body=b'{"partialSuccess": {"rejectedDataPoints": 1}}', kind=JSON), "it rejected 1 of"),
        (rpc(body=partial("metrics", rejected_data_points=1, error_message="labels")), "data points: labels"),
        (rpc("UNIMPLEMENTED"), "UNIMPLEMENTED"),
    ],
)
def test_metrics_are_judged_alike(serve, warned, answer, cause):
    endpoint = serve(endpoint_for(answer))
    Profile(variables := variables_for(endpoint, "metrics")).run()
    flushing.at_exit()
    flushing.at_exit()
    (warning,), finding = warned(), doctor(variables, "metrics")
    assert cause in warning and cause in finding.detail and finding.status == "note"
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize("signal", ["traces", "metrics"])
@pytest.mark.parametrize(
    "answers",
    [
        [*map(http, (429, 502, 503, 504)), None, http()],
        [
            *map(
                rpc, ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
            ),
            rpc(),
        ],
        [rpc("RESOURCE_EXHAUSTED", trailers=retry_info(0)), rpc()],
    ],
)
def test_what_is_retryable_is_retried(serve, warned, monkeypatch, signal, answers):
    monkeypatch.setattr(outbox, "_LONGEST_PAUSE_S", 0.01)
    endpoint = serve(endpoint_for(*answers))
    Profile(variables_for(endpoint, signal)).run()
    assert flushing.flush(patience_s=20) and not warned()
    assert [each.body for each in endpoint.requests] == [endpoint.requests[0].body] * len(answers)


@pytest.mark.parametrize("answer", [http(503), rpc("UNAVAILABLE")])
def test_one_layer_retries_with_growing_pauses_and_then_gives_up(serve, warned, monkeypatch, answer):
    monkeypatch.setattr(outbox, "_ATTEMPTS", 4)
    monkeypatch.setattr(span_sender, "_WARNING_DELAY_S", 0.01)
    endpoint = serve(endpoint_for(answer))
    Profile(variables_for(endpoint)).run()
    (warning,) = wait_for(warned)  # with no exit, as in a gateway
    pauses = [after.at - before.at for before, after in itertools.pairwise(endpoint.requests)]
    assert "dropped 3 spans" in warning
    assert all(pause >= least for pause, least in zip(pauses, (0.008, 0.016, 0.032), strict=True))


@pytest.mark.parametrize(
    "answers",
    [
        (http(429, retry_after="0.2"), http()),
        (rpc("UNAVAILABLE", trailers=retry_info(0.2)), rpc()),
        (rpc("RESOURCE_EXHAUSTED", trailers=retry_info(0.2, in_details=False)), rpc()),
    ],
)
def test_neither_new_spans_nor_an_exit_cut_the_servers_wait_short(serve, export, answers):
    endpoint = serve(endpoint_for(*answers))
    (profile := Profile(variables := variables_for(endpoint))).run()
    wait_for(lambda: profile.sender.failing)
    profile.run()
    assert flushing.flush(patience_s=20) and profile.sender.progress() == (6, 0, 0, None)
    endpoint.answers = list(answers)
    export(variables, 0)
    times = [each.at for each in endpoint.requests]
    assert times[1] - times[0] >= 0.2 and times[-1] - times[-2] >= 0.2


@pytest.mark.parametrize(
    "answer", [http(503, retry_after="120"), rpc("UNAVAILABLE", trailers=retry_info(120))]
)
def test_a_long_wait_is_reported_and_not_sat_out(serve, warned, export, answer):
    endpoint = serve(endpoint_for(answer))
    Profile(variables := variables_for(endpoint)).run()
    assert not flushing.flush(patience_s=100)
    flushing.at_exit()
    for said in (*warned(), export(variables, 1).err, doctor(variables).detail):
        assert "asked for a wait of 120 s" in said
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (" 120 ", 120),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 37),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 37),
        ("Sun Nov  6 08:49:37 1994", 37),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        *[(value, 0) for value in ("", "-5", "soon", "nan", "inf", "Sun, 06 Nov 99999999999 08:49:37 GMT")],
    ],
)
def test_retry_after(value, seconds):
    headers = {"retry-after": value, "date": "Sun, 06 Nov 1994 08:49:00 GMT"}
    assert http_answers.read("traces", 503, headers, b"").wait_s == seconds


def test_a_date_from_a_server_that_gives_none_of_its_own():
    headers = {"retry-after": formatdate(time.time() + 1000, usegmt=True)}
    assert 900 < http_answers.read("traces", 429, headers, b"").wait_s <= 1000


_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "1", "1e999", "x", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["partialSuccess", "rejectedSpans", "errorMessage"]), inner)
    ),
    max_leaves=4,
)


@given(
    st.sampled_from([200, 202, 302, 400, 503]),
    st.binary() | _VALUES.map(json.dumps).map(str.encode),
    st.binary().map(lambda data: data.decode("latin-1")),
)
@example(200, b'{"partialSuccess": "\\ud800"}', "")
def test_any_response_gets_a_verdict(status, body, header):
    headers = dict.fromkeys(("content-type", "location", "retry-after", "date"), header)
    answer = http_answers.read("traces", status, headers, body)
    assert (answer.failure or status < 300) and answer.retryable == (status == 503)
    assert answer.wait_s >= 0 and answer.rejected >= 0


def test_a_grpc_collector_that_starts_late(serve):
    url = f"http://127.0.0.1:{(port := free_port())}"
    (profile := Profile({"OTEL_HERMES_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})).run()
    wait_for(lambda: profile.sender.failing)
    serve(GrpcEndpoint(port=port))
    wait_for(lambda: profile.sender.progress() == (3, 0, 0, None))


@pytest.mark.parametrize(
    "echo",
    [
        lambda text: http(401, text.encode(), "text/plain"),
        lambda text: http(body=partial(rejected_spans=9, error_message=text)),
        lambda text: http(body=partial(error_message=text)),
        lambda text: rpc("UNAUTHENTICATED", message=text),
    ],
)
def test_a_server_that_echoes_credentials_or_writes_to_the_terminal(serve, warned, echo):
    basic = base64.b64encode(b"carol:quokka77").decode()
    echoed = (
        f"bad\x1b[2J\nkey: wombat, pin k9, head platypus-ech…, {basic} is carol:quokka77, q numbat%2F1 dingo"
    )
    endpoint = serve(endpoint_for(echo(echoed + " x" * 135 + "platypus-echidna" + " y" * 1000)))
    variables = variables_for(
        endpoint,
        OTEL_HERMES_ENDPOINT=f"{endpoint.url.replace('//', '//me:dingo@')}?to=a@b&k=numbat/1",
        OTEL_HERMES_HEADERS=f"x-a=wombat,x-b=k9,x-c=platypus-echidna,Authorization=Basic%20{basic}",
    )
    Profile(variables).run()
    flushing.at_exit()
    for said in (*warned(), doctor(variables).detail):
        assert said.isprintable() and len(said) < 600
        for secret in ("wombat", "k9", "platy", basic[:6], "quokka", "numbat", "dingo"):
            assert secret not in said
    assert r"bad\x1b[2J key: [REDACTED]" in warned()[0]


@pytest.mark.parametrize(
    ("name", "value", "subject", "cause"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318", "export", "not an http:// or https:// URL"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://bob:hunter2@[", "export", "InvalidURL"),
        ("OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER", "vault", "export", "'vault' is not installed"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s", "setting", "not a positive number of seconds"),
    ],
)
def test_doctor_names_a_bad_standard_setting(serve, name, value, subject, cause):
    variables = {
        "OTEL_HERMES_LOG": "off",
        "OTEL_EXPORTER_OTLP_ENDPOINT": serve(HttpEndpoint()).url,
        name: value,
    }
    (failed,) = (each for each in outlets.examine(Environment(Path("/"), variables)) if each.status == "FAIL")
    assert failed.subject == subject and cause in failed.detail and "hunter2" not in failed.detail
