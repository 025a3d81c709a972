"""Runs, their spans and their metrics. Nothing here knows Hermes' internals."""
