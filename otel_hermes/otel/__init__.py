"""Spans and metrics, and the ways out for them. Nothing here knows Hermes or the log's files."""
