"""Real Hermes, the real Collector and real Jaeger. `make test-stack` builds the two and runs these."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from support.homes import PROJECT
from support.servers import DONE, call, reply, wait_for
from support.stack import CONFIG, Stack, program

pytestmark = pytest.mark.stack
HERE = Path(__file__).parent
RUN = """
    for prompt in sys.argv[1:]:
        result = new_agent().run_conversation(prompt)
        print(json.dumps([result["metadata"]["trace_id"], result["tool_call_log"]]))
"""


@pytest.fixture
def stack(tmp_path):
    yield (running := Stack(tmp_path))
    running.stop()


def play(home, *prompts, **variables):
    return [json.loads(line) for line in home.python(RUN, *prompts, **variables).stdout.splitlines()]


def test_the_local_stack(stack, home, model):
    stack.start("jaeger", "jaeger.yaml")
    stack.start("otelcol", "local.yaml")
    traces = {}
    for protocol, port in (("http/protobuf", "OTLP_HTTP"), ("grpc", "OTLP_GRPC")):
        calls = (
            call("terminal", command="sleep 0.2"),
            call("read_file", path="missing"),
            call("probe", veto=1),
        )
        variables = {"OTEL_HERMES_ENDPOINT": stack.url(port), "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        ((trace_id, log),) = play(home, model.script(reply(*calls), DONE), **variables)
        spans = traces[trace_id] = stack.wait_for_trace(trace_id, 6)
        (root,) = (span for span in spans.values() if not span["references"])
        assert root["operationName"] == "invoke_agent hermes"
        assert {span["references"][0]["spanID"] for span in spans.values() if span is not root} == {
            root["spanID"]
        }
        assert [entry["outcome"] for entry in log] == ["success", "error", "blocked"]
        for entry in log:
            span = spans[entry["span_id"]]
            assert (span["operationName"], span["tags"]["hermes.tool.outcome"]) == (
                f"execute_tool {entry['tool_name']}",
                entry["outcome"],
            )
            assert span["duration"] == pytest.approx((entry["duration_ms"] or 0) * 1000, abs=1)
            assert span["tags"].get("error", False) == (entry["outcome"] == "error")

    def counted(pattern):
        return sum(map(float, re.findall(pattern + r".*\} (\S+)", stack.get("PROMETHEUS", "/metrics"))))

    wait_for(lambda: counted(r'hermes_tool_calls_total\{.*hermes_tool_outcome="error"') == 2)
    assert counted(r'hermes_run_tokens_total\{.*gen_ai_token_type="input"') == 400
    assert counted(r"gen_ai_execute_tool_duration_seconds_count\{") == 4
    assert counted(r"gen_ai_invoke_agent_duration_seconds_count\{") == 2

    stack.stop("jaeger")
    stack.start("jaeger", "jaeger.yaml")
    assert {trace_id: stack.spans(trace_id) for trace_id in traces} == traces

    ((unsent, _),) = play(home, model.script(reply(call("probe")), DONE))
    home.run("otel-hermes", "export", "last", OTEL_HERMES_ENDPOINT=stack.url("OTLP_HTTP"))
    assert stack.wait_for_trace(unsent, 4)


def test_the_fleet_keeps_errors_and_long_runs_through_an_outage(stack, home, model):
    short = {"DECISION_WAIT": "4s", "DECISION_WAIT_AFTER_RUN": "1s", "SAMPLED_PERCENT": "0"}
    stack.start("otelcol", "fleet.yaml", **short)
    prompts = (
        model.script(reply(call("probe")), DONE),
        model.script(reply(call("probe", throw="x")), DONE),
        model.script(
            reply(call("probe", sleep=8)), reply(call("probe", throw="long after the decision")), DONE
        ),
    )
    runs = play(home, *prompts, OTEL_HERMES_ENDPOINT=stack.url("OTLP_HTTP"), OTEL_BSP_SCHEDULE_DELAY=200)
    fine, failed, long = (trace_id for trace_id, _ in runs)
    stack.stop("otelcol")  # Jaeger was never up, so all that is kept is on disk
    stack.start("jaeger", "jaeger.yaml")
    stack.start("otelcol", "fleet.yaml", **short)
    assert stack.wait_for_trace(failed, 4) and stack.wait_for_trace(long, 6)
    assert stack.spans(fine) == {}


# ---- The compose file


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose"), "-f", PROJECT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["services"]


def with_defaults(name):
    return yaml.safe_load(re.sub(r"\$\{env:\w+:-([^}]*)\}", r"\1", (CONFIG / name).read_text()))


def test_mounts_and_ports_agree_with_the_configurations(services):
    for name, config in (("collector", "local.yaml"), ("jaeger", "jaeger.yaml")):
        service = services[name]
        mounts = {mount["target"]: mount["source"] for mount in service["volumes"]}
        assert mounts[service["command"][0].removeprefix("--config=")] == str(CONFIG / config)
        listening = re.findall(r"0\.0\.0\.0:(\d+)", json.dumps(with_defaults(config)))
        assert all(
            port["host_ip"] == "127.0.0.1" and str(port["target"]) in listening for port in service["ports"]
        )
    jaeger = with_defaults("jaeger.yaml")
    port = jaeger["receivers"]["otlp"]["protocols"]["grpc"]["endpoint"].removeprefix("0.0.0.0:")
    assert {
        with_defaults(name)["exporters"]["otlp_grpc"]["endpoint"] for name in ("local.yaml", "fleet.yaml")
    } == {f"jaeger:{port}"}
    (volume,) = (mount for mount in services["jaeger"]["volumes"] if mount["type"] == "volume")
    directories = jaeger["extensions"]["jaeger_storage"]["backends"]["traces"]["badger"]["directories"]
    assert {str(Path(each).parent) for each in directories.values()} == {volume["target"]}
    user = re.search(r"ARG USER_UID=(\d+)", (jaeger_source() / "cmd/jaeger/Dockerfile").read_text())[1]
    assert (
        services["volume-owner"]["command"][-2:] == [user, volume["target"]]
        and volume in services["volume-owner"]["volumes"]
    )


def modules():
    """The source folders of the modules that were built, as `make test-stack` listed them."""
    return [Path(line) for line in program("modules.txt").read_text().split()]


def jaeger_source():
    return next(path for path in modules() if "jaegertracing/jaeger@" in str(path))


def test_the_pinned_images_are_the_releases_that_were_tested(services):
    version = services["collector"]["image"].removeprefix("otel/opentelemetry-collector-contrib:")
    assert f"go.opentelemetry.io/collector/otelcol v{version}" in (HERE / "collector" / "go.mod").read_text()
    source = jaeger_source()
    # Jaeger 2.N is released from the tag v1.(N+63).
    major, minor, patch = services["jaeger"]["image"].removeprefix("jaegertracing/jaeger:").split(".")
    assert (major, source.name) == ("2", f"jaeger@v1.{int(minor) + 63}.{patch}")


@pytest.mark.parametrize("name", ["local.yaml", "fleet.yaml"])
def test_the_contrib_image_has_every_component(name):
    """Each component's own metadata says which official distributions include it."""
    described = [
        yaml.safe_load((path / "metadata.yaml").read_text())
        for path in modules()
        if "jaegertracing" not in str(path) and (path / "metadata.yaml").exists()
    ]
    shipped = {
        (f"{each['status']['class']}s", each["type"])
        for each in described
        if "contrib" in ((each.get("status") or {}).get("distributions") or ())
    }
    config = with_defaults(name)
    assert {(kind, used) for kind in config.keys() - {"service"} for used in config[kind]} <= shipped
