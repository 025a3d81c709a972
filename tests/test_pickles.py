"""Pickles name the modules of the release that wrote them. The fixtures are never regenerated."""

import pickle

import pytest
from support.homes import FIXTURES

from otel_hermes import AuxiliaryUsage, ContentSegment, RunMetadata, ToolCallResult, load_tool_log


@pytest.fixture(params=sorted(FIXTURES.glob("pickles-*")), ids=lambda folder: folder.name)
def unpickle(request):
    return lambda name: pickle.loads((request.param / f"{name}.pickle").read_bytes())


def test_last_run(unpickle):
    keys = unpickle("last_run")
    said, vetoed = keys["tool_call_log"]
    assert (type(said), type(keys["metadata"]), type(keys["content_segments"][0])) == (
        ToolCallResult,
        RunMetadata,
        ContentSegment,
    )
    assert (said.arguments, said.response, vetoed.outcome) == ({"say": "café"}, '{"said": "café"}', "blocked")
    assert (keys["metadata"].total_tokens, keys["content_segments"][-1].content) == (220, "done")


def test_metadata_with_an_auxiliary_request():
    totals = pickle.loads((FIXTURES / "metadata-with-auxiliary.pickle").read_bytes())
    (used,) = totals.auxiliary
    assert (type(used), used.task, used.total_tokens) == (AuxiliaryUsage, "plugin", 110)
    assert totals.billed_cost_usd == 0.002


def test_load_tool_log(unpickle):
    calls = unpickle("load_tool_log")
    assert calls == load_tool_log(FIXTURES / "log-v1")
    assert (calls[0].ok, calls[0].meta["seq"], calls[0].type, calls[0].v) == (False, 1, None, 1)


def test_replay(unpickle):
    done = unpickle("replay")
    (difference,) = done.differences
    assert (done.same, done.final_response, done.tool_call_log[0].response) == (
        False,
        "done",
        '{"said": "tea"}',
    )
    assert (difference.title, difference.changes[0].path) == ("call 0 (probe)", "result.said")
    assert "    - café\n    + tea" in str(done)
