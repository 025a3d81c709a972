"""Injects faults into patch points."""

import dataclasses
import inspect
import json

from otel_hermes import HermesInstrumentor
from otel_hermes.hermes import points
from support.homes import TODO
from support.servers import DONE, call, reply


def ours(caplog):
    return [message for message in caplog.messages if message.startswith("otel-hermes")]


def breaking(before, when):
    """A point's observer that raises `when` "before" or "after" Hermes' function."""

    def then_break(after):
        def broken_after(*outcome):
            if after:
                after(*outcome)
            raise RuntimeError("injected")

        return broken_after

    def begin(*args):
        if when == "before":
            raise RuntimeError("injected")
        return before(*args)

    async def broken_coroutine(*args):
        return then_break(await begin(*args))

    return broken_coroutine if inspect.iscoroutinefunction(before) else lambda *args: then_break(begin(*args))


def replace_point(monkeypatch, name, **changes):
    HermesInstrumentor().uninstrument()
    changed = tuple(
        dataclasses.replace(each, **changes) if each.name == name else each for each in points.CORE
    )
    monkeypatch.setattr(points, "CORE", changed)
    HermesInstrumentor().instrument()


def busy_run(stage, tool):
    """A run with calls of every kind. Checks that Hermes did all of its work, once."""
    ran = []

    @tool
    def counting(args):
        ran.append(args["n"])
        return json.dumps({"n": args["n"]})

    agent = stage.agent()
    replies = (
        reply(call("counting", n=1), call("counting", n=2, veto=1), call(TODO)),
        reply(call("parallel_probe", say="a"), call("parallel_probe", say="b")),
        reply(call("zzqqxx")),
    )
    result = agent.run_conversation(stage.model.script(*replies, DONE))
    assert (ran, result["final_response"]) == ([1], "done")
    assert [row["role"] for row in result["messages"]].count("tool") == 6
    return result
