import loopback_only  # noqa: F401
