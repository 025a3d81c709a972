"""What the operations of one run share, and the way from each of them to the run's span processors."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable

from opentelemetry.context import Context
from opentelemetry.sdk.trace import SpanProcessor

from otel_hermes.base import guard
from otel_hermes.config.environment import Environment
from otel_hermes.model.calls import FIRST_NESTED_SEQ
from otel_hermes.model.fields import SpanType
from otel_hermes.model.kinds import Operation
from otel_hermes.model.runs import RunStart, agent_name
from otel_hermes.otel.destinations import Destination
from otel_hermes.otel.finished_span import FinishedSpan
from otel_hermes.otel.open_span import OpenSpan
from otel_hermes.otel.openers import UNTRACED
from otel_hermes.recording.clock import Clock

#: A span processor, after what a warning calls it.
NamedProcessor = tuple[str, SpanProcessor]


class RunScope:
    """No provider or sampler stands between a span and these processors, so they see every span, whole."""

    def __init__(
        self, start: RunStart, environment: Environment, destination: Destination, clock: Clock
    ) -> None:
        self.start = start
        self.environment = environment
        self.destination = destination
        self.clock = clock
        self.lock = threading.RLock()
        self.nested_seqs = itertools.count(FIRST_NESTED_SEQ)
        #: How many of the model's own calls had each outcome.
        self.outcomes: dict[str, int] = {}
        #: These run under the lock, so that the run cannot end between a call's settling and its record.
        self.keepers: list[NamedProcessor] = []
        #: These may wait for a database or for the host's exporter, so they run outside it.
        self.senders: list[NamedProcessor] = list(destination.processors)

    def open_root(self, span_type: SpanType, subject: str, started: int, caller: Context) -> OpenSpan:
        with guard.Guard("starting a span"):
            return self.destination.opener.open_root(span_type, subject, self.clock.epoch(started), caller)
        return UNTRACED.open_root(span_type, subject, 0, caller)

    def open(self, span_type: SpanType, subject: str, started: int, parent: OpenSpan) -> OpenSpan:
        try:
            return self.destination.opener.open(span_type, subject, self.clock.epoch(started), parent)
        except Exception as error:
            guard.fault("starting a span", error)
            return UNTRACED.open(span_type, subject, 0, parent)

    def keep(self, opened: OpenSpan, record: Operation, invented_name: bool = False) -> FinishedSpan:
        """Ends a span. The caller holds the lock, and calls `send` once it has let go."""
        opened.close()
        try:
            self.environment = self.environment.refreshed()  # a tool may have added a secret
        except Exception as error:  # another thread changed a variable just then
            guard.fault("reading the environment", error)
        span = FinishedSpan(opened, record, self.environment, invented_name, agent_name(self.start))
        _hand_over(span, self.keepers)
        return span

    def send(self, span: FinishedSpan) -> None:
        _hand_over(span, self.senders)


def _hand_over(span: FinishedSpan, processors: Iterable[NamedProcessor]) -> None:
    """A fault in one processor costs no other its span."""
    for name, processor in processors:
        try:
            processor.on_end(span)
        except Exception as error:
            guard.fault(name, error)
