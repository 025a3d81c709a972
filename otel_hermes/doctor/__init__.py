"""Finds out why nothing is being recorded."""

from __future__ import annotations

from collections.abc import Iterator

from otel_hermes.config.environment import enter_hermes_environment
from otel_hermes.doctor import outlets, plugin, processes
from otel_hermes.doctor.finding import Finding


def examine() -> Iterator[Finding]:
    environment = enter_hermes_environment()
    yield (hermes := plugin.find_hermes(environment))
    if hermes.status == "ok":
        yield from plugin.examine(environment)
    yield from outlets.examine(environment)
    if hermes.status == "ok":
        yield from processes.examine(environment)
