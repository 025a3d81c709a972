"""Every use of a private name of the interpreter's or of OpenTelemetry's, each with a test.

OpenTelemetry is imported on use, because the commands that read the log need none of it.
"""

from __future__ import annotations

import os
from typing import Any


def raw_environment() -> Any:
    """The process's variables, undecoded. Comparing these is a hundred times faster than `os.environ`."""
    return getattr(os.environ, "_data", os.environ)


def is_being_imported(module: Any) -> bool:
    return bool(getattr(module.__spec__, "_initializing", False))


def suppress_instrumentation() -> None:
    """Keeps an instrumented HTTP client from tracing what this thread sends.

    The public function imports the propagators, which raises if OTEL_PROPAGATORS is mistyped.
    """
    from opentelemetry import context

    context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))


def span_limits(tracer_provider: Any) -> Any:
    """The `SpanLimits` that a provider was built with, or None if it is not the SDK's."""
    return getattr(tracer_provider, "_span_limits", None)


def is_placeholder(provider: Any) -> bool:
    """Whether this is what the API gives while no global provider is set. The one for metrics is private."""
    return type(provider).__name__ in ("ProxyTracerProvider", "_ProxyMeterProvider")
