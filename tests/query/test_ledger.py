"""Tokens and cost, added up from lines."""

import tempfile
from pathlib import Path

import msgspec

from otel_hermes.log.source import Source
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.model.usage import Usage
from otel_hermes.query import stats
from otel_hermes.query.filters import RunFilter


def start(run_id="r", **more):
    return RunStart(run_id=run_id, started_at=1.0, **more)


def request(model, tokens, cost=None, run_id="r", kind=ModelRequest, **more):
    spent = {"usage": Usage(total_tokens=tokens), "estimated_cost_usd": cost}
    return kind(run_id=run_id, started_at=1.0, ended_at=2.0, model=model, **spent, **more)


def end(run_id="r", **totals):
    return RunEnd(run_id=run_id, ended_at=2.0, metadata=Totals(**totals))


def added_up(*days, **wanted):
    with tempfile.TemporaryDirectory() as folder:
        for day, lines in enumerate(days, 1):
            Path(folder, f"runs-2020-01-0{day}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(lines))
        found = stats.gather(Source(Path(folder)), RunFilter(**wanted))
    rows = {row.model: (row.runs, row.total_tokens, row.estimated_cost_usd) for row in found.models}
    return rows, (found.total.total_tokens, found.total.estimated_cost_usd)


def test_a_late_request_counts_once_and_its_run_too():
    late = request("a", 5, 0.25, kind=AuxiliaryRequest, task="title_generation")
    lines = start(), request("a", 10, 1.0), end(model="a", total_tokens=10, estimated_cost_usd=1.0), late
    assert added_up(lines) == ({"a": (1, 15, 1.25)}, (15, 1.25))


def test_an_unfinished_run_has_a_cost():
    assert added_up([start(), request("a", 10, 1.0)])[1] == (10, 1.0)


def test_a_run_with_no_requests_on_record():
    title = request("b", 5, 0.25, kind=AuxiliaryRequest, task="title_generation")
    lines = start(), title, end(model="a", total_tokens=10, estimated_cost_usd=1.0)
    assert added_up(lines) == ({"a": (1, 10, 1.0), "b": (1, 5, 0.25)}, (15, 1.25))


def test_an_auxiliary_request_that_found_no_model_has_no_row():
    unsent = request(None, None, kind=AuxiliaryRequest, task="compression", error_type="RuntimeError")
    assert added_up([start(), request("a", 10), unsent])[0] == {"a": (1, 10, None)}


def test_a_log_with_a_cost_for_the_whole_run_only():
    last = end(model="b", estimated_cost_usd=1.0)
    assert added_up([start(), request("a", 10), request("b", None), last])[0] == {
        "a": (1, 10, 1.0),
        "b": (1, None, None),
    }
    rows, total = added_up([start(), request("a", 10), request("b", 5), last])
    assert (rows["a + b"], rows["b"], total) == ((1, None, 1.0), (1, 5, None), (15, 1.0))


def test_an_offline_replay_counts_nowhere_and_a_live_one_apart():
    real = start(), request("a", 10, 1.0), end(model="a")
    offline = start("o", kind="replay"), request("a", None, run_id="o"), end("o", model="a")
    live = start("l", kind="replay"), request("a", 5, 0.5, "l"), end("l", model="a")
    assert added_up([*real, *offline]) == added_up(real)
    assert added_up([*real, *live]) == ({"a": (1, 10, 1.0), "a (replay)": (1, 5, 0.5)}, (15, 1.5))


def test_a_session_has_its_subagents_of_any_depth_and_day():
    def run(run_id, session, parent=None):
        return [start(run_id, session_id=session, parent_run_id=parent), request("a", 10, run_id=run_id)]

    days = (
        run("r", "mine") + run("x", "other"),
        run("c", "s1", "r") + run("g", "s2", "c") + run("y", "s3", "x"),
    )
    assert added_up(*days, session="mine")[0] == {"a": (3, 30, None)}


def test_a_run_whose_requests_have_no_usage_has_its_totals():
    lines = start(imported=True), request("a", None), end(model="a", total_tokens=10, estimated_cost_usd=1.0)
    assert added_up(lines) == ({"a": (1, 10, 1.0)}, (10, 1.0))
