"""Pickled results of `load_tool_log` from 0.1.0 name their class by this path."""

from otel_hermes.model.calls import LoggedCall

__all__ = ["LoggedCall"]
