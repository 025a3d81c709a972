"""Chooses where a run's spans and metrics go, when it starts."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from opentelemetry import metrics, trace
from opentelemetry.sdk.trace import SpanProcessor

from otel_hermes.base import compat, guard
from otel_hermes.config import standard
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Signal, Target, own_target, standard_target
from otel_hermes.otel import flushing
from otel_hermes.otel.host_spans import HostSpanProcessor
from otel_hermes.otel.metrics import Instruments, MetricRecorder, MetricSpanProcessor
from otel_hermes.otel.openers import UNTRACED, HostSpanOpener, OwnSpanOpener, SpanOpener, sampler_for

if TYPE_CHECKING:
    from otel_hermes.otel.span_sender import SpanSender


class Providers(NamedTuple):
    tracer: Any = None
    meter: Any = None


@dataclass(frozen=True)
class Destination:
    opener: SpanOpener = UNTRACED
    #: By what a warning calls each.
    processors: tuple[tuple[str, SpanProcessor], ...] = ()

    @property
    def exporter(self) -> SpanProcessor | None:
        return dict(self.processors).get("exporting")

    @property
    def own_sender(self) -> SpanSender | None:
        return cast("SpanSender", self.exporter) if isinstance(self.exporter, flushing.Sender) else None


def choose(environment: Environment, passed: Providers) -> Destination:
    """`passed` are those that were given to `instrument()`."""
    return _choose(environment, passed, Providers(trace.get_tracer_provider(), metrics.get_meter_provider()))


@functools.lru_cache(maxsize=32)
def _choose(environment: Environment, passed: Providers, hosts: Providers) -> Destination:
    opener, export, recorder = UNTRACED, None, None
    with guard.Guard("setting up tracing"):
        if place := _first(environment, "traces", passed.tracer, hosts.tracer):
            opener, export = (
                _own_tracing(_Own.of(place, environment))
                if isinstance(place, Target)
                else _host_tracing(place)
            )
    with guard.Guard("setting up metrics"):
        if place := _first(environment, "metrics", passed.meter, hosts.meter):
            recorder = (
                _own_metrics(_Own.of(place, environment))
                if isinstance(place, Target)
                else _host_metrics(place)
            )
    processors = ("metrics", MetricSpanProcessor(recorder) if recorder else None), ("exporting", export)
    return Destination(opener, tuple((name, processor) for name, processor in processors if processor))


def _first(environment: Environment, signal: Signal, passed: Any, global_provider: Any) -> Any:
    if passed is not None:
        return passed
    if environment.settings.endpoint is not None:
        return own_target(environment, signal)
    if not compat.is_placeholder(global_provider):
        return global_provider
    return standard_target(environment, signal)


@functools.lru_cache(maxsize=8)
def _host_tracing(provider: trace.TracerProvider) -> tuple[SpanOpener, SpanProcessor]:
    flushing.watch_host(provider)
    return HostSpanOpener(provider), HostSpanProcessor(provider)


@functools.lru_cache(maxsize=8)
def _host_metrics(provider: metrics.MeterProvider) -> MetricRecorder:
    flushing.watch_host(provider)
    return Instruments(provider)


@dataclass(frozen=True)
class _Own:
    """A provider of our own. It keeps the settings of the first run that used it."""

    target: Target
    overridden: frozenset[tuple[str, str]]
    environment: Environment = field(compare=False)

    @classmethod
    def of(cls, target: Target, environment: Environment) -> _Own:
        return cls(target, standard.overridden(environment), environment)


@functools.cache
def _own_tracing(own: _Own) -> tuple[SpanOpener, SpanProcessor]:
    from otel_hermes.otel.span_sender import SpanSender  # protobuf is slow to import

    sampler = sampler_for(standard.tracing(own.environment))
    return OwnSpanOpener(sampler), SpanSender(own.target, own.environment)


@functools.cache
def _own_metrics(own: _Own) -> MetricRecorder:
    from otel_hermes.otel.metric_sender import MetricSender  # and so is the metrics SDK

    return MetricSender(own.target, own.environment)


def close() -> None:
    flushing.retire()
    _start_afresh()


def _start_afresh() -> None:
    """A forked child has its parent's queues but none of its threads."""
    for cache in (_choose, _own_tracing, _own_metrics, _host_tracing, _host_metrics):
        cache.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
