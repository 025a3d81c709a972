"""The release. `plugin.yaml` repeats it; a test holds the two together."""

__version__ = "0.1.0"
