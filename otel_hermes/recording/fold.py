"""Folds a run's finished spans into the keys that it returns.

This processor is not registered on any provider. There it would go blind under sampling, and
content would have to ride on exported spans. Each run has its own, and hands it every span whole.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.otel.spans import OpenSpan
from otel_hermes.records import ContentSegment, Record, ToolCallResult, rfc3339

TOKEN_COUNTS = (
    "total_tokens",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
)
_NO_RESOURCE = Resource.get_empty()  # without one, each span would run resource detection


def clone(value: Any) -> Any:
    """A deep copy of parsed JSON that shares its strings."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else clone(item) for key, item in value.items()}
    return [clone(item) for item in value] if isinstance(value, list) else value


class WholeSpan(ReadableSpan):
    """A finished span that carries its record, free of sampling, limits and redaction."""

    def __init__(self, span: OpenSpan, record: Record) -> None:
        super().__init__(span.name, span.ids, span.parent, _NO_RESOURCE)
        self.record = record


class FoldingSpanProcessor(SpanProcessor):
    def __init__(self) -> None:
        self.tokens: dict[str, int | None] = dict.fromkeys(TOKEN_COUNTS)
        self.last_finish_reason: str | None = None
        self._calls: dict[int, Record] = {}
        #: What the model said in each message: its turn, its text and the seq of each of its calls.
        self._messages: list[tuple[int, str, list[int]]] = []

    def on_end(self, span: ReadableSpan) -> None:
        assert isinstance(span, WholeSpan)
        record = span.record
        if "type" not in record:
            if record["meta"]["parent_seq"] is None:
                self._calls[record["meta"]["seq"]] = record
            return
        self.count(record["usage"])
        if record["turn"] is not None:
            self.last_finish_reason = record["finish_reason"]

    def count(self, usage: dict[str, int]) -> None:
        for key, count in usage.items():
            self.tokens[key] = (self.tokens[key] or 0) + count

    def add_message(self, turn: int, text: str) -> list[int]:
        """Returns the list to which the message's calls are to be added."""
        self._messages.append((turn, text, []))
        return self._messages[-1][2]

    def outcomes(self) -> dict[str, int]:
        return dict(Counter(record["outcome"] for record in self._calls.values()))

    def tool_call_log(self) -> list[ToolCallResult]:
        return [_entry(self._calls[seq]) for seq in sorted(self._calls)]

    def content_segments(self, prompt: str, final_response: str | None) -> list[ContentSegment]:
        segments = [_segment(0, "user", prompt)]
        for turn, text, seqs in self._messages:
            calls = [self._calls[seq] for seq in seqs if seq in self._calls]
            asked = [
                {"call_id": call["call_id"], "tool_name": call["name"], "arguments": clone(call["args"])}
                for call in calls
            ]
            segments.append(_segment(turn, "assistant", text, asked or None))
            segments += [
                _segment(turn, "tool", call["result"]) for call in calls if call["result"] is not None
            ]
        if final_response is not None:
            last = segments[-1]
            if last["role"] != "assistant" or last["tool_calls"]:  # Hermes wrote the answer itself
                segments.append(_segment(max(1, last["turn_index"]), "assistant", ""))
            segments[-1].update(content=final_response, is_final=True)
        return segments


def _segment(turn: int, role: str, content: str, calls: list[dict[str, Any]] | None = None) -> ContentSegment:
    return ContentSegment(turn_index=turn, role=role, content=content, tool_calls=calls, is_final=False)


def _entry(record: Record) -> ToolCallResult:
    meta, started_at = record["meta"], record["started_at"]
    return ToolCallResult(
        call_id=record["call_id"],
        tool_name=record["name"],
        arguments=clone(record["args"]),
        raw_arguments=record["raw_arguments"],
        outcome=record["outcome"],
        error_type=record["error_type"],
        response=record["result"],
        duration_ms=record["duration_ms"],
        approval_wait_ms=record["approval_wait_ms"],
        started_at=started_at and rfc3339(started_at),
        completed_at=started_at and rfc3339(record["ended_at"]),
        seq=meta["seq"],
        turn_index=meta["turn"],
        span_id=meta["span_id"],
    )
