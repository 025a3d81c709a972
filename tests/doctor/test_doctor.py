"""`doctor`."""

import json


def test_doctor_on_a_healthy_set_up(home, collector):
    (home.path / ".env").write_text(f"OTEL_HERMES_ENDPOINT={collector.url}\nOTEL_HERMES_HEADERS=x-key=abc\n")
    printed = home.run("otel-hermes", "doctor").stdout
    assert "All is well" in printed and collector.spans[0].trace_id in printed and ".env" in printed
    assert "x-key=[REDACTED]" in printed and "abc" not in printed.replace(collector.spans[0].trace_id, "")


def test_doctor_names_each_fault_and_its_fix(home, collectors):
    home.configure(plugins={"enabled": [], "isolation": "host"})
    script = """
        import run_agent
        from otel_hermes import cli
        from tools import delegate_tool
        del delegate_tool._build_child_agent
        sys.exit(cli.main(["doctor", "--json"]))
    """
    faults = {
        "HERMES_SAFE_MODE": 1,
        "OTEL_HERMES_CAPTURE": "lots",
        "OTEL_HERMES_LOG": home.path / "config.yaml" / "x",
    }
    done = home.python(script, status=1, OTEL_HERMES_ENDPOINT=collectors(status=401).url, **faults)
    failed = {each["subject"]: each for each in json.loads(done.stdout)["checks"] if each["status"] == "FAIL"}
    assert set(failed) == {
        "plugin",
        "safe mode",
        "plugin isolation",
        "patch point, subagent",
        "setting",
        "log",
        "export",
    }
    assert all(each["fix"] for each in failed.values()) and "401" in failed["export"]["detail"]


def test_doctor_sees_what_only_replay_needs(home):
    script = """
        import run_agent
        from otel_hermes import cli
        from tools.registry import ToolRegistry
        del ToolRegistry.dispatch
        sys.exit(cli.main(["doctor", "--json"]))
    """
    checks = json.loads(home.python(script, status=1).stdout)["checks"]
    ((subject, detail),) = ((each["subject"], each["detail"]) for each in checks if each["status"] == "FAIL")
    assert subject == "patch point, tool registry in replay" and detail.endswith("replay refuses to start")


def test_without_hermes(home):
    home.use_python_without("run_agent")
    assert "Hermes: not found" in home.run("python", "-m", "otel_hermes", "doctor", status=1).stdout
    assert "Hermes is not installed" in home.run("python", "-m", "otel_hermes", "demo", status=1).stderr
