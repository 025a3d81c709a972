"""`doctor` on a running gateway."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import urllib.request

import msgspec
import psutil
import pytest
from support.homes import RELEASE
from support.servers import DONE, call, free_port, reply, wait_for

from otel_hermes.hermes import status

KEY = "a-key-that-is-long-enough-0123456789"


@contextlib.contextmanager
def gateway(home, **variables):
    """A real one. `ask` gives it a prompt."""
    port = free_port()
    api = {"KEY": KEY, "PORT": port, "HOST": "127.0.0.1", "ENABLED": "true"}
    (home.path / ".env").write_text("".join(f"API_SERVER_{name}={value}\n" for name, value in api.items()))

    def is_up():
        assert process.poll() is None, process.communicate()
        with contextlib.suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close() or True

    def ask(prompt):
        body = json.dumps({"messages": [{"role": "user", "content": prompt}]}).encode()
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/chat/completions", body, headers)
        urllib.request.urlopen(request).close()

    with home.start("hermes", "gateway", "run", **variables) as process:
        try:
            wait_for(is_up, 90)
            process.ask = ask
            yield process
        finally:
            process.kill()


def about_the_gateway(done):
    checks = json.loads(done.stdout)["checks"]
    return [f"{each['status']} {each['detail']}" for each in checks if each["subject"].startswith("gateway")]


def doctor(home, **variables):
    return about_the_gateway(home.run("otel-hermes", "doctor", "--json", status=None, **variables))


def test_a_gateways_settings_points_and_exporter_until_it_dies(home, model, collectors):
    collector, refusing = collectors(), collectors(status=401)
    own = {
        "OTEL_HERMES_CAPTURE": "all",
        "OTEL_HERMES_ENDPOINT": collector.url,
        "OTEL_HERMES_HEADERS": "x-key=hunter2",
        "OTEL_HERMES_LOG_MAX_MB": "lots",
    }
    shell = {"OTEL_HERMES_CAPTURE": "none", "OTEL_HERMES_HEADERS": "x-key=other", "OTEL_HERMES_LOG": "off"}

    def export():
        return status.read_all(home.path)[0].export

    with gateway(home, **own) as process:
        process.ask(model.script(reply(call("terminal", command="true")), DONE))
        wait_for(lambda: status.read_all(home.path) and export().delivered == 4)
        running, problem, patched, *settings, exported = doctor(
            home, OTEL_HERMES_ENDPOINT=collector.url, **shell
        )
        assert running.startswith(f"ok pid {process.pid} is running, with otel-hermes")
        assert problem.startswith("FAIL") and "'lots' is not a positive number" in problem
        assert "took: first agent" in patched and "tool middleware" in patched
        assert settings == [
            "note OTEL_HERMES_CAPTURE=all, but this shell has it set to none",
            f"ok OTEL_HERMES_ENDPOINT={collector.url}",
            "note OTEL_HERMES_HEADERS=[REDACTED], but this shell has another value",
            "note OTEL_HERMES_LOG is unset, but this shell has it set to off",
            "note OTEL_HERMES_LOG_MAX_MB=lots, but this shell has it unset",
        ]
        assert exported == f"ok to {collector.url}/v1/traces: 4 spans delivered, 0 waiting, 0 dropped"

        with_secrets = refusing.url.replace("//", "//me:hunter3@") + "/hunter4"
        (home.path / ".env").write_text(
            f"OTEL_HERMES_ENDPOINT={with_secrets}\nOTEL_TRACES_SAMPLER=always_on\n"
        )
        process.ask(model.script(DONE))
        wait_for(lambda: export().failure)
        (home.path / ".env").write_text(
            f"OTEL_HERMES_ENDPOINT={with_secrets}\nOTEL_TRACES_SAMPLER=always_off\n"
        )
        process.ask(model.script(DONE))
        wait_for(lambda: export().dropped == 4)  # the old sampler is still in force
        with_a_daemon = """
            import acp_adapter
            acp_adapter.__path__.append(os.getcwd())
            from otel_hermes import cli
            cli.main(["doctor", "--json"])
        """
        (home.work / "gateway_server.py").touch()
        said = about_the_gateway(home.python(with_a_daemon, **shell))
        assert (
            said[-1].startswith(f"FAIL to {refusing.url}/[REDACTED]/v1/traces: 0 spans") and "401" in said[-1]
        )
        assert "FAIL OTEL_HERMES_LOG is unset, but this shell has it set to off" in said
        assert "FAIL OTEL_TRACES_SAMPLER=always_on, but .env has it set to always_off" in said
        (file,) = (home.path / "otel-hermes-status").iterdir()
        assert file.stat().st_mode & 0o777 == 0o600
        assert not any(secret in file.read_text() for secret in ("hunter", KEY))

        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # it is dead, and still has its pid
        assert file.exists() and doctor(home) == ["ok none is running"]


def test_a_gateway_that_started_before_the_plugin_was_enabled(home):
    home.plugins = ()
    home.configure()
    with gateway(home) as process:
        home.plugins = ("otel-hermes",)
        home.configure()
        printed = home.run("otel-hermes", "doctor", status=1).stdout
    assert f"FAIL gateway: pid {process.pid} is running, but the plugin is not loaded there" in printed
    assert "hermes gateway restart" in printed and "1 of" in printed


@pytest.mark.skipif(RELEASE < (0, 19), reason="this gateway does not say which profiles it serves")
def test_a_profile_that_the_default_gateway_serves(home):
    (profile := home.path / "profiles" / "work").mkdir(parents=True)
    shutil.copy(home.path / "config.yaml", profile)
    home.configure(gateway={"multiplex_profiles": True})
    with gateway(home) as process:
        wait_for(lambda: "work" in (home.path / "gateway_state.json").read_text())
        said = doctor(home, HERMES_HOME=profile)
    assert f"pid {process.pid} " in said[0] and not any(each.startswith("FAIL") for each in said)


def test_a_lock_that_cannot_be_opened_costs_no_other_check(home):
    (home.path / "gateway.lock").mkdir()
    (said,) = about_the_gateway(home.run("otel-hermes", "doctor", "--json"))
    assert said.startswith("note Hermes cannot tell whether one is running: IsADirectoryError")


def test_only_a_live_processs_own_file_counts(tmp_path):
    alive = status.Status(os.getpid(), psutil.Process().create_time(), "gateway", "9.0")
    status.write(tmp_path, alive)
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        created_at = psutil.Process(gone.pid).create_time()
    status.write(tmp_path, status.Status(gone.pid, created_at, "gateway", "9.0"))
    folder = tmp_path / "otel-hermes-status"
    for name, changes in {
        "reused": {"created_at": 1.0},
        "negative": {"pid": -1},
        "huge": {"pid": 2**62},
    }.items():
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(msgspec.structs.replace(alive, **changes)))
    for name, text in {"empty": "", "torn": '{"pid": 1', "list": "[]"}.items():
        (folder / f"{name}.json").write_text(text)
    assert status.read_all(tmp_path) == [alive]
    status.remove_stale(tmp_path)
    assert os.listdir(folder) == [f"{os.getpid()}.json"]
