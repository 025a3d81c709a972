"""What an endpoint said to one request, in OTLP's terms."""

from __future__ import annotations

from typing import Any, NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_hermes.config.targets import Signal

#: What a signal's requests hold.
ITEMS = {"traces": "spans", "metrics": "data points"}


class Answer(NamedTuple):
    #: Why the request failed as a whole, in our own words. Empty if it did not.
    failure: str = ""
    #: The words of a server or a library. They can hold anything, credentials too.
    quoted: str = ""
    retryable: bool = False
    #: How long the server asked us to wait.
    wait_s: float = 0.0
    #: How many items it rejected of a request that it took.
    rejected: int = 0


def response_type(signal: Signal) -> Any:
    return ExportTraceServiceResponse if signal == "traces" else ExportMetricsServiceResponse


def taken(response: Any, signal: Signal) -> Answer:
    """A message with nothing rejected is a warning."""
    partial = response.partial_success
    rejected = partial.rejected_spans if signal == "traces" else partial.rejected_data_points
    return Answer(quoted=partial.error_message, rejected=max(0, rejected))
