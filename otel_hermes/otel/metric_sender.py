"""Our own meter provider. The agent's thread only queues its measurements."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from otel_hermes.base import compat, guard
from otel_hermes.config.targets import Target
from otel_hermes.model.runs import Totals
from otel_hermes.otel import flushing
from otel_hermes.otel.exporters import Exporter, resource
from otel_hermes.otel.metrics import Instruments, Spent
from otel_hermes.otel.span_sender import positive_setting


class MetricSender(flushing.Sender):
    def __init__(self, target: Target) -> None:
        self._target = target
        self._exporter = Exporter(target)
        self._reader = InMemoryMetricReader(*compat.metric_preferences(self._exporter.sdk))
        self._instruments = Instruments(MeterProvider([self._reader], resource(), shutdown_on_exit=False))
        self._interval_s = positive_setting("OTEL_METRIC_EXPORT_INTERVAL", 60_000) / 1000
        self._due_at = time.monotonic() + self._interval_s
        self._measured: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque(maxlen=100_000)
        self._unsent = False
        super().__init__()

    def tool(self, name: str, outcome: str, error_type: str | None, duration_ms: float | None) -> None:
        self._measured.append((self._instruments.tool, (name, outcome, error_type, duration_ms)))

    def spending(self, spent: Spent) -> None:
        self._measured.append((self._instruments.spending, (spent,)))

    def run(self, agent: str, totals: Totals, error_type: str | None) -> None:
        self._measured.append((self._instruments.run, (agent, totals, error_type)))
        if len(self._measured) > 256:
            self.wake()

    def pause_s(self) -> float:
        return self._due_at - time.monotonic()

    def send(self, everything: bool) -> None:
        due = time.monotonic() >= self._due_at
        if due:
            self._due_at = time.monotonic() + self._interval_s
        while self._measured:
            measure, values = self._measured.popleft()
            measure(*values)
            self._unsent = True
        if (due or (everything and self._unsent)) and (data := self._reader.get_metrics_data()):
            self._unsent = self.failing = not self._exporter.send(data)
        if due:
            self.report()

    def report(self) -> None:
        if self.failing and not flushing.spans_are_failing():  # one warning is enough for a dead collector
            guard.warn_once(
                f"metrics {self._target}",
                f"cannot export metrics to {self._target}: {self._exporter.cause.rstrip('.')}. "
                "If it takes traces only, set OTEL_METRICS_EXPORTER=none",
            )
