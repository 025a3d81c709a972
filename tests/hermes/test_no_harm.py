"""Whatever goes wrong on our side, the agent goes on."""

import functools
import inspect
import json
import os
import threading
import time

import pytest
import wrapt
from support.faults import busy_run, ours, replace_point
from support.homes import RELEASE
from support.servers import call, reply, wait_for
from support.stage import verdicts

from otel_hermes import HermesInstrumentor
from otel_hermes.hermes import patching, points, trigger
from otel_hermes.log import layout
from otel_hermes.log.automatic import DayLog
from otel_hermes.otel.metrics import MetricSpanProcessor
from otel_hermes.otel.openers import OwnSpanOpener
from otel_hermes.otel.span_sender import SpanSender


def test_this_hermes_has_every_patch_point(stage):
    assert [
        place.name
        for place in points.needed(spending=True, acp=True, replay=True)
        if not patching.resolve(place)
    ] == []


@pytest.mark.parametrize("point", points.CORE, ids=lambda point: point.name)
def test_each_patch_point_missing(stage, tool, monkeypatch, caplog, point):
    replace_point(monkeypatch, point.name, targets=("run_agent:AIAgent.moved_away",))
    result = busy_run(stage, tool)
    assert ["moved_away" in each for each in ours(caplog)] == [True] * point.applies()
    if point.name != "run":
        outcomes = [outcome for outcome, _ in verdicts(result)]
        assert (outcomes[0], outcomes[2:5]) == ("success", ["success"] * 3)
        assert outcomes[1] in ("blocked", "error")


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (DayLog, "write"),
        (OwnSpanOpener, "open"),
        (OwnSpanOpener, "open_root"),
        (SpanSender, "on_end"),
        (MetricSpanProcessor, "on_end"),
    ],
)
def test_a_fault_in_one_outlet_leaves_the_dict_whole(stage, tool, monkeypatch, faults, caplog, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    assert len(busy_run(stage, tool)["tool_call_log"]) == 6
    assert len(ours(caplog)) == 1 and faults.popitem()[1].startswith("ZeroDivisionError")


@pytest.mark.parametrize("trouble", ["full", "not a folder"])
def test_a_log_that_cannot_be_written(stage, tool, caplog, trouble):
    if trouble == "full":
        stage.log.mkdir()
        for kind in ("tools", "runs"):
            (stage.log / layout.file_name(kind, layout.day_of(time.time()))).symlink_to("/dev/full")
    else:
        stage.log.write_text("")
    assert len(busy_run(stage, tool)["tool_call_log"]) == 6
    (warning,) = ours(caplog)
    assert ("No space" if trouble == "full" else "Not a directory") in warning


def test_uninstrument_restores_everything(stage):
    def attributes():
        places = filter(None, map(patching.resolve, (trigger.FIRST_AGENT, *points.CORE, *points.REQUESTS)))
        return [(vars(owner).get(name), inspect.getattr_static(owner, name)) for owner, name in places]

    stage.agent()
    HermesInstrumentor().uninstrument()
    bare = attributes()
    assert not any(isinstance(found, wrapt.FunctionWrapper) for _, found in bare)
    agent = stage.agent()
    HermesInstrumentor().instrument()
    HermesInstrumentor().instrument()
    assert (
        len(stage.run(reply(call("probe")), agent=agent)["tool_call_log"]) == len(stage.lines("tools")) == 1
    )
    HermesInstrumentor().uninstrument()
    assert all(a is c and b is d for (a, b), (c, d) in zip(attributes(), bare, strict=True))
    assert not HermesInstrumentor().is_instrumented_by_opentelemetry
    wait_for(
        lambda: not [thread for thread in threading.enumerate() if thread.name.startswith("otel-hermes")]
    )


def test_another_wrapper_on_top_of_ours(stage):
    from run_agent import AIAgent

    agent, seen, inner = stage.agent(), [], vars(AIAgent)["run_conversation"]

    @functools.wraps(inner)
    def theirs(self, *args, **kwargs):
        seen.append(args)
        return inner.__get__(self)(*args, **kwargs)

    AIAgent.run_conversation = theirs
    try:
        stage.run(reply(call("probe")), agent=agent)
        HermesInstrumentor().uninstrument()
        assert "metadata" not in agent.run_conversation("hello")
        HermesInstrumentor().instrument()
        stage.run(reply(call("probe")), agent=agent)
        assert (len(seen), len(stage.lines("tools"))) == (3, 2)
    finally:
        HermesInstrumentor().uninstrument()
        AIAgent.run_conversation = inner.__wrapped__


def test_lone_surrogates_everywhere(stage, tool, monkeypatch):
    @tool
    def odd(_):
        return '{"error": "bad \ud800 text"}'

    monkeypatch.setenv("OTEL_HERMES_CAPTURE", "all")
    calls = (
        call("odd", id="id\ud800"),
        call("zzqq\ud800xx"),
        call("probe", {"key \udfff": "\ud800"}),
        call("probe"),
    )
    result = stage.run(*map(reply, calls))
    # Before 0.19, Hermes itself fails on such arguments.
    odd_arguments = ("success", None) if RELEASE >= (0, 19) else ("skipped", "aborted")
    assert verdicts(result) == [
        ("error", "tool_error"),
        ("error", "unknown_tool"),
        odd_arguments,
        ("success", None),
    ]


def test_a_huge_result_and_an_image(stage, tool, monkeypatch):
    @tool
    def huge(_):
        return json.dumps(
            {"picture": "data:image/png;base64," + "QUJD" * 100_000, "rows": "row " * 2_500_000, "n": 1}
        )

    monkeypatch.setenv("OTEL_HERMES_CAPTURE", "all")
    result = stage.run(reply(call("huge")))
    assert len(result["tool_call_log"][0].response) > 10_000_000
    (line,) = stage.lines("tools")
    logged = json.loads(line["result"])
    assert (logged["picture"], logged["n"], line["truncated"]) == ("[image/png, 300000 bytes]", 1, ["result"])
    assert len(line["result"]) <= 1_000_000 and len(stage.collector.wire) < 40_000


def test_deeply_nested_arguments(stage):
    result = stage.run(reply(call("probe", '{"a":' * 300 + "1" + "}" * 300)))
    assert len(result["tool_call_log"]) == 1 and stage.lines("tools")[0]["truncated"] == ["args"]


def test_nothing_is_written_to_the_environment_or_stdout(stage, capfd):
    agent = stage.agent()
    before = {name: value for name, value in os.environ.items() if not name.startswith(("HERMES", "PYTEST"))}
    capfd.readouterr()
    stage.run(agent=agent)
    assert {
        name: value for name, value in os.environ.items() if not name.startswith(("HERMES", "PYTEST"))
    } == before
    assert "otel" not in capfd.readouterr().out
