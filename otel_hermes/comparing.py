"""Older pickles of a replay name their classes by this path."""

from otel_hermes.query.diff import Change, Comparison, Difference

__all__ = ["Change", "Comparison", "Difference"]
