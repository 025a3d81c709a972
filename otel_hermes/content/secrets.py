"""Every rule that finds secrets in text."""

from __future__ import annotations

from otel_hermes.content.finders import assignments, blocks, commands, connections, kubernetes, pairs, shapes
from otel_hermes.content.rules import MARK

__all__ = ["MARK", "RULES"]

RULES = (
    *shapes.RULES,
    *connections.RULES,
    *assignments.RULES,
    *commands.RULES,
    *pairs.RULES,
    *blocks.RULES,
    *kubernetes.RULES,
)
