"""Makes what a server said fit to show. It may echo the credentials that it was sent."""

from __future__ import annotations

import base64
import contextlib
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from otel_hermes.base.printable import one_line
from otel_hermes.config import masking
from otel_hermes.config.environment import Environment
from otel_hermes.config.targets import Target, split_query
from otel_hermes.content.secrets import MARK

_READ, _SHOWN = 8192, 300
#: A piece of a credential is hidden from this length on, since servers show heads and tails.
_SHORTEST_PIECE = 6


def safely(text: str, target: Target, proxy: str | None, environment: Environment) -> str:
    secrets = {*_in_headers(target), *_in_url(target.url), *_in_url(proxy or "")} - {""}
    secrets |= {
        spelling for each in secrets for spelling in (unquote(each), quote(each, "", errors="replace"))
    }
    text = _without(" ".join(text[:_READ].split()), secrets)
    text = one_line(masking.redacted(text, environment)).rstrip(".")
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"


def _without(text: str, secrets: set[str]) -> str:
    hidden = bytearray(len(text))
    for secret in secrets:
        if len(secret) < _SHORTEST_PIECE:
            pattern = rf"(?<![^\W_])(?=({re.escape(secret)})(?![^\W_]))"
            places = [found.span(1) for found in re.finditer(pattern, text)]
        else:
            starts = range(len(text) - _SHORTEST_PIECE + 1)
            places = [
                (at, at + _SHORTEST_PIECE) for at in starts if text[at : at + _SHORTEST_PIECE] in secret
            ]
        for start, end in places:
            hidden[start:end] = b"\1" * (end - start)
    runs = re.finditer(b"\0+|(\1+)", hidden)
    return "".join(MARK if run[1] else text[run.start() : run.end()] for run in runs)


def _in_headers(target: Target) -> Iterator[str]:
    for name, value in target.headers:
        scheme, _, rest = value.partition(" ")
        yield rest if rest and name.endswith("authorization") else value
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                yield from base64.b64decode(rest).decode().split(":", 1)


def _in_url(url: str) -> Iterator[str]:
    address, query = split_query(url)
    if found := re.match(r"(?:\w+://)?([^/]*)@", address):
        yield from found[1].split(":", 1)
        yield base64.b64encode(unquote(found[1]).encode("latin-1", "replace")).decode()
    yield from (pair.split("=", 1)[-1] for pair in query.split("&"))
