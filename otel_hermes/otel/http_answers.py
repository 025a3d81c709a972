"""Reads an HTTP response as OTLP. Whatever stands at an address can answer 200, so the body decides."""

from __future__ import annotations

import contextlib
import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status

from otel_hermes.config.targets import Signal, without_credentials
from otel_hermes.otel.answers import Answer, response_type, taken

_RETRYABLE = (429, 502, 503, 504)


def read(signal: Signal, status: int, headers: Mapping[str, str], body: bytes) -> Answer:
    said = f"it answered {status} {responses.get(status, '')}".rstrip()
    is_protobuf = "protobuf" in headers.get("content-type", "").lower()
    if 300 <= status < 400:
        location = without_credentials(headers.get("location", "")[:2000])
        return Answer(f"{said}, a redirect, which is not followed", location)
    if not 200 <= status < 300:
        retryable = status in _RETRYABLE
        return Answer(
            said, _reason(body, is_protobuf), retryable, _retry_after_s(headers) if retryable else 0
        )
    if not body.strip():
        return Answer()
    # Protobuf raises SystemError for a name with a lone surrogate.
    with contextlib.suppress(ValueError, RecursionError, SystemError, json_format.Error):
        return _read_json(signal, json.loads(body), said)
    with contextlib.suppress(DecodeError):
        response = response_type(signal).FromString(body)
        response.DiscardUnknownFields()
        if is_protobuf or response.ByteSize() == len(body):  # some text happens to be valid protobuf
            return taken(response, signal)
    if _is_markup(body) or "html" in headers.get("content-type", "").lower():
        return Answer(f"{said} with a web page, not with OTLP", _reason(body, False))
    return Answer() if status == 202 else Answer(f"{said}, but not in OTLP", _reason(body, False))


def _read_json(signal: Signal, value: Any, said: str) -> Answer:
    """Some backends answer protobuf with JSON, in OTLP's form or in one of their own."""
    if not isinstance(value, dict):
        return Answer()
    answer = taken(json_format.ParseDict(value, response_type(signal)(), ignore_unknown_fields=True), signal)
    denied = value.get("success") is False or value.get("ok") is False or value.get("status") == "error"
    if not answer.rejected and (denied or value.get("error") or value.get("errors")):
        return Answer(f"{said} with an error, not with OTLP", json.dumps(value, ensure_ascii=False))
    return answer


def _is_markup(body: bytes) -> bool:
    return body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def _reason(body: bytes, is_protobuf: bool) -> str:
    if is_protobuf:
        with contextlib.suppress(DecodeError):
            return str(Status.FromString(body).message)
    if _is_markup(body):
        title = re.search(rb"<title>([^<]*)", body, re.IGNORECASE)
        body = title[1] if title else b""
    return body.decode(errors="replace")


def _retry_after_s(headers: Mapping[str, str]) -> float:
    """A date is compared with the server's own, since its clock may differ from ours."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    if (then := _epoch(value)) is None:
        return 0.0
    return max(0.0, then - (_epoch(headers.get("date", "")) or time.time()))


def _epoch(date: str) -> float | None:
    with contextlib.suppress(ValueError, OverflowError):
        if parsed := parsedate_tz(date):
            return mktime_tz(parsed)
    return None
