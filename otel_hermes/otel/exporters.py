"""One attempt to send a request, over either protocol, and the truth about it.

The SDK's exporters are not used, only its encoders. They do not read the response, retry what OTLP
forbids to retry, and add the process's headers and certificates to those that they are given.
"""

from __future__ import annotations

import contextlib
from importlib.metadata import entry_points
from typing import Any, Protocol

from otel_hermes.base import guard
from otel_hermes.base.errors import Failure
from otel_hermes.config.environment import Environment
from otel_hermes.config.standard import Connection
from otel_hermes.config.targets import Target, without_credentials
from otel_hermes.otel import quoting
from otel_hermes.otel.answers import Answer
from otel_hermes.otel.threads import WorkTimer


class Transport(Protocol):
    def proxy(self) -> str | None: ...

    def pack(self, request: bytes) -> bytes: ...

    def send(self, packed: bytes) -> Answer: ...


class Exporter:
    def __init__(self, target: Target, connection: Connection, environment: Environment) -> None:
        self.target, self._environment = target, environment
        self.packing = WorkTimer()
        self._transport: Transport
        if target.grpc:  # each is slow to import
            from otel_hermes.otel.grpc_transport import GrpcTransport

            self._transport = GrpcTransport(target, connection, _provided(target))
        else:
            from otel_hermes.otel.http_transport import HttpTransport

            self._transport = HttpTransport(target, connection, _provided(target))

    def send(self, request: bytes) -> Answer:
        """Never raises. What the answer quotes is safe to show."""
        try:
            with self.packing:
                packed = self._transport.pack(request)
            answer = self._transport.send(packed)
        except Exception as error:  # such as a missing certificate, which another attempt would not find
            answer = Answer("the request failed", guard.describe(error))
        if not answer.quoted:
            return answer
        quoted = quoting.safely(answer.quoted, self.target, self._proxy(), self._environment)
        return answer._replace(quoted=quoted)

    def with_route(self, cause: str) -> str:
        """What went wrong may be a proxy's doing."""
        proxy = self._proxy()
        return f"{cause} (through the proxy {without_credentials(proxy)})" if proxy else cause

    def _proxy(self) -> str | None:
        with contextlib.suppress(ValueError):  # a malformed address, which the attempt itself reports
            return self._transport.proxy()
        return None


def _provided(target: Target) -> Any:
    if not (name := target.credential_provider):
        return None
    for entry_point in entry_points(group="opentelemetry_otlp_credential_provider", name=name):
        return entry_point.load()()
    raise Failure(f"the credential provider {name!r} is not installed")
