"""One OTLP request over gRPC."""

from __future__ import annotations

import contextlib
import ipaddress
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from otel_hermes.base.version import __version__
from otel_hermes.config.standard import Connection
from otel_hermes.config.targets import Target, without_credentials
from otel_hermes.otel.answers import Answer, response_type, taken

_METHODS = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "metrics": "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}
_RETRYABLE = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_COMPRESSIONS = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
_OPTIONS = (
    ("grpc.primary_user_agent", f"otel-hermes/{__version__}"),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit another's wait to reconnect
)


class GrpcTransport:
    def __init__(self, target: Target, connection: Connection, provided: Any) -> None:
        """`provided` are a credential provider's channel credentials, if there is one."""
        self._target, self._connection, self._provided = target, connection, provided
        scheme = target.url.partition("://")[0].lower() if "://" in target.url else ""
        is_url = scheme in ("http", "https")
        self._address = without_credentials(target.url).split("/")[2] if is_url else target.url
        insecure = scheme == "http" if connection.insecure is None else connection.insecure
        self._is_secure = scheme == "https" or not insecure
        self._channel: Any = None
        with contextlib.suppress(OSError):  # a missing certificate, which each attempt reports
            self._channel = self._open()  # now, because it imports, which an export thread must not

    def proxy(self) -> str | None:
        """gRPC has its own rules, and reads only lower-case names."""
        proxy = _first_variable("grpc_proxy", "https_proxy", "http_proxy")
        host = urlsplit(f"//{self._address.rpartition('/')[2]}").hostname or ""
        exempt = filter(None, map(str.strip, _first_variable("no_grpc_proxy", "no_proxy").lower().split(",")))
        if self._address.startswith("unix") or any(_covers(entry, host) for entry in exempt):
            return None
        return proxy if proxy.startswith("http://") else None

    def pack(self, request: bytes) -> bytes:
        return request

    def send(self, packed: bytes) -> Answer:
        signal = self._target.signal
        self._channel = self._channel or self._open()
        try:
            body = self._channel.unary_unary(_METHODS[signal])(
                packed, timeout=self._connection.timeout_s, metadata=self._target.headers
            )
        except grpc.RpcError as error:
            return self._failure(error)
        try:
            return taken(response_type(signal).FromString(body), signal)
        except DecodeError:
            return Answer("it answered, but not in OTLP")

    def _open(self) -> Any:
        connection = self._connection
        compression = _COMPRESSIONS.get(connection.compression)
        if not self._is_secure:
            return grpc.insecure_channel(self._address, _OPTIONS, compression)
        files = connection.certificate, connection.client_key, connection.client_certificate
        roots, key, chain = (Path(path).read_bytes() if path else None for path in files)
        # gRPC aborts the process on half a pair. One file can hold both, as it can for HTTP.
        credentials = self._provided or grpc.ssl_channel_credentials(roots, chain and (key or chain), chain)
        return grpc.secure_channel(self._address, credentials, _OPTIONS, compression)

    def _failure(self, error: Any) -> Answer:
        code, wait_s = error.code().name, _retry_delay_s(dict(error.trailing_metadata() or ()))
        if code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            # Left open, it would fail each attempt unsent until its own backoff of up to two minutes ends.
            self._channel.close()
            self._channel = None
        retryable = code in _RETRYABLE or (code == "RESOURCE_EXHAUSTED" and wait_s is not None)
        return Answer(
            f"the call ended with {code}", error.details() or "", retryable, retryable * (wait_s or 0)
        )


def _retry_delay_s(trailers: dict[str, bytes]) -> float | None:
    """OTLP puts it among the status's details. Some servers give it a trailer of its own."""
    with contextlib.suppress(DecodeError):
        details = Status.FromString(trailers.get("grpc-status-details-bin", b"")).details
        found = (each.value for each in details if each.Is(RetryInfo.DESCRIPTOR))
        if (info := next(found, trailers.get("google.rpc.retryinfo-bin"))) is not None:
            return max(0.0, float(RetryInfo.FromString(info).retry_delay.ToNanoseconds()) / 1e9)
    return None


def _first_variable(*names: str) -> str:
    return next((os.environ[name] for name in names if name in os.environ), "")


def _covers(entry: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return host.endswith(entry)
