"""Finding the stored timing of each call in a history."""

import json

import pytest
from support.servers import DONE, call, reply

from otel_hermes.hermes.acp import matching, store


def history(*turns):
    """Each turn is a prompt, or the arguments and the result of one call with the id `call_0`."""
    rows = []
    for turn in turns:
        if isinstance(turn, str):
            rows.append({"role": "user", "content": turn})
        else:
            function = {"name": "tool", "arguments": json.dumps({"a": turn[0]})}
            rows.append({"role": "assistant", "tool_calls": [{"id": "call_0", "function": function}]})
            rows.append({"role": "tool", "tool_call_id": "call_0", "content": turn[1]})
    return rows


def matched(then, now):
    """For each call in the history `now`, its place in the history `then`."""
    stored = [each.keys for each in matching.read_history(history(*then))[0]]
    calls, _ = matching.read_history(history(*now))
    matching.match(calls, stored)
    return [call.timing and stored.index(call.timing) for call in calls]


TWIN, LONG = ("x", "same"), "y" * 300


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (["p", TWIN, TWIN], ["p", TWIN, TWIN], [0, 1]),
        (["p", TWIN, "q", TWIN], ["q", TWIN], [1]),
        (["q", TWIN], ["from before the plugin", TWIN, "q", TWIN], [None, 0]),
        (["p", TWIN, TWIN], ["p", TWIN], [None]),
        (["p", (LONG, "long result")], ["p", (LONG[:200] + "...[truncated]", "[pruned]")], [0]),
        (["p", ("x", "1"), ("x", "2")], ["[CONTEXT COMPACTION] summary", ("x", "2")], [1]),
        (["p", ("x", "1")], ["[CONTEXT COMPACTION] summary", ("x", "[pruned]")], [0]),
        (["undone", ("x", "1")], ["from before the plugin", ("x", "2")], [None]),
    ],
)
def test_a_call_has_its_own_timing_or_none(then, now, expected):
    assert matched(then, now) == expected


def test_calls_that_share_an_id_in_one_message_have_none():
    rows = history("p", ("x", "1"), ("y", "2"))
    rows[1]["tool_calls"] += rows.pop(3)["tool_calls"]
    rows[3]["tool_name"] = "tool"
    calls, ends = matching.read_history(rows)
    matching.match(calls, [each.keys for each in calls])
    assert len(ends) == 2 and [each.timing for each in calls] == [None, None]


def test_a_result_that_hermes_does_not_replay_takes_no_place():
    """The second result for one id is replayed only if it names its tool."""
    rows = history("p", ("x", "1"), ("y", "2"), ("z", "3"))
    rows[1]["tool_calls"] += rows.pop(3)["tool_calls"]
    calls, ends = matching.read_history(rows)
    assert ends == [calls[0], calls[2]]


def test_timing_survives_real_compression(stage):
    from hermes_state import SessionDB

    stage.home.configure(compression={"enabled": True, "protect_last_n": 4, "protect_first_n": 3})
    database = SessionDB(stage.home.path / "state.db")
    database.create_session("acp-id", "acp")
    agent = stage.agent(platform="acp", session_id="acp-id", session_db=database)
    agent.context_compressor.tail_token_budget = 1000
    replies = [reply(call("probe", id=f"call_{n % 2}", say=f"{n} words " * 100, times=9)) for n in range(10)]
    replies[8]["usage"] = {"prompt_tokens": 1_900_000, "completion_tokens": 1}
    result = agent.run_conversation(stage.model.script(*replies, DONE), task_id="acp-id")
    calls, _ = matching.read_history(result["messages"])
    stored = store.store_in(stage.home.path).rows("acp-id")
    matching.match(calls, stored)
    asked = [
        json.loads(each["function"]["arguments"])["say"][0]
        for row in result["messages"]
        for each in row.get("tool_calls") or ()
    ]
    assert 0 < len(calls) < 10 and [str(stored.index(each.timing)) for each in calls] == asked
