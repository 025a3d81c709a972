"""Each finished operation is one whole span, handed to the run's span processors."""

import json
import math
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter_ns as now

import pytest
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind, StatusCode

from otel_hermes.base.times import nanoseconds, rfc3339
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.usage import Usage
from otel_hermes.recording.calls import Verdict
from otel_hermes.recording.fold import FoldingSpanProcessor
from otel_hermes.recording.log_writer import LogSpanProcessor

SECRET = "ghp_" + "a1B2" * 9
OK = Verdict("success")


def ask(run, name="tool", **args):
    run.add_message("")
    return run.ask(LoggedCall(name=name, args=args))


def request(run, **usage):
    sent = run.begin_request("a-model", time.perf_counter_ns())
    sent.record.usage = Usage(**usage)
    run.end_request(sent, now())


def test_processors_get_whole_spans_whatever_is_captured(recorder):
    run = recorder.start(OTEL_HERMES_CAPTURE="none", OTEL_HERMES_LOG_CAPTURE="none")
    request(run, input_tokens=7)
    call = ask(run, key=SECRET)
    call.start()
    call.settle(Verdict("error", "tool_error", f"bad {SECRET}"), "x" * 100_000)
    keys = run.finish(True)

    chat, tool, agent = recorder.spans
    assert [(isinstance(span, ReadableSpan), span.name, span.kind) for span in recorder.spans] == [
        (True, "chat a-model", SpanKind.CLIENT),
        (True, "execute_tool tool", SpanKind.INTERNAL),
        (True, "invoke_agent hermes", SpanKind.INTERNAL),
    ]
    assert chat.parent == tool.parent == agent.context and agent.parent is None
    assert agent.start_time <= chat.start_time < chat.end_time and tool.end_time <= agent.end_time + 1000
    assert tool.attributes["gen_ai.tool.call.arguments"] == {"key": SECRET}
    assert len(tool.attributes["gen_ai.tool.call.result"]) == 100_000
    assert (tool.status.status_code, tool.status.description) == (StatusCode.ERROR, f"bad {SECRET}")
    assert json.loads(tool.to_json())["attributes"] == tool.attributes
    assert agent.attributes["gen_ai.usage.input_tokens"] == keys["metadata"].input_tokens == 7


def test_the_dict_the_line_and_the_span_have_the_same_times(recorder):
    run = recorder.start()
    for n in range(300):
        call = ask(run)
        call.start()
        call.stopped = call.started + n * 337  # from no time at all to a tenth of a millisecond
        call.settle(OK, "")
    keys = run.finish(True)
    for entry, line, span in zip(
        keys["tool_call_log"], recorder.lines("tools"), recorder.spans[:-1], strict=True
    ):
        times = nanoseconds(line["started_at"]), nanoseconds(line["ended_at"])
        assert (span.start_time, span.end_time) == times
        assert (entry.started_at, entry.completed_at) == tuple(map(rfc3339, times))
        assert entry.duration_ms == line["duration_ms"] == (times[1] - times[0]) / 1e6 > 0
    assert recorder.lines("runs")[-1]["metadata"] == keys["metadata"]


def test_the_dict_has_what_exported_spans_lack(recorder):
    run = recorder.start()
    request(run, total_tokens=50)  # some providers report nothing else
    ask(run, odd=[math.inf, "\ud800", 10**40]).settle(OK, None)
    run.end.metadata.session_id = "after compression"
    keys = run.finish(True)
    assert (keys["metadata"].total_tokens, keys["metadata"].session_id) == (50, "after compression")
    assert keys["tool_call_log"][0].arguments == {"odd": [math.inf, "\ud800", 10**40]}
    exported = recorder.spans[-1].for_export(None).attributes
    assert exported["gen_ai.conversation.id"] == "first session"
    assert not {50, "after compression"} & set(exported.values())


def test_the_first_verdict_wins_among_threads(recorder):
    run = recorder.start()
    calls = [ask(run) for _ in range(50)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: [call.settle(Verdict("error", f"kind {n}"), None) for call in calls], range(4))
        )
    entries = run.finish(True)["tool_call_log"]
    assert len(entries) == len(recorder.spans) - 1 == 50
    assert [line["error_type"] for line in recorder.lines("tools")] == [entry.error_type for entry in entries]


