"""Builds the SDK's exporters, and gets the truth out of them."""

from __future__ import annotations

import functools
import importlib
import logging
import os
import re
import threading
import uuid
from typing import Any
from urllib.parse import unquote

from opentelemetry.sdk.resources import Resource

from otel_hermes.base import guard
from otel_hermes.base.version import __version__
from otel_hermes.config.targets import Target, without_credentials

_PACKAGE = "opentelemetry.exporter.otlp"
_CLASSES = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}
_LOGGERS = (
    "common.http",
    "proto.grpc.exporter",
    "proto.http.metric_exporter",
    "proto.http.trace_exporter",
)
#: What a first request would import. A child forked in the middle of that could never import them.
_LATE_IMPORTS = ("netrc", "encodings.idna")
_sending = threading.local()


def _keep_as_cause(record: logging.LogRecord) -> bool:
    """Exporters tell why they failed only in their logs, on every retry. We report it once instead."""
    exporter = getattr(_sending, "exporter", None)
    if exporter is None or record.levelno < logging.WARNING:
        return True
    exporter.cause = exporter.cause or without_credentials(record.getMessage()[:300])
    return False


class Exporter:
    def __init__(self, target: Target, timeout_s: float | None = None) -> None:
        module, name = _CLASSES[target.signal]
        build = getattr(
            importlib.import_module(f"{_PACKAGE}.proto.{'grpc' if target.grpc else 'http'}.{module}"), name
        )
        for late in _LATE_IMPORTS:
            importlib.import_module(late)
        for logger in _LOGGERS:
            logging.getLogger(f"{_PACKAGE}.{logger}").addFilter(_keep_as_cause)
        headers = _headers(target)
        options: dict[str, Any] = {}
        if target.own:
            # Given no headers, the exporters read the standard variable; newer HTTP ones always do.
            headers["x-otel-hermes-version"] = __version__
            if not target.grpc:
                options["session"] = _session_sending_only(headers)
        self.sdk = build(endpoint=target.url, headers=headers, timeout=timeout_s, **options)
        #: Why the latest export failed, or is failing.
        self.cause = ""

    def send(self, data: Any) -> bool:
        self.cause, _sending.exporter = "", self
        try:
            delivered: bool = self.sdk.export(data).name == "SUCCESS"
        except Exception as error:  # older HTTP exporters raise when nothing listens
            delivered, self.cause = False, without_credentials(guard.describe(error)[:300])
        finally:
            _sending.exporter = None
        return delivered


def _headers(target: Target) -> dict[str, str]:
    """The SDK's own parser logs a malformed header whole, credential and all."""
    headers = {}
    for header in filter(str.strip, target.headers.split(",")):
        name, equals, value = (unquote(part).strip() for part in header.partition("="))
        if equals and re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable():
            headers[name.lower()] = value
        else:
            variable = "OTEL_HERMES_HEADERS" if target.own else "OTEL_EXPORTER_OTLP_HEADERS"
            guard.warn_once(variable, f"{variable} has an entry that is not name=value; it is left out")
    return headers


def _session_sending_only(headers: dict[str, str]) -> Any:
    import requests

    allowed = {
        "content-type",
        "content-length",
        "content-encoding",
        "user-agent",
        "accept",
        "accept-encoding",
    }

    class Session(requests.Session):
        def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
            self.headers = {k: v for k, v in self.headers.items() if k.lower() in allowed}
            request.headers = {
                **{k: v for k, v in request.headers.items() if k.lower() in allowed},
                **headers,
            }
            return super().prepare_request(request)

    return Session()


def resource() -> Resource:
    return _resource(os.getpid(), *map(os.environ.get, ("OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES")))


@functools.lru_cache(maxsize=1)
def _resource(_pid: int, *_variables: str | None) -> Resource:
    """The standard variables decide. Without an instance id, processes overwrite each other's metrics."""
    detected = Resource.create()
    defaults = (
        {"service.instance.id": str(uuid.uuid4())} if "service.instance.id" not in detected.attributes else {}
    )
    if str(detected.attributes.get("service.name", "")).startswith("unknown_service"):
        defaults["service.name"] = "hermes-agent"
    return detected.merge(Resource(defaults))
