"""Tells that a run makes the same call again and again."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from collections.abc import Iterable

import msgspec

from otel_hermes.model.calls import LoggedCall
from otel_hermes.query import hermes_noise

#: From this many equal calls on, a run is marked as repeating itself.
MARKED_FROM = 3

_encode = msgspec.json.Encoder(order="sorted").encode


def fingerprint(call: LoggedCall) -> int | None:
    """Equal for calls with equal tool, arguments and result. None where the log withheld those."""
    if {"args", "result"}.intersection(call.omitted):
        return None
    result = hermes_noise.uncounted(call.name, call.result)
    return hash(json.dumps([call.name, call.args, call.raw_arguments, result], sort_keys=True))


def sketch(call: LoggedCall) -> int:
    """Cheap, and the same in every process. Calls with equal fingerprints have equal sketches."""
    try:
        return zlib.crc32(_encode(call.args))
    except UnicodeEncodeError:  # a lone surrogate
        return 0


def most_repeated(fingerprints: Iterable[int | None]) -> int:
    return max((1 if key is None else count for key, count in Counter(fingerprints).items()), default=0)
