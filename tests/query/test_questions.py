"""Questions to the log, from Python. `tests/cli` covers them through the commands."""

import pytest
from support.homes import FIXTURES

from otel_hermes.log.source import Source
from otel_hermes.query import runs, stats
from otel_hermes.query.calls import Search
from otel_hermes.query.filters import CallFilter, RunFilter
from otel_hermes.query.steps import steps
from otel_hermes.query.summaries import summarize_runs


@pytest.fixture
def source():
    return Source(FIXTURES / "log-v1")


def test_runs_by_session_and_by_period(source):
    killed, child, first = summarize_runs(source, RunFilter())
    assert (first.calls, first.errors, child.parent_run_id) == (9, 2, first.run_id)
    assert list(summarize_runs(source, RunFilter(session=first.session_id))) == [first]
    assert list(summarize_runs(source, RunFilter(since=child.started_at, until=killed.started_at))) == [child]


def test_calls_by_filter_and_by_order(source):
    assert [call.name for call in Search(source, CallFilter(outcomes=["error"])).all()] == [
        "parallel_probe",
        "zzqqxx",
    ]
    probes = Search(source, CallFilter(tools=["*probe"]), run="ea77")
    assert probes.latest(2) == list(probes.all())[-2:]
    assert probes.slowest(1)[0].duration_ms == max(call.duration_ms or 0 for call in probes.all())


def test_stats_of_one_session(source):
    found = stats.gather(source, RunFilter(session=runs.load(source, "ea77").start.session_id))
    assert (found.tools[0].tool, found.tools[0].count) == ("probe", 4)
    assert [(model.runs, model.total_tokens) for model in found.models] == [
        (2, 770 + 220)
    ]  # with its subagent


def test_what_a_call_started_is_below_it(source):
    assert [(depth, type(step).__name__) for depth, step in steps(runs.load(source, "ea77")) if depth] == [
        (1, "LoggedCall"),
        (1, "LoggedRun"),
        (2, "ModelRequest"),
        (2, "LoggedCall"),
        (2, "ModelRequest"),
    ]
