"""The fold, on spans from a plain SDK tracer."""

import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from otel_hermes import RunMetadata, ToolCallResult
from otel_hermes.recording.fold import FoldingSpanProcessor

NOON = 1_798_200_000 * 10**9  # 2026-12-25T12:00:00Z
MS = 10**6


class Spans:
    def __init__(self):
        self.runs = []
        self.fold = FoldingSpanProcessor(self.runs.append)
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(self.fold)
        self._tracer = provider.get_tracer("plain")

    def start(self, operation, parent=None, at=0, attributes=None):
        attributes = {"gen_ai.operation.name": operation, **(attributes or {})}
        context = parent and trace.set_span_in_context(parent)
        return self._tracer.start_span(operation, context, attributes=attributes, start_time=NOON + at * MS)

    def tool(self, parent, seq, name):
        return self.start("execute_tool", parent, 0, {"gen_ai.tool.name": name, "hermes.tool.seq": seq})

    def names(self):
        return [[entry.tool_name for entry in run.tool_call_log] for run in self.runs]


@pytest.fixture
def spans():
    return Spans()


def hex_id(span):
    return f"{span.get_span_context().span_id:016x}"


def test_a_whole_run(spans):
    run = spans.start("invoke_agent", attributes={"hermes.run.id": "r1", "gen_ai.conversation.id": "s1"})
    spans.start("chat", run).end()
    slow = spans.start(
        "execute_tool",
        run,
        100,
        {
            "gen_ai.tool.name": "terminal",
            "gen_ai.tool.call.id": "a",
            "gen_ai.tool.call.arguments": json.dumps({"command": "make", "env": {"CI": [1]}}),
            "gen_ai.tool.call.result": "no rule",
            "hermes.tool.outcome": "error",
            "hermes.tool.error_type": "exit_code",
            "hermes.tool.duration_ms": 1250.0,
            "hermes.tool.approval_wait_ms": 200.0,
            "hermes.tool.seq": 0,
            "hermes.turn": 1,
        },
    )
    rejected = spans.start(
        "execute_tool",
        run,
        150,
        {
            "gen_ai.tool.name": "patch",
            "hermes.tool.raw_arguments": "{bad",
            "hermes.tool.outcome": "retry",
            "hermes.tool.error_type": "invalid_arguments",
            "hermes.tool.seq": 1,
            "hermes.turn": 1,
        },
    )
    rejected.end(NOON + 150 * MS)
    slow.end(NOON + 1350 * MS)
    run.set_attributes(
        {
            "gen_ai.request.model": "m",
            "gen_ai.provider.name": "p",
            "gen_ai.usage.input_tokens": 200,
            "gen_ai.usage.output_tokens": 20,
            "gen_ai.usage.cache_read.input_tokens": 80,
            "gen_ai.usage.cache_write.input_tokens": 0,
            "hermes.run.turns": 2,
            "hermes.run.cost_usd": 0.25,
            "hermes.run.billed_cost_usd": 0.5,
            "hermes.run.finish_reason": "stop",
        }
    )
    assert spans.runs == []
    run.end(NOON + 2500 * MS)

    ((tool_call_log, metadata),) = spans.runs
    assert ({type(entry) for entry in tool_call_log}, type(metadata)) == ({ToolCallResult}, RunMetadata)
    assert tool_call_log == [
        {
            "call_id": "a",
            "tool_name": "terminal",
            "arguments": {"command": "make", "env": {"CI": [1]}},
            "raw_arguments": None,
            "outcome": "error",
            "error_type": "exit_code",
            "response": "no rule",
            "duration_ms": 1250.0,
            "approval_wait_ms": 200.0,
            "started_at": "2026-12-25T12:00:00.100000Z",
            "completed_at": "2026-12-25T12:00:01.350000Z",
            "seq": 0,
            "turn_index": 1,
            "span_id": hex_id(slow),
        },
        {
            "call_id": "",
            "tool_name": "patch",
            "arguments": {},
            "raw_arguments": "{bad",
            "outcome": "retry",
            "error_type": "invalid_arguments",
            "response": None,
            "duration_ms": None,
            "approval_wait_ms": None,
            "started_at": None,
            "completed_at": None,
            "seq": 1,
            "turn_index": 1,
            "span_id": hex_id(rejected),
        },
    ]
    assert metadata == {
        "model": "m",
        "provider": "p",
        "turns": 2,
        "total_tokens": 220,
        "input_tokens": 200,
        "output_tokens": 20,
        "cache_read_tokens": 80,
        "cache_write_tokens": 0,
        "reasoning_tokens": None,
        "estimated_cost_usd": 0.25,
        "billed_cost_usd": 0.5,
        "auxiliary": [],
        "finish_reason": "stop",
        "duration_seconds": 2.5,
        "run_id": "r1",
        "session_id": "s1",
        "trace_id": f"{run.get_span_context().trace_id:032x}",
    }


def test_inner_calls_and_subagents_are_not_the_runs_own(spans):
    run = spans.start("invoke_agent")
    code, delegation = spans.tool(run, 0, "execute_code"), spans.tool(run, 1, "delegate_task")
    child = spans.start("invoke_agent", delegation)
    for span in (
        spans.tool(code, 1_000_000, "inner"),
        code,
        spans.tool(child, 0, "the child's"),
        delegation,
        run,
    ):
        span.end()
    child.end()  # in the background, it outlives its parent
    assert spans.names() == [["execute_code", "delegate_task"], ["the child's"]]
    assert not spans.fold._calls


def test_runs_at_once_in_one_trace_keep_apart(spans):
    caller = spans.start("the host's own")
    first, second = spans.start("invoke_agent", caller), spans.start("invoke_agent", caller)
    for span in (spans.tool(second, 0, "b"), spans.tool(first, 0, "a"), second, first, caller):
        span.end()
    assert spans.names() == [["b"], ["a"]]


def test_what_is_not_reported_is_none(spans):
    spans.start("invoke_agent", attributes={"gen_ai.usage.output_tokens": 5}).end()
    ((tool_call_log, metadata),) = spans.runs
    assert (tool_call_log, metadata.total_tokens, metadata.input_tokens) == ([], None, None)


def test_a_call_that_ends_after_its_run_changes_nothing(spans):
    run = spans.start("invoke_agent")
    late = spans.tool(run, 0, "late")
    run.end()
    late.end()
    assert spans.names() == [[]]


def test_other_spans_are_passed_over(spans):
    spans.start("embeddings").end()
    spans.tool(None, 0, "of no run").end()
    assert spans.runs == []
