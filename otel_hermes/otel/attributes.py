"""What a record looks like as a span. Live export and `otel-hermes export` both come through here.

`gen_ai.*` names are written out because the Python constants for them are deprecated.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from opentelemetry.trace import SpanKind

from otel_hermes.config.settings import Capture
from otel_hermes.content.bounds import SPAN_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import Redactor
from otel_hermes.records import Record

_NAME_BYTES = 128
_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}


class Shape(NamedTuple):
    name: str
    kind: SpanKind
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    #: The status description of a span that failed.
    failure: str | None


def nanoseconds(epoch_seconds: float) -> int:
    return round(epoch_seconds * 1e6) * 1000


def agent_name(kind: str) -> str:
    return "hermes" if kind in ("user", "replay") else kind


def whole_run(start: Record, end: Record) -> Record:
    """The record of a run's span, from its two log lines."""
    return {**start, **end, "type": "run"}


def shape_of(record: Record, capture: Capture, redactor: Redactor, limit: int | None = None) -> Shape:
    """`limit` is the SDK's limit on a value's length. It would cut JSON in the middle, so we cut first."""
    cleaner = Cleaner(redactor, min(limit or SPAN_VALUE_BYTES, SPAN_VALUE_BYTES))
    describe = {"run": _run, "model": _request}.get(record.get("type", ""), _tool)
    name, attributes = describe(record, capture, cleaner)
    failure = None
    if record["error_type"] and record.get("outcome", "error") == "error":
        failure = attributes["error.type"] = record["error_type"]
        if capture == "all" and record["error"]:
            failure = cleaner.field("error", record["error"], 1024)
    start_ns = nanoseconds(record["started_at"] or record["ended_at"])
    return Shape(
        name,
        SpanKind.CLIENT if describe is _request else SpanKind.INTERNAL,
        start_ns,
        start_ns + round((record["duration_ms"] or 0) * 1e6),
        {key: _encodable(value) for key, value in attributes.items() if value is not None},
        _encodable(failure),
    )


def _encodable(value: Any) -> Any:
    """One lone surrogate would cost the whole batch."""
    return value.encode("utf-8", "replace").decode() if type(value) is str and not value.isascii() else value


def _json(cleaner: Cleaner, value: Any) -> str | None:
    return None if value is None else msgspec.json.encode(cleaner.field("", value)).decode()


def _usage(counts: Mapping[str, Any]) -> dict[str, Any]:
    return {attribute: counts.get(key) for key, attribute in _USAGE.items()}


def _message(cleaner: Cleaner, role: str, text: str | None, **more: Any) -> str | None:
    if text is None:
        return None
    return _json(cleaner, [{"role": role, "parts": [{"type": "text", "content": text}], **more}])


def _tool(call: Record, capture: Capture, cleaner: Cleaner) -> tuple[str, dict[str, Any]]:
    meta, name = call["meta"], cleaner.field("", call["name"], _NAME_BYTES)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": cleaner.field("", call["call_id"], 512) or None,
        "hermes.tool.outcome": call["outcome"],
        "hermes.tool.error_type": call["error_type"],
        "hermes.tool.duration_ms": call["duration_ms"],
        "hermes.tool.duration_source": call.get("duration_source"),
        "hermes.tool.approval_wait_ms": call["approval_wait_ms"],
        "hermes.tool.seq": meta["seq"],
        "hermes.turn": meta["turn"],
        "hermes.run.id": meta["run_id"],
    }
    if capture != "none":
        attributes["gen_ai.tool.call.arguments"] = _json(cleaner, call["args"])
        attributes["hermes.tool.raw_arguments"] = cleaner.field("", call["raw_arguments"])
    if capture == "all":
        attributes["gen_ai.tool.call.result"] = cleaner.field("", call["result"])
    return f"execute_tool {name}", attributes


def _request(request: Record, capture: Capture, cleaner: Cleaner) -> tuple[str, dict[str, Any]]:
    model, first_chunk_ms = cleaner.field("", request["model"], _NAME_BYTES), request["first_chunk_ms"]
    reason = cleaner.field("", request["finish_reason"], _NAME_BYTES)
    return f"chat {model}", {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": request["provider"],
        "gen_ai.request.model": model,
        "gen_ai.response.model": cleaner.field("", request["response_model"], _NAME_BYTES),
        "gen_ai.response.id": cleaner.field("", request["response_id"], 512),
        "gen_ai.response.finish_reasons": reason and (reason,),
        "gen_ai.response.time_to_first_chunk": None if first_chunk_ms is None else first_chunk_ms / 1000,
        **_usage(request["usage"]),
        "hermes.turn": request["turn"],
        "hermes.run.id": request["run_id"],
    }


def _run(run: Record, capture: Capture, cleaner: Cleaner) -> tuple[str, dict[str, Any]]:
    totals, outcomes, name = run["metadata"], run["outcomes"], agent_name(run["kind"])
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": cleaner.field("", run["session_id"], 512),
        "gen_ai.provider.name": totals.get("provider"),
        "gen_ai.request.model": cleaner.field("", totals.get("model"), _NAME_BYTES),
        **_usage(totals),
        "hermes.run.id": run["run_id"],
        "hermes.run.kind": run["kind"],
        "hermes.run.finish_reason": totals.get("finish_reason"),
        "hermes.run.turns": totals.get("turns"),
        "hermes.run.cost_usd": totals.get("estimated_cost_usd"),
        "hermes.run.tool_calls": sum(outcomes.values()),
        "hermes.run.tool_errors": outcomes.get("error", 0),
        "hermes.run.replay_of": run["replay_of"],
        "hermes.platform": run["platform"],
        "hermes.profile": run["profile"],
    }
    if capture == "all":
        attributes["gen_ai.input.messages"] = _message(cleaner, "user", run["prompt"])
        attributes["gen_ai.output.messages"] = _message(
            cleaner, "assistant", run["final_response"], finish_reason=totals.get("finish_reason")
        )
    return f"invoke_agent {name}", attributes