def test_a_call_that_ends_after_the_run_reaches_all_but_the_dict(recorder):
    run = recorder.start()
    outer = ask(run)
    outer.start()
    inner = outer.ask_nested("late", {})
    outer.settle(OK, "")
    keys = run.finish(True)
    inner.settle(OK, "")
    assert [entry.tool_name for entry in keys["tool_call_log"]] == ["tool"]
    assert (recorder.lines("tools")[-1]["name"], recorder.spans[-1].parent) == (
        "late",
        outer.span.ids,
    )
    assert recorder.lines("runs")[-1]["outcomes"] == {"success": 1}


def test_a_request_that_ends_after_the_run_changes_no_total(recorder):
    run = recorder.start()
    late = run.begin_request("a-model", time.perf_counter_ns())
    request(run, input_tokens=7)
    run.finish(True)
    late.record.usage = Usage(input_tokens=100)
    run.end_request(late, now())
    assert recorder.spans[1].attributes["gen_ai.usage.input_tokens"] == 7


def test_ctrl_c_while_a_line_is_written_settles_no_call_twice(recorder, monkeypatch):
    def pressed(*_):
        raise KeyboardInterrupt

    run = recorder.start()
    call = ask(run)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LogSpanProcessor, "on_end", pressed)
        call.settle(OK, "")
    call.settle(Verdict("error", "cancelled"), None)
    assert [entry.outcome for entry in run.finish(False)["tool_call_log"]] == ["success"]


def test_a_chunk_after_its_request_has_ended_changes_no_span(recorder):
    run = recorder.start()
    sent = run.begin_request("a-model", time.perf_counter_ns())
    run.end_request(sent, now())
    sent.note_chunk()
    assert "gen_ai.response.time_to_first_chunk" not in recorder.spans[0].attributes


def test_a_total_that_no_request_reported_is_unknown_everywhere(recorder):
    run = recorder.start()
    request(run, input_tokens=10)
    request(run, output_tokens=5)
    metadata = run.finish(True)["metadata"]
    assert metadata.total_tokens is None and metadata == recorder.lines("runs")[-1]["metadata"]


def test_a_finished_run_lets_go_of_its_content(recorder):
    class Text(str):
        pass

    run, said, argument = recorder.start(), Text("said"), Text("an argument")
    held = [weakref.ref(said), weakref.ref(argument)]
    run.add_message(said)
    run.ask(LoggedCall(name="tool", args={}, raw_arguments=argument)).settle(OK, "")
    del said, argument
    assert all(each() for each in held)
    run.finish(True)
    recorder.spans.clear()
    assert not any(each() for each in held)


def test_an_inner_calls_result_is_not_kept_until_the_end(recorder):
    class Text(str):
        pass

    run, result = recorder.start(), Text("a large result")
    held, outer = weakref.ref(result), ask(run)
    outer.start()
    outer.ask_nested("inner", {}).settle(OK, result)
    del result
    assert recorder.spans.pop().record.result is held()
    assert held() is None


def test_a_call_cancelled_while_it_awaits_approval(recorder):
    run = recorder.start()
    call = ask(run)
    call.start()
    call.begin_approval_wait()
    call.stopped = call.waiting_since + 5 * 10**6
    call.settle(Verdict("error", "cancelled"), None)
    (entry,) = run.finish(False)["tool_call_log"]
    assert 5 == entry.approval_wait_ms <= entry.duration_ms


@pytest.mark.parametrize(
    ("broken", "name"),
    [(FoldingSpanProcessor, "the result"), (LogSpanProcessor, "the log")],
)
def test_a_fault_in_one_processor_costs_no_other_its_spans(recorder, monkeypatch, faults, broken, name):
    monkeypatch.setattr(broken, "on_end", lambda *_: 1 / 0)
    run = recorder.start()
    ask(run).settle(OK, "")
    keys = run.finish(True)
    assert faults.pop(name).startswith("ZeroDivisionError") and len(recorder.spans) == 2
    assert len(recorder.lines("tools")) == (broken is not LogSpanProcessor)
    assert keys is None if broken is FoldingSpanProcessor else len(keys["tool_call_log"]) == 1
