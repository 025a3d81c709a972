"""The standard OpenTelemetry surface."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from otel_hermes.hermes import activation


class HermesInstrumentor(BaseInstrumentor):
    """Records the runs of every Hermes agent in this process, whether Hermes is imported yet or not."""

    def instrumentation_dependencies(self) -> Collection[str]:
        # Forks and plain checkouts of Hermes have another distribution name, or none.
        return ()

    def instrument(self, **kwargs: Any) -> None:
        """Switch on. Takes `tracer_provider` and `meter_provider`, also when already switched on."""
        activation.activate(kwargs.get("tracer_provider"), kwargs.get("meter_provider"))

    def uninstrument(self, **kwargs: Any) -> None:
        """Remove the patches, however they were switched on."""
        activation.deactivate()

    # The Hermes plugin switches on without this class, so the base class's own flag would be wrong.
    @property
    def is_instrumented_by_opentelemetry(self) -> bool:
        return activation.is_active()

    _instrument = instrument
    _uninstrument = uninstrument
