"""The five instruments. Their attributes hold no ids, and no name that a model made up."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.requests import AuxiliaryRequest, Request
from otel_hermes.model.runs import Totals
from otel_hermes.model.usage import Usage
from otel_hermes.otel.attributes import encodable
from otel_hermes.otel.finished_span import SCOPE, FinishedSpan

_UNKNOWN_TOOL = "_OTHER"
_TOKEN_TYPES = ("input", "output", "cache_read", "cache_write", "reasoning")


class Spent(NamedTuple):
    agent: str
    model: str | None
    task: str | None
    counts: Usage
    estimated_cost_usd: float | None


class MetricRecorder(Protocol):
    """Takes small values and not spans, so that a queue of measurements keeps no content alive."""

    def tool(self, name: str, outcome: str, error_type: str | None, duration_ms: float | None) -> None: ...

    def spending(self, spent: Spent) -> None: ...

    def run(self, agent: str, totals: Totals, error_type: str | None) -> None: ...


class MetricSpanProcessor(SpanProcessor):
    def __init__(self, recorder: MetricRecorder) -> None:
        self._recorder = recorder

    def on_end(self, span: ReadableSpan) -> None:
        if not isinstance(span, FinishedSpan):
            return
        if isinstance(record := span.record, LoggedCall):
            name = _UNKNOWN_TOOL if span.invented_name else record.name
            self._recorder.tool(name, record.outcome or "", record.error_type, record.duration_ms)
        elif isinstance(record, Request):
            task = record.task if isinstance(record, AuxiliaryRequest) else None
            self._recorder.spending(
                Spent(span.agent_name, record.model, task, record.usage, record.estimated_cost_usd)
            )
        else:
            totals = record.end.metadata
            if record.start.api_mode == "codex_app_server":  # its requests are Codex's own
                self._recorder.spending(
                    Spent(span.agent_name, totals.model, None, totals, totals.estimated_cost_usd)
                )
            self._recorder.run(span.agent_name, totals, record.end.error_type)


def _label(text: str | None) -> str:
    return str(encodable(text or "unknown"))


class Instruments:
    def __init__(self, provider: MeterProvider) -> None:
        meter = provider.get_meter(SCOPE.name, SCOPE.version)
        self._run_duration = meter.create_histogram(
            "gen_ai.invoke_agent.duration",
            "s",
            "How long a run took",
            explicit_bucket_boundaries_advisory=[0.1 * 2**step for step in range(13)],
        )
        self._tool_duration = meter.create_histogram(
            "gen_ai.execute_tool.duration",
            "s",
            "How long a tool ran",
            explicit_bucket_boundaries_advisory=[0.01 * 2**step for step in range(14)],
        )
        self._calls = meter.create_counter("hermes.tool.calls", "{call}", "Tool calls, run or not")
        self._tokens = meter.create_counter("hermes.run.tokens", "{token}", "Tokens used by runs")
        self._cost = meter.create_counter("hermes.run.cost", "{USD}", "Hermes' estimate of what runs cost")

    def tool(self, name: str, outcome: str, error_type: str | None, duration_ms: float | None) -> None:
        labels = {"gen_ai.tool.name": _label(name)}
        self._calls.add(1, {**labels, "hermes.tool.outcome": outcome})
        if duration_ms is not None:
            failure = {"error.type": error_type} if outcome == "error" and error_type else {}
            self._tool_duration.record(duration_ms / 1000, {**labels, **failure})

    def run(self, agent: str, totals: Totals, error_type: str | None) -> None:
        labels = {"gen_ai.request.model": _label(totals.model), "gen_ai.agent.name": agent}
        failure = {"error.type": error_type} if error_type else {}
        self._run_duration.record(totals.duration_seconds or 0, {**labels, **failure})

    def spending(self, spent: Spent) -> None:
        labels = {"gen_ai.request.model": _label(spent.model), "gen_ai.agent.name": spent.agent}
        if spent.task:
            labels["hermes.request.task"] = _label(spent.task)
        for token_type in _TOKEN_TYPES:
            if (count := getattr(spent.counts, f"{token_type}_tokens")) is not None:
                self._tokens.add(count, {**labels, "gen_ai.token.type": token_type})
        if spent.estimated_cost_usd is not None:
            self._cost.add(spent.estimated_cost_usd, labels)
