"""Hermes' modules under their old and their new names."""

import json
import subprocess
import sys

import pytest
from support.homes import SUPPORT
from support.servers import DONE, call, reply

SCRIPT = """
    import inspect, wrapt
    tests, alias, order, prompt = sys.argv[1:]
    sys.path.append(tests)
    from support import moved
    moved.move(copies=alias == "copy")
    from otel_hermes import HermesInstrumentor

    if order == "in code, after the agent":
        agent = new_agent()
    if order != "as a plugin":
        HermesInstrumentor().instrument()
    if order != "in code, after the agent":
        agent = new_agent()
    result = agent.run_conversation(prompt)
    import acp_adapter.server

    from otel_hermes.hermes import points
    def wrappers(place):
        for target in place.targets:
            module, _, path = target.partition(":")
            owner = sys.modules.get(f"hermes_agent.{module}" if moved.has_moved(module) else module)
            for name in path.split("."):
                owner = inspect.getattr_static(owner, name, None)
            if owner is not None:
                count = 0
                while isinstance(owner, wrapt.FunctionWrapper):
                    owner, count = owner.__wrapped__, count + 1
                return count

    HermesInstrumentor().instrument()
    counts = {place.name: wrappers(place) for place in points.needed(acp=True)}
    print(json.dumps([type(agent).__module__, result["tool_call_log"], counts]))
"""


@pytest.mark.parametrize(
    ("alias", "order"),
    [("same", "as a plugin"), ("copy", "in code, first"), ("same", "in code, after the agent")],
)
def test_each_point_is_patched_once_after_the_move(home, model, alias, order):
    if order != "as a plugin":
        home.plugins = ()
        home.configure()
    code = "from hermes_tools import terminal\nterminal('true')"
    prompt = model.script(
        reply(call("terminal", command="true")), reply(call("execute_code", code=code)), DONE
    )
    done = home.python(SCRIPT, SUPPORT.parent, alias, order, prompt)
    module, entries, counts = json.loads(done.stdout.splitlines()[-1])
    assert module == "hermes_agent.run_agent"
    assert len(counts) > 15 and counts == dict.fromkeys(counts, 1)
    assert [(each["outcome"], each["duration_ms"] > 0) for each in entries] == [("success", True)] * 2
    assert [line["name"] for line in home.lines("tools")] == ["terminal", "terminal", "execute_code"]
    assert home.lines("runs")[0]["versions"]["hermes"] and "otel-hermes:" not in done.stderr


def test_a_users_own_package_named_hermes_agent_is_left_alone(home, model):
    (package := home.work / "hermes_agent").mkdir()
    (package / "run_agent.py").write_text("open('ran', 'w')")
    (package / "model_tools.py").write_text("def handle_function_call(): pass")
    script = """
        sys.path.append(os.getcwd())
        from hermes_agent import model_tools
        own = model_tools.handle_function_call
        new_agent().run_conversation(sys.argv[1])
        assert model_tools.handle_function_call is own and not os.path.exists("ran")
    """
    done = home.python(script, model.script(reply(call("probe")), DONE))
    assert len(home.lines("tools")) == 1 and "otel-hermes:" not in done.stderr


def test_the_hook_does_not_wait_for_a_package_that_another_thread_is_importing(tmp_path):
    """A finder holds the import lock, which that thread needs to go on."""
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow" / "__init__.py").write_text("import time; time.sleep(0.5); import colorsys")
    (tmp_path / "slow" / "part.py").touch()
    script = """if True:
        import sys, threading, time
        from otel_hermes.hermes import imports
        imports.when_imported("slow.part", lambda: print("called"))
        threading.Thread(target=__import__, args=["slow"], daemon=True).start()
        while "slow" not in sys.modules:
            time.sleep(0.001)
        import slow.part
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=30) == b"called\n"
