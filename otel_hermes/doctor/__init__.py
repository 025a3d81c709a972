"""Finds out why nothing is being recorded."""

from __future__ import annotations

from collections.abc import Iterator

from otel_hermes.config.environment import enter_hermes_environment
from otel_hermes.doctor import outlets, plugin
from otel_hermes.doctor.finding import Finding


def examine() -> Iterator[Finding]:
    environment = enter_hermes_environment()
    yield from plugin.examine(environment)
    yield from outlets.examine(environment)
