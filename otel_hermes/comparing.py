"""Older pickles of a replay name their classes by this path."""

from otel_hermes.query.diff import Comparison, Difference
from otel_hermes.query.diff_values import Change

__all__ = ["Change", "Comparison", "Difference"]
