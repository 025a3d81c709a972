"""Each way to switch the plugin on, and each way to run Hermes, in a real process."""

import json
import shutil
import signal
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from support.homes import PROJECT, RELEASE, Home, read_lines
from support.servers import DONE, call, free_port, reply, wait_for

RUN = "print(json.dumps(new_agent().run_conversation(sys.argv[1]).get('tool_call_log')))"


@pytest.fixture
def prompt(model):
    return model.script(reply(call("terminal", command="echo hello")), DONE)


def names(collector):
    """Before 0.19 titles cannot be switched off, and one may or may not end before its process does."""
    spans = (
        span for span in collector.spans if span.attributes.get("hermes.request.task") != "title_generation"
    )
    return sorted(span.name for span in spans)


WHOLE_TRACE = ["chat scripted-model"] * 2 + ["execute_tool terminal", "invoke_agent hermes"]


@pytest.mark.slow
def test_installing_alone_changes_nothing(tmp_path, model, prompt):
    home = Home(tmp_path, model.url, plugins=())
    assert home.python(RUN, prompt).stdout == "null\n" and not home.log.exists()


def test_every_way_at_once_records_once(home, prompt, collector):
    from support.homes import PRELUDE

    script = f"{PRELUDE}from otel_hermes import HermesInstrumentor\nHermesInstrumentor().instrument()\n{RUN}"
    shutil.copytree(PROJECT / "otel_hermes", home.path / "plugins" / "otel-hermes")
    done = home.run(
        "opentelemetry-instrument", "python", "-c", script, prompt, OTEL_HERMES_ENDPOINT=collector.url
    )
    assert len(json.loads(done.stdout)) == len(home.lines("tools")) == 1 and names(collector) == WHOLE_TRACE


@pytest.mark.slow
def test_zero_code_alone(tmp_path, model, prompt):
    home = Home(tmp_path, model.url, plugins=())
    home.run("opentelemetry-instrument", "hermes", "chat", "-q", prompt)
    assert [line["outcome"] for line in home.lines("tools")] == ["success"]


