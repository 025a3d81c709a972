"""The resource of a provider of our own."""

from __future__ import annotations

import functools
import os
import uuid
from urllib.parse import unquote

from opentelemetry.sdk.resources import Resource

from otel_hermes.config import standard
from otel_hermes.config.environment import Environment

_NAME, _ATTRIBUTES = "OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES"


def resource(environment: Environment) -> Resource:
    return _resource(
        standard.overridden(environment), os.getpid(), *map(os.environ.get, (_NAME, _ATTRIBUTES))
    )


@functools.lru_cache(maxsize=32)
def _resource(overridden: frozenset[tuple[str, str]], _pid: int, *_variables: str | None) -> Resource:
    """The SDK reads the process's variables, and the profile's go on top."""
    detected, profile = Resource.create(), dict(overridden)
    added = {}
    # Providers that share an instance id overwrite each other's metrics.
    if profile or "service.instance.id" not in detected.attributes:
        added["service.instance.id"] = str(uuid.uuid4())
    if str(detected.attributes.get("service.name", "")).startswith("unknown_service"):
        added["service.name"] = "hermes-agent"
    pairs = (pair.partition("=") for pair in profile.get(_ATTRIBUTES, "").split(","))
    added |= {key.strip(): unquote(value.strip()) for key, equals, value in pairs if equals}
    if name := profile.get(_NAME, "").strip():
        added["service.name"] = name
    return detected.merge(Resource(added))
