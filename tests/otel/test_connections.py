"""Whose settings a request is sent with, and what stands between it and the endpoint."""

import shutil
from types import SimpleNamespace

import certifi
import pytest
from support.endpoints import GrpcEndpoint, HttpEndpoint, Profile, http, self_signed, variables_for
from support.homes import FIXTURES
from support.servers import attributes, free_port, wait_for

from otel_hermes.otel import flushing

both_protocols = pytest.mark.parametrize("kind", [HttpEndpoint, GrpcEndpoint])
STANDARD = "OTEL_EXPORTER_OTLP"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    return self_signed(tmp_path_factory.mktemp("tls"))


def failure_of(variables):
    (profile := Profile(variables)).run()
    return wait_for(lambda: profile.sender.progress().failure)


@both_protocols
@pytest.mark.parametrize("prefix", ["OTEL_HERMES", STANDARD])
@pytest.mark.parametrize("own_headers", ["", "x-own=mine"])
def test_a_profiles_endpoint_never_gets_the_processs_headers(serve, monkeypatch, kind, prefix, own_headers):
    theirs, ours = serve(kind()), serve(kind())
    monkeypatch.setenv(f"{STANDARD}_PROTOCOL", kind.protocol)
    for name in (prefix, f"{STANDARD}_TRACES", f"{STANDARD}_METRICS"):
        monkeypatch.setenv(f"{name}_ENDPOINT", theirs.url)
        monkeypatch.setenv(f"{name}_HEADERS", "x-key=theirs")
    Profile(
        {f"{prefix}_ENDPOINT": ours.url} | ({f"{prefix}_HEADERS": own_headers} if own_headers else {})
    ).run()
    Profile({f"{prefix}_ENDPOINT": theirs.url}).run()
    assert flushing.flush(patience_s=20)
    sent = [(each.headers.get("x-key"), each.headers.get("x-own")) for each in ours.requests]
    assert sent == [(None, "mine" if own_headers else None)] * 2
    assert [each.headers["x-key"] for each in theirs.requests] == ["theirs"] * 2


@pytest.mark.parametrize(("shells_endpoint", "expected"), [("http://127.0.0.1:9", None), ("", "theirs")])
def test_nor_does_one_that_dotenv_put_in_the_place_of_the_shells(home, serve, shells_endpoint, expected):
    endpoint = serve(HttpEndpoint())
    (home.path / ".env").write_text(f"{STANDARD}_ENDPOINT={endpoint.url}\n")
    shell = {f"{STANDARD}_ENDPOINT": shells_endpoint, f"{STANDARD}_HEADERS": "x-key=theirs"}
    home.run("otel-hermes", "export", "last", "--log", FIXTURES / "log-v1", **shell)
    assert [each.headers.get("x-key") for each in endpoint.requests] == [expected]


def test_profiles_on_one_endpoint_each_have_their_own_settings(serve, monkeypatch):
    endpoint = serve(HttpEndpoint())
    process = variables_for(endpoint, OTEL_TRACES_SAMPLER="always_off", OTEL_SERVICE_NAME="process")
    for name, value in {**process, f"{STANDARD}_TRACES_COMPRESSION": "deflate"}.items():
        monkeypatch.setenv(name, value)
    own = {
        "OTEL_TRACES_SAMPLER": "TraceIdRatio",
        f"{STANDARD}_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "work",
        "OTEL_RESOURCE_ATTRIBUTES": "team=a%20b",
        "OTEL_ATTRIBUTE_COUNT_LIMIT": "2",
    }
    for variables in ({}, own, own | {"OTEL_TRACES_SAMPLER_ARG": "0"}, {"OTEL_TRACES_SAMPLER": "always_on"}):
        Profile(variables).run(calls=0)
        assert flushing.flush(patience_s=20)
    assert [each.headers["content-encoding"] for each in endpoint.requests] == ["gzip", "deflate"]
    first, second = (attributes(group.resource.attributes) for group in endpoint.resource_spans())
    assert (first["service.name"], first["team"], second["service.name"]) == ("work", "a b", "process")
    assert first["service.instance.id"] != second["service.instance.id"]
    assert [len(span.attributes) == 2 for span in endpoint.spans()] == [True, False]


@pytest.mark.parametrize("compression", ["none", "gzip", "deflate"])
def test_compression_over_grpc(serve, warned, compression):
    endpoint = serve(GrpcEndpoint())
    Profile(variables_for(endpoint, OTEL_EXPORTER_OTLP_COMPRESSION=compression)).run()
    assert flushing.flush(patience_s=20) and len(endpoint.spans()) == 3 and not warned()


@pytest.mark.parametrize("prefix", ["OTEL_HERMES", STANDARD])
def test_an_endpoint_keeps_its_query(serve, prefix):
    endpoint = serve(HttpEndpoint())
    Profile({f"{prefix}_ENDPOINT": f"{endpoint.url}/otlp/?key=a%26b&to=c/"}).run()
    assert flushing.flush(patience_s=20)
    assert sorted(each.path for each in endpoint.requests) == [
        f"/otlp/v1/{signal}?key=a%26b&to=c/" for signal in ("metrics", "traces")
    ]


