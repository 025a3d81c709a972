"""Older pickles of `load_tool_log`'s result name their class by this path."""

from otel_hermes.model.calls import LoggedCall

__all__ = ["LoggedCall"]