def test_the_hosts_global_provider_comes_before_the_standard_endpoint(home, prompt, collector):
    script = """
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        agent = new_agent()
        trace.set_tracer_provider(provider := TracerProvider())
        exporter = export.ConsoleSpanExporter(formatter=lambda span: span.name + os.linesep)
        provider.add_span_processor(export.BatchSpanProcessor(exporter))
        agent.run_conversation(sys.argv[1])
        os._exit(0)
    """
    done = home.python(script, prompt, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    assert sorted(done.stdout.splitlines()) == WHOLE_TRACE and not collector.spans


def test_a_moved_trigger_costs_only_the_first_run(home):
    script = """
        import dataclasses
        from otel_hermes.hermes import trigger
        trigger.FIRST_AGENT = dataclasses.replace(trigger.FIRST_AGENT, targets=("agent.moved_away:A.b",))
        import run_agent
        new_agent().run_conversation("first")
        print("metadata" in new_agent().run_conversation("second"))
    """
    done = home.python(script)
    assert done.stdout == "True\n" and done.stderr.count("moved_away") == 1


def test_chat_over_grpc_with_settings_from_dotenv(home, prompt, collector):
    (home.path / ".env").write_text(
        f"OTEL_EXPORTER_OTLP_ENDPOINT={collector.serve_grpc()}\nOTEL_EXPORTER_OTLP_PROTOCOL=grpc\n"
    )
    home.run("hermes", "chat", "-q", prompt)
    assert names(collector) == WHOLE_TRACE and collector.metrics
    assert json.loads(home.lines("tools")[0]["result"])["output"] == "hello"
    assert "echo hello" in home.run("hermes", "otel", "calls").stdout
    assert home.run("hermes", "otel", "show", "nope", status=2).stderr.count("\n") == 1


def test_hermes_otel_keeps_to_the_profile_that_hermes_chose(home):
    (home.path / "profiles" / "work").mkdir(parents=True)
    (home.path / "active_profile").write_text("work")
    assert str(home.log) in home.run("hermes", "-p", "default", "otel", "runs").stderr


def test_one_shot(home, prompt, collector):
    done = home.run("hermes", "-z", prompt, OTEL_HERMES_ENDPOINT=collector.url)
    assert (done.stdout, names(collector)) == ("done\n", WHOLE_TRACE)


def test_one_shot_whose_provider_fails(home, model, collector):
    home.run(
        "hermes", "-z", model.script(*[{"status": 401}] * 8), status=None, OTEL_HERMES_ENDPOINT=collector.url
    )
    assert [span.failure for span in collector.spans if span.name == "invoke_agent hermes"] == ["error"]


@pytest.mark.parametrize("trouble", ["refuses", "hangs", "503"])
def test_a_bad_collector_costs_one_warning(home, prompt, collectors, trouble):
    collector = collectors(stall=100 * (trouble == "hangs"), status=503)
    url = f"http://127.0.0.1:{free_port()}" if trouble == "refuses" else collector.url
    done = home.run("hermes", "-z", prompt, OTEL_HERMES_ENDPOINT=url)
    (warning,) = (line for line in done.stderr.splitlines() if "otel" in line.lower())
    assert (
        done.stdout == "done\n"
        and f"dropped 4 spans meant for {url}" in warning
        and len(home.lines("tools")) == 1
    )


def test_kill_9_in_mid_tool(home, model):
    prompt = model.script(
        reply(call("probe", say="one")),
        reply(call("probe", say="two"), call("probe", kill=True), call("probe")),
    )
    home.python(RUN, prompt, status=-signal.SIGKILL)
    assert [line["args"] for line in home.lines("tools")] == [{"say": "one"}, {"say": "two"}]
    (flying,) = (
        line for line in home.run("otel-hermes", "show", "last").stdout.splitlines() if "in flight" in line
    )
    assert "kill=true" in flying


def test_the_gateway_with_concurrent_requests_and_sigterm(home, model, collector):
    port, key = free_port(), "a-key-that-is-long-enough-0123456789"
    settings = {
        "API_SERVER_KEY": key,
        "API_SERVER_PORT": port,
        "API_SERVER_HOST": "127.0.0.1",
        "API_SERVER_ENABLED": "true",
    }

    def ask(n):
        prompt = model.script(reply(call("terminal", command=f"sleep 0.3; echo {n}")), DONE)
        body = json.dumps(
            {"model": "hermes-agent", "messages": [{"role": "user", "content": prompt}]}
        ).encode()
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{port}/v1/chat/completions", body, headers)
        ) as answer:
            return json.load(answer)["choices"][0]["message"]["content"]

    def is_up():
        assert gateway.poll() is None, gateway.communicate()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close() or True
        except OSError:
            return False

    collector.stall = 0.4  # so that spans are still on their way at the signal
    with home.start("hermes", "gateway", "run", OTEL_HERMES_ENDPOINT=collector.url, **settings) as gateway:
        try:
            wait_for(is_up, 90)
            with ThreadPoolExecutor(3) as pool:
                assert list(pool.map(ask, range(3))) == ["done"] * 3
            gateway.terminate()
            gateway.communicate(timeout=90)
        finally:
            gateway.kill()
    assert (
        names(collector) == sorted(WHOLE_TRACE * 3) and len({span.trace_id for span in collector.spans}) == 3
    )


def test_a_cron_job(home, prompt, collector):
    home.python(
        "from cron import jobs; jobs.trigger_job(jobs.create_job(sys.argv[1], 'every 1h')['id'])", prompt
    )
    home.run("hermes", "cron", "tick", OTEL_HERMES_ENDPOINT=collector.url)
    assert names(collector) == WHOLE_TRACE and home.lines("runs")[0]["platform"] == "cron"


def test_forked_workers(home, model, collector):
    prompts = [model.script(reply(call("terminal", command="true")), DONE) for _ in range(3)]
    script = """
        import multiprocessing
        def play(prompt):
            new_agent().run_conversation(prompt)
        play(sys.argv[1])
        worker = multiprocessing.get_context("fork").Process(target=play, args=sys.argv[2:3])
        worker.start()
        worker.join()
        if not (child := os.fork()):
            play(sys.argv[3])
            os._exit(0)
        os.waitpid(child, 0)
    """
    home.python(script, *prompts, OTEL_HERMES_ENDPOINT=collector.url)
    assert (
        names(collector) == sorted(WHOLE_TRACE * 3) and len({span.span_id for span in collector.spans}) == 12
    )


