"""Our own meter provider. The agent's thread only queues its measurements."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation

from otel_hermes.base import guard
from otel_hermes.config import standard
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Target
from otel_hermes.model.runs import Totals
from otel_hermes.otel import flushing
from otel_hermes.otel.exporters import Exporter
from otel_hermes.otel.metrics import Instruments, Spent
from otel_hermes.otel.outbox import Batch, Outbox
from otel_hermes.otel.resources import resource
from otel_hermes.otel.threads import Worker


def own_provider(
    settings: standard.Metrics, environment: Environment
) -> tuple[MeterProvider, InMemoryMetricReader]:
    reader = InMemoryMetricReader(
        dict.fromkeys((Counter, Histogram), AggregationTemporality.DELTA) if settings.is_delta else {},
        {Histogram: ExponentialBucketHistogramAggregation()} if settings.is_exponential else {},
    )
    return MeterProvider([reader], resource(environment), shutdown_on_exit=False), reader


def collect(reader: InMemoryMetricReader) -> list[Batch]:
    """One request, or none if there is nothing to send."""
    if (data := reader.get_metrics_data()) is None:
        return []
    scopes = (scope for group in data.resource_metrics for scope in group.scope_metrics)
    points = sum(len(metric.data.data_points) for scope in scopes for metric in scope.metrics)
    return [Batch(encode_metrics(data).SerializeToString(), points)] if points else []


class MetricSender(flushing.Sender):
    def __init__(self, target: Target, environment: Environment) -> None:
        self._settings = settings = standard.metrics(environment)
        provider, self._reader = own_provider(settings, environment)
        self._instruments = Instruments(provider)
        self._due_at = time.monotonic() + settings.interval_s
        self._measured: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque(maxlen=100_000)
        self._uncollected = False
        #: How often it was hurried, and how many of those it has answered by collecting.
        self._asked = self._served = 0
        self._worker = Worker(self._step)
        super().__init__(
            Outbox(Exporter(target, settings.connection, environment)), [self._worker], settings.interval_s
        )

    def tool(self, name: str, outcome: str, error_type: str | None, duration_ms: float | None) -> None:
        self._measured.append((self._instruments.tool, (name, outcome, error_type, duration_ms)))

    def spending(self, spent: Spent) -> None:
        self._measured.append((self._instruments.spending, (spent,)))

    def run(self, agent: str, totals: Totals, error_type: str | None) -> None:
        self._measured.append((self._instruments.run, (agent, totals, error_type)))
        if len(self._measured) > 256:
            self._worker.wake()

    def hurry(self) -> None:
        self._asked += 1
        super().hurry()

    def is_done(self) -> bool:
        return self._served == self._asked and not self.outbox.waiting

    def _step(self) -> float:
        asked, due = self._asked, time.monotonic() >= self._due_at
        overdue = due and self.outbox.waiting
        if due:
            self._due_at = time.monotonic() + self._settings.interval_s
        with guard.Guard("collecting metrics"), self.encoding:
            while self._measured:
                measure, values = self._measured.popleft()
                measure(*values)
                self._uncollected = True
            if due or (asked != self._served and self._uncollected):
                self._collect()
        self._served = asked
        pause_s = self.outbox.send_due()
        if overdue or (due and self.outbox.refusal):
            self.report()
        return min(pause_s, self._due_at - time.monotonic())

    def _collect(self) -> None:
        self._uncollected = False
        for batch in collect(self._reader):
            if not self._settings.is_delta:  # totals include all that went before
                self.outbox.clear()
            self.outbox.put(batch)

    def report(self) -> None:
        if any(sender.failing or sender.given_up for sender in flushing.span_senders()):
            return  # one warning is enough for a dead collector
        if cause := self.why_waiting() if self.given_up else self.outbox.failure or self.outbox.refusal:
            guard.warn_once(
                f"metrics {self.target}",
                f"cannot export metrics to {self.target}: {cause}. "
                "If it takes traces only, set OTEL_METRICS_EXPORTER=none",
            )
