"""One OTLP request over HTTP."""

from __future__ import annotations

# A first request would import `idna` and `netrc`. A child forked in the middle of that never could.
import encodings.idna  # noqa: F401
import gzip
import netrc  # noqa: F401
import time
import zlib
from typing import Any

import requests

from otel_hermes.base import guard
from otel_hermes.base.version import __version__
from otel_hermes.config.standard import Connection
from otel_hermes.config.targets import Target
from otel_hermes.otel import http_answers
from otel_hermes.otel.answers import Answer

_MAX_RESPONSE_BYTES = 1 << 20
_NOT_ANSWERED = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


class HttpTransport:
    def __init__(self, target: Target, connection: Connection, provided: Any) -> None:
        """`provided` is a credential provider's session, if there is one."""
        self._target, self._connection = target, connection
        self._session = provided or requests.Session()
        # Even told not to follow a redirect, `requests` reads its whole body and parses its address.
        self._session.get_redirect_target = lambda resp: None  # type: ignore[method-assign]
        self._headers = {
            "user-agent": f"otel-hermes/{__version__}",
            **dict(target.headers),
            "content-type": "application/x-protobuf",
        }
        if connection.compression != "none":
            self._headers["content-encoding"] = connection.compression
        if "authorization" in self._headers and not provided:
            self._session.auth = lambda request: request  # or ~/.netrc would replace it

    def proxy(self) -> str | None:
        url = self._target.url
        return requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))

    def pack(self, request: bytes) -> bytes:
        if self._connection.compression == "gzip":
            return gzip.compress(request, 6)
        return zlib.compress(request) if self._connection.compression == "deflate" else request

    def send(self, packed: bytes) -> Answer:
        if not self._target.url.lower().startswith(("http://", "https://")):
            return Answer("it is not an http:// or https:// URL")
        connection, deadline = self._connection, time.monotonic() + self._connection.timeout_s
        chain, key = connection.client_certificate, connection.client_key
        try:
            with self._session.post(
                self._target.url,
                data=packed,
                headers=self._headers,
                timeout=connection.timeout_s,
                stream=True,
                # Set on the session, this would lose to REQUESTS_CA_BUNDLE.
                verify=connection.certificate,
                cert=(chain, key) if chain and key else chain,
            ) as response:
                body = _body(response, deadline)
        except _NOT_ANSWERED as error:
            if isinstance(cause := _first_cause(error), TimeoutError):
                return Answer(f"it did not answer in {connection.timeout_s:g} s", retryable=True)
            return Answer("the connection failed", guard.describe(cause), retryable=True)
        return http_answers.read(self._target.signal, response.status_code, response.headers, body)


def _body(response: requests.Response, deadline: float) -> bytes:
    """As much as is needed to judge it. A stream or a download has no end worth waiting for."""
    body = bytearray()
    for piece in response.iter_content(1024):
        body += piece
        if len(body) > _MAX_RESPONSE_BYTES or time.monotonic() > deadline:
            break
    return bytes(body)


def _first_cause(error: BaseException) -> BaseException:
    """The outer errors bury it under the whole URL and the addresses of objects."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
