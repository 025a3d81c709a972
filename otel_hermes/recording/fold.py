"""Folds finished spans into `tool_call_log` and `metadata`, from their ids, times and attributes alone.

It works on any provider, but is put on none: there it would go blind under sampling, and content
would have to ride on exported spans. Each run has its own, and hands it the spans whole.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.base.times import rfc3339
from otel_hermes.content.arguments import clone
from otel_hermes.records import AuxiliaryUsage, RunMetadata, ToolCallResult


class FoldedRun(NamedTuple):
    tool_call_log: list[ToolCallResult]
    metadata: RunMetadata


class FoldingSpanProcessor(SpanProcessor):
    """Calls `on_run` when a run's span ends. Its log is the tool spans that ended directly under it."""

    def __init__(self, on_run: Callable[[FoldedRun], None]) -> None:
        self._on_run = on_run
        #: By the id of their parent span.
        self._calls: defaultdict[int, list[ToolCallResult]] = defaultdict(list)

    def on_end(self, span: ReadableSpan) -> None:
        attributes, span_id = span.attributes, span.context.span_id
        operation, children = attributes.get("gen_ai.operation.name"), self._calls.pop(span_id, ())
        if operation == "execute_tool" and (parent := span.parent):
            self._calls[parent.span_id].append(_entry(span, span_id, attributes.get))
        elif operation == "invoke_agent":
            self._on_run(FoldedRun(sorted(children, key=itemgetter("seq")), _metadata(span, attributes.get)))


def _entry(span: ReadableSpan, span_id: int, get: Callable[..., Any]) -> ToolCallResult:
    arguments, duration_ms = get("gen_ai.tool.call.arguments", {}), get("hermes.tool.duration_ms")
    return ToolCallResult(
        call_id=get("gen_ai.tool.call.id", ""),
        tool_name=get("gen_ai.tool.name"),
        # The conventions allow both: structured where a span can carry that, and else JSON text.
        arguments=json.loads(arguments) if isinstance(arguments, str) else clone(arguments),
        raw_arguments=get("hermes.tool.raw_arguments"),
        outcome=get("hermes.tool.outcome"),
        error_type=get("hermes.tool.error_type"),
        response=get("gen_ai.tool.call.result"),
        duration_ms=duration_ms,
        approval_wait_ms=get("hermes.tool.approval_wait_ms"),
        started_at=None if duration_ms is None else rfc3339(span.start_time or 0),
        completed_at=None if duration_ms is None else rfc3339(span.end_time or 0),
        seq=get("hermes.tool.seq", 0),
        turn_index=get("hermes.turn"),
        span_id=span_id.to_bytes(8).hex(),
    )


def _metadata(span: ReadableSpan, get: Callable[..., Any]) -> RunMetadata:
    given, made = get("gen_ai.usage.input_tokens"), get("gen_ai.usage.output_tokens")
    # Exported spans lack these two. On a whole span they always stand, empty if unknown.
    total = get("hermes.run.total_tokens", "" if given is None or made is None else given + made)
    session_id = get("hermes.run.last_session_id", get("gen_ai.conversation.id"))
    return RunMetadata(
        model=get("gen_ai.request.model"),
        provider=get("gen_ai.provider.name"),
        turns=get("hermes.run.turns"),
        total_tokens=None if total == "" else total,
        input_tokens=given,
        output_tokens=made,
        cache_read_tokens=get("gen_ai.usage.cache_read.input_tokens"),
        cache_write_tokens=get("gen_ai.usage.cache_write.input_tokens"),
        reasoning_tokens=get("gen_ai.usage.reasoning.output_tokens"),
        estimated_cost_usd=get("hermes.run.cost_usd"),
        billed_cost_usd=get("hermes.run.billed_cost_usd"),
        finish_reason=get("hermes.run.finish_reason"),
        duration_seconds=((span.end_time or 0) - (span.start_time or 0)) // 1000 / 1e6,
        run_id=get("hermes.run.id"),
        session_id=session_id or None,
        trace_id=f"{span.context.trace_id:032x}",
        auxiliary=[AuxiliaryUsage(each) for each in get("hermes.run.auxiliary", ())],
    )