@both_protocols
def test_a_profiles_certificates_win_over_the_processs(serve, monkeypatch, tls, kind):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", f"{STANDARD}_TRACES_CERTIFICATE"):
        monkeypatch.setenv(name, certifi.where())
    files = {"CERTIFICATE": tls.certificate, "CLIENT_CERTIFICATE": tls.certificate, "CLIENT_KEY": tls.key}
    endpoint = serve(kind(tls=tls))
    Profile(variables_for(endpoint, **{f"{STANDARD}_{name}": path for name, path in files.items()})).run()
    assert flushing.flush(patience_s=20) and len(endpoint.spans()) == 3
    assert "verif" in failure_of(variables_for(endpoint)).lower()
    assert "/no/such.pem" in failure_of(
        variables_for(endpoint, **{f"{STANDARD}_CERTIFICATE": "/no/such.pem"})
    )


@both_protocols
@pytest.mark.parametrize("half", ["CLIENT_CERTIFICATE", "CLIENT_KEY"])
def test_half_a_key_pair_costs_only_the_export(serve, tls, kind, half):
    files = {f"{STANDARD}_{name}": tls.certificate for name in ("CERTIFICATE", half)}
    endpoint = serve(kind(tls=tls))
    assert failure_of(variables_for(endpoint, **files)) and not endpoint.requests


def test_requests_own_bundle_holds_where_no_certificate_is_set(serve, monkeypatch, tls):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tls.certificate))
    files = {f"{STANDARD}_CLIENT_CERTIFICATE": tls.certificate, f"{STANDARD}_CLIENT_KEY": tls.key}
    Profile(variables_for(serve(HttpEndpoint(tls=tls)), **files)).run()
    assert flushing.flush(patience_s=20)


@both_protocols
@pytest.mark.parametrize("trouble", ["dead", "refuses"])
def test_a_failure_through_a_proxy_names_it(serve, monkeypatch, kind, trouble):
    endpoint, proxy = serve(kind()), serve(HttpEndpoint(http(407, b"who is bob:hunter2?", "text/plain")))
    address = proxy.url if trouble == "refuses" else f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("http_proxy", address.replace("//", "//bob:hunter2@"))
    failure = failure_of(variables_for(endpoint))
    assert failure.endswith(f"(through the proxy {address})") and "hunter2" not in failure
    assert not endpoint.requests and bool(proxy.requests) == (trouble == "refuses")


@both_protocols
@pytest.mark.parametrize("exempt", ["localhost, 127.0.0.1", "127.0.0.0/8"])
def test_a_proxy_that_is_bypassed_is_not_named(serve, monkeypatch, kind, exempt):
    proxy = serve(HttpEndpoint())
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", exempt)
    dead = SimpleNamespace(url=f"http://127.0.0.1:{free_port()}", protocol=kind.protocol)
    failure = failure_of(variables_for(dead))
    assert "refused" in failure and "proxy" not in failure and not proxy.requests


def test_netrc_does_not_replace_the_authorization_header(serve, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login bob password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    endpoint = serve(HttpEndpoint())
    Profile(variables_for(endpoint, OTEL_HERMES_HEADERS="Authorization=Bearer mine")).run()
    assert flushing.flush(patience_s=20) and endpoint.requests[0].headers["authorization"] == "Bearer mine"


def test_a_credential_provider_signs_for_the_processs_endpoint_only(serve, monkeypatch, tmp_path):
    (tmp_path / "signer-1.dist-info").mkdir()
    (tmp_path / "signer-1.dist-info" / "METADATA").write_text("Name: signer\n")
    (tmp_path / "signer-1.dist-info" / "entry_points.txt").write_text(
        "[opentelemetry_otlp_credential_provider]\nsigner = signer:session\n"
    )
    (tmp_path / "signer.py").write_text(
        "import requests\nmade = requests.Session()\nmade.auth = 'a', 'b'\nsession = lambda: made\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    theirs, ours = serve(HttpEndpoint()), serve(HttpEndpoint())
    monkeypatch.setenv("OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER", "signer")
    monkeypatch.setenv(f"{STANDARD}_ENDPOINT", theirs.url)
    Profile({}).run()
    Profile({f"{STANDARD}_ENDPOINT": ours.url}).run()
    assert flushing.flush(patience_s=20)
    assert [each.headers.get("authorization") for each in (*theirs.requests, *ours.requests)] == [
        *["Basic YTpi"] * 2,
        *[None] * 2,
    ]


@pytest.mark.parametrize(("preference", "counts"), [("", [2, 4]), ("Delta", [2, 2]), ("lowmemory", [2, 2])])
def test_metrics_that_waited_out_an_outage(serve, preference, counts):
    """Totals replace those that were never sent. Deltas are all sent."""
    endpoint = serve(HttpEndpoint(http(503, retry_after="0.2"), http()))
    more = {
        f"{STANDARD}_METRICS_TEMPORALITY_PREFERENCE": preference,
        f"{STANDARD}_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": "base2_exponential_bucket_histogram",
    }
    (profile := Profile(variables_for(endpoint, "metrics", **more))).run()
    flushing.flush(patience_s=0)
    wait_for(lambda: endpoint.requests)
    profile.run()
    assert flushing.flush(patience_s=20)
    sent = [
        endpoint.metrics(n)["hermes.tool.calls"].sum.data_points[0].as_int
        for n in range(len(endpoint.requests))
    ]
    assert sent == counts + [2] * bool(preference)
    assert endpoint.metrics()["gen_ai.invoke_agent.duration"].HasField("exponential_histogram")
