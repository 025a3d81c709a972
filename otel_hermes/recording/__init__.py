"""A run in progress, its operations and its span processors. Nothing here knows Hermes' internals."""