def test_two_profiles_in_one_process(stage, tmp_path, monkeypatch):
    from agent.secret_scope import reset_secret_scope, set_secret_scope
    from hermes_constants import reset_hermes_home_override, set_hermes_home_override

    monkeypatch.delenv("OTEL_HERMES_LOG")
    stage.agent()

    def play(name):
        profile = tmp_path / "profiles" / name
        profile.mkdir(parents=True)
        shutil.copy(stage.home.path / "config.yaml", profile)
        tokens = set_hermes_home_override(str(profile)), set_secret_scope({"BOT_TOKEN": f"private-to-{name}"})
        try:
            stage.agent().run_conversation(
                stage.model.script(reply(call("terminal", command=f"echo {name} private-to-{name}")), DONE)
            )
        finally:
            reset_secret_scope(tokens[1])
            reset_hermes_home_override(tokens[0])
        return profile / "otel-hermes"

    with ThreadPoolExecutor(2) as pool:
        for name, log in zip("ab", pool.map(play, "ab"), strict=True):
            assert [line["args"]["command"] for line in read_lines(log, "tools")] == [
                f"echo {name} [REDACTED]"
            ]
            assert read_lines(log, "runs")[0]["profile"] == name


def test_the_plugin_imports_nothing_heavy_until_an_agent_is_made(home):
    script = """
        from hermes_cli.plugins import discover_plugins
        discover_plugins()
        assert "otel_hermes.plugin" in sys.modules
        print([name for name in ("opentelemetry.trace", "msgspec", "re2") if name in sys.modules])
    """
    assert home.python(script).stdout == "[]\n"


# ---- `hermes plugins install`


def test_the_manifest_agrees_with_the_package():
    import tomllib

    import otel_hermes

    manifest = yaml.safe_load((PROJECT / "otel_hermes" / "plugin.yaml").read_text())
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    assert (manifest["python_dependencies"], manifest["version"]) == (
        project["dependencies"],
        otel_hermes.__version__,
    )


@pytest.mark.slow
def test_a_git_install(tmp_path, model, prompt):
    home, repository = Home(tmp_path, model.url, plugins=()), tmp_path / "otel-hermes.git"
    shutil.copytree(
        PROJECT / "otel_hermes", repository / "otel_hermes", ignore=shutil.ignore_patterns("__pycache__")
    )
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "x"],
    ):
        subprocess.run(["git", *words], cwd=repository, check=True, capture_output=True)
    home.use_python_without("otel_hermes")
    if RELEASE < (0, 22):
        home.run("hermes", "plugins", "install", f"file://{repository}/otel_hermes", "--enable")
    else:  # its installer downloads a Python, so only its security scan is run, and the folder is copied
        scan = """
            from pathlib import Path
            from tools.plugin_guard import scan_plugin
            print(scan_plugin(Path(sys.argv[1])).verdict)
        """
        assert home.python(scan, repository / "otel_hermes").stdout == "safe\n"
        shutil.copytree(repository / "otel_hermes", home.path / "plugins" / "otel-hermes")
        home.plugins = ["otel-hermes"]
        home.configure()
    home.run("hermes", "chat", "-q", prompt)
    assert len(home.lines("tools")) == 1
    assert "No difference" in home.run("hermes", "otel", "replay", "last").stdout

    home.use_python_without("otel_hermes", "rapidfuzz", "filelock")
    home.run("hermes", "chat", "-q", model.script(reply(call("terminal", command="echo again")), DONE))
    assert len(home.lines("tools")) == 3
    assert "rapidfuzz>=" in home.run("hermes", "otel", "diff", "last", "last", status=1).stderr

    home.use_python_without("otel_hermes", "opentelemetry")
    done = home.run("hermes", "-z", "hello")
    (message,) = (line for line in done.stderr.splitlines() if "otel-hermes:" in line)
    assert done.stdout == "done\n" and "pip install" in message and "opentelemetry-sdk>=" in message
