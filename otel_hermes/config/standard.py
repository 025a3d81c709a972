"""The standard OTEL_* variables of a provider of our own.

The SDK reads only the process's variables, and so cannot tell one profile's from another's.
"""

from __future__ import annotations

import contextlib
import math
import os
from dataclasses import dataclass
from typing import TypeVar

from otel_hermes.config import settings
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Signal, otlp_names

_SAMPLERS = tuple(
    f"{prefix}{root}"
    for prefix in ("parentbased_", "")
    for root in ("always_on", "always_off", "traceidratio")
)
_HISTOGRAMS = ("explicit_bucket_histogram", "base2_exponential_bucket_histogram")


@dataclass(frozen=True)
class Connection:
    timeout_s: float
    compression: str
    #: For gRPC. None leaves it to the endpoint's scheme.
    insecure: bool | None
    certificate: str | None
    client_key: str | None
    client_certificate: str | None


@dataclass(frozen=True)
class Tracing:
    connection: Connection
    sampler: str
    sampled_share: float
    max_attributes: int
    max_events: int
    max_links: int
    max_value_length: int | None
    queue_size: int
    batch_size: int
    delay_s: float


@dataclass(frozen=True)
class Metrics:
    connection: Connection
    interval_s: float
    is_delta: bool
    is_exponential: bool


def tracing(environment: Environment, complain: settings.Complain = settings.warn) -> Tracing:
    read = _Reader(environment, complain)
    sampler = read.keyword(_SAMPLERS, "OTEL_TRACES_SAMPLER")
    queue_size = read.count(10_000, "OTEL_BSP_MAX_QUEUE_SIZE")
    length = "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
    return Tracing(
        connection=read.connection("traces"),
        sampler=sampler,
        sampled_share=read.share("OTEL_TRACES_SAMPLER_ARG") if sampler.endswith("ratio") else 1.0,
        max_attributes=read.count(
            128, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT", least=0
        ),
        max_events=read.count(128, "OTEL_SPAN_EVENT_COUNT_LIMIT", least=0),
        max_links=read.count(128, "OTEL_SPAN_LINK_COUNT_LIMIT", least=0),
        max_value_length=read.count(None, *length, least=0),
        queue_size=queue_size,
        batch_size=min(read.count(512, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), queue_size),
        delay_s=read.count(5000, "OTEL_BSP_SCHEDULE_DELAY") / 1000,
    )


def metrics(environment: Environment, complain: settings.Complain = settings.warn) -> Metrics:
    read, prefix = _Reader(environment, complain), "OTEL_EXPORTER_OTLP_METRICS"
    temporality = read.keyword(("cumulative", "delta", "lowmemory"), f"{prefix}_TEMPORALITY_PREFERENCE")
    return Metrics(
        connection=read.connection("metrics"),
        interval_s=read.count(60_000, "OTEL_METRIC_EXPORT_INTERVAL") / 1000,
        is_delta=temporality != "cumulative",  # the other two agree on counters and histograms
        is_exponential=read.keyword(_HISTOGRAMS, f"{prefix}_DEFAULT_HISTOGRAM_AGGREGATION") == _HISTOGRAMS[1],
    )


def overridden(environment: Environment) -> frozenset[tuple[str, str]]:
    """The variables that keep a profile from sharing a provider with others that use its endpoint."""
    return frozenset(
        pair for pair in environment.overrides.items() if not settings.is_read_for_each_run(pair[0])
    )


_Default = TypeVar("_Default", int, None)


@dataclass
class _Reader:
    environment: Environment
    complain: settings.Complain

    def connection(self, signal: Signal) -> Connection:
        insecure = self.environment.first_set(*otlp_names(signal, "INSECURE"))[1].lower()
        return Connection(
            timeout_s=self.timeout_s(*otlp_names(signal, "TIMEOUT")),
            compression=self.keyword(("none", "gzip", "deflate"), *otlp_names(signal, "COMPRESSION")),
            insecure=insecure == "true" if insecure else None,
            certificate=self.path(*otlp_names(signal, "CERTIFICATE")),
            client_key=self.path(*otlp_names(signal, "CLIENT_KEY")),
            client_certificate=self.path(*otlp_names(signal, "CLIENT_CERTIFICATE")),
        )

    def path(self, *names: str) -> str | None:
        return os.path.expanduser(self.environment.first_set(*names)[1]) or None

    def keyword(self, choices: tuple[str, ...], *names: str) -> str:
        """The first choice is the default."""
        name, value = self.environment.first_set(*names)
        if value.lower() in choices:
            return value.lower()
        self.reject(name, value, f"one of {', '.join(choices)}", choices[0])
        return choices[0]

    def count(self, default: _Default, *names: str, least: int = 1) -> int | _Default:
        name, value = self.environment.first_set(*names)
        if value.isdecimal() and len(value) < 19 and int(value) >= least:
            return int(value)
        self.reject(name, value, f"a {'positive ' * least}whole number", default or "no limit")
        return default

    def share(self, name: str) -> float:
        value = self.environment.first_set(name)[1]
        if 0 <= (number := _number(value)) <= 1:
            return number
        self.reject(name, value, "a number from 0 to 1", 1)
        return 1.0

    def timeout_s(self, *names: str) -> float:
        """Python's SDK reads seconds and the specification milliseconds. Nobody means 1,000 seconds."""
        name, value = self.environment.first_set(*names)
        if (number := _number(value)) > 0:
            return min(number if number < 1000 else number / 1000, 86_400)
        self.reject(name, value, "a positive number of seconds", 10)
        return 10.0

    def reject(self, name: str, value: str, expected: str, default: object) -> None:
        if value:
            self.complain(f"{name}={value!r} is not {expected}; using {default}")


def _number(text: str) -> float:
    with contextlib.suppress(ValueError):
        return float(text)
    return math.nan
