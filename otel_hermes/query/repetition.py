"""Tells that a run makes the same call again and again."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable

import msgspec

from otel_hermes.model.calls import LoggedCall

#: From this many equal calls on, a run is marked as repeating itself.
MARKED_FROM = 3

_encode = msgspec.json.Encoder(order="sorted").encode


def fingerprint(call: LoggedCall) -> int | None:
    """Equal for calls with equal tool, arguments and result. None where the log withheld those."""
    if call.omitted and {"args", "result"}.intersection(call.omitted):
        return None
    parts = (call.name, call.args, call.raw_arguments, call.result)
    try:
        text = _encode(parts)
    except UnicodeEncodeError:  # a lone surrogate
        text = json.dumps(parts, sort_keys=True).encode()
    return int.from_bytes(hashlib.sha1(text, usedforsecurity=False).digest()[:6])


def most_repeated(fingerprints: Iterable[int | None]) -> int:
    return max((1 if key is None else count for key, count in Counter(fingerprints).items()), default=0)
