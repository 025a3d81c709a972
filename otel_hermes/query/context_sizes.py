"""What fills a request. No provider counts tokens piece by piece, so they are estimated."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from otel_hermes.content import wire
from otel_hermes.content.arguments import as_json
from otel_hermes.query.context import Sent

_BYTES_PER_TOKEN = 4
#: Providers charge by an image's pixels, which are not on record. This is usual for a screenshot.
_IMAGE_TOKENS = 1500
_IMAGE = re.compile(r"\[[\w./+-]+, \d+ bytes\]")
#: What stands under these keys is for the provider, and no text for the model.
_NOT_READ = frozenset(
    {
        "role",
        "type",
        "status",
        "signature",
        "encrypted_content",
        "id",
        "call_id",
        "tool_call_id",
        "tool_use_id",
    }
)

Part = Literal["system", "tools", "messages"]


class Size(Struct):
    part: Part
    #: The place in `tools` or `messages`.
    index: int | None
    #: A message's role.
    role: str | None
    #: A schema's tool, or the tools that a message calls or answers for.
    name: str | None
    characters: int
    estimated_tokens: float


def sizes(sent: Sent, input_tokens: int | None) -> list[Size]:
    """In the order in which providers cache them. With the provider's count, the tokens add up to it."""
    found = [
        _size("tools", number, None, wire.tool_name(schema), [as_json(schema)])
        for number, schema in enumerate(sent.tools)
        if schema is not None
    ]
    if sent.system is not None:
        found.append(_size("system", None, None, None, [sent.system]))
    tool_of: dict[str, str] = {}
    for number, message in enumerate(sent.messages):
        if message is not None:
            tool_of |= (called := {call_id: name for call_id, name, _ in wire.calls_in(message)})
            names = [*called.values(), *(tool_of.get(each.call_id) for each in wire.results_in(message))]
            name = ", ".join(dict.fromkeys(filter(None, names))) or None
            found.append(_size("messages", number, wire.role_of(message), name, list(_texts(message))))
    estimate = sum(size.estimated_tokens for size in found)
    scale = input_tokens / estimate if input_tokens and estimate else 1.0
    total = 0.0
    for size in found:  # so that no rounding error adds up
        before, total = total, total + size.estimated_tokens * scale
        size.estimated_tokens = round(total) - round(before)
    return found


def _size(part: Part, index: int | None, role: str | None, name: str | None, texts: list[str]) -> Size:
    tokens = sum(
        _IMAGE_TOKENS if _IMAGE.fullmatch(text) else len(text.encode(errors="replace")) / _BYTES_PER_TOKEN
        for text in texts
    )
    return Size(part, index, role, name, sum(map(len, texts)), tokens)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "input" and isinstance(item, dict):
                yield as_json(item)
            elif key not in _NOT_READ:
                yield from _texts(item)
