"""Chooses where a run's spans and metrics go, when it starts."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from otel_hermes.base import guard
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Signal, Target, own_target, standard_target
from otel_hermes.hermes import activation
from otel_hermes.otel import flushing
from otel_hermes.otel.metrics import Instruments, MetricRecorder
from otel_hermes.otel.span_sender import SpanSender
from otel_hermes.otel.tracing import HostTracing, OwnTracing, Tracing


@dataclass(frozen=True)
class Destination:
    tracing: Tracing
    measures: MetricRecorder | None


def choose(environment: Environment) -> Destination:
    return _choose(
        environment, *activation.providers, trace.get_tracer_provider(), metrics.get_meter_provider()
    )


@functools.lru_cache(maxsize=32)
def _choose(
    environment: Environment, passed_tracer: Any, passed_meter: Any, global_tracer: Any, global_meter: Any
) -> Destination:
    tracing, measures = Tracing(), None
    with guard.Guard("setting up tracing"):
        if place := _first(environment, "traces", passed_tracer, global_tracer):
            tracing = _own_tracing(place) if isinstance(place, Target) else _host_tracing(place)
    with guard.Guard("setting up metrics"):
        if place := _first(environment, "metrics", passed_meter, global_meter):
            measures = _own_measures(place) if isinstance(place, Target) else _host_measures(place)
    return Destination(tracing, measures)


def _first(environment: Environment, signal: Signal, passed: Any, global_provider: Any) -> Any:
    if passed is not None:
        return passed
    if environment.settings.endpoint is not None:
        return own_target(environment, signal)
    if not type(global_provider).__name__.lstrip("_").startswith("Proxy"):  # the API's stand-in for none
        return global_provider
    return standard_target(environment, signal)


@functools.lru_cache(maxsize=8)
def _host_tracing(provider: trace.TracerProvider) -> Tracing:
    flushing.watch_host(provider)
    return HostTracing(provider)


@functools.lru_cache(maxsize=8)
def _host_measures(provider: metrics.MeterProvider) -> MetricRecorder:
    flushing.watch_host(provider)
    return Instruments(provider)


@functools.cache
def _own_tracing(target: Target) -> Tracing:
    sampler = TracerProvider(resource=Resource.get_empty(), shutdown_on_exit=False).sampler
    return OwnTracing(sampler, SpanSender(target))


@functools.cache
def _own_measures(target: Target) -> MetricRecorder:
    from otel_hermes.otel.metric_sender import MetricSender  # the metrics SDK is slow to import

    return MetricSender(target)


def close() -> None:
    flushing.retire()
    _start_afresh()


def _start_afresh() -> None:
    """A forked child has its parent's queues but none of its threads."""
    for cache in (_choose, _own_tracing, _own_measures, _host_tracing, _host_measures):
        cache.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
