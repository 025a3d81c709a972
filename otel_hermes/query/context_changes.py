"""How a request differs from the one before it, and how much of it a provider's cache could serve."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, field
from rapidfuzz.distance import Prefix

from otel_hermes.content import wire
from otel_hermes.query.alignment import gaps
from otel_hermes.query.context import Sent
from otel_hermes.query.context_sizes import Part, Size
from otel_hermes.query.text_diff import changed_lines

_ORDER = ("tools", "system", "messages")


class Change(Struct):
    part: Part
    change: Literal["added", "removed", "changed"]
    #: The place in this request's `tools` or `messages`; for what was removed, in the earlier one's.
    index: int | None = None
    #: A schema's tool, or a message's role.
    name: str | None = None
    lines: list[str] = field(default_factory=list)


class CacheMiss(Struct):
    """A provider caches the start of a request: the schemas, then the system prompt, then the messages."""

    #: Where this request first differs from the earlier one. `end` if it only adds to it.
    part: Literal["model", "tools", "system", "messages", "end"]
    index: int | None
    #: In the system prompt, from 1.
    line: int | None
    #: All that comes before that place.
    estimated_tokens_before: int


def changes(earlier: Sent, sent: Sent) -> list[Change]:
    """What is lost of either request counts as unchanged."""
    found: list[Change] = []
    if "tools" not in (*earlier.missing, *sent.missing):
        found += _in_list("tools", earlier.tools, sent.tools)
    if earlier.system != sent.system and "system" not in (*earlier.missing, *sent.missing):
        found.append(
            Change("system", "changed", lines=changed_lines(earlier.system or "", sent.system or ""))
        )
    return [*found, *_in_list("messages", earlier.messages, sent.messages)]


def cache_miss(earlier: Sent, sent: Sent, found: list[Change], sizes: list[Size]) -> CacheMiss:
    """For two requests to one model, from their `changes` and the later one's `sizes`."""
    first = found[0] if found else None
    if first is None or (first.part == "messages" and (first.index or 0) >= len(earlier.messages)):
        miss = CacheMiss("end", len(earlier.messages), None, 0)
    else:
        miss = CacheMiss(first.part, first.index, None, 0)
    before, part = 0.0, "messages" if miss.part == "end" else miss.part
    for size in sizes:
        if size.part == part == "system":
            same = Prefix.similarity(earlier.system or "", system := sent.system or "")
            miss.line = system.count("\n", 0, same) + 1
            before += size.estimated_tokens * same / max(1, size.characters)
        if (_ORDER.index(size.part), size.index or 0) >= (_ORDER.index(part), miss.index or 0):
            break
        before += size.estimated_tokens
    miss.estimated_tokens_before = round(before)
    return miss


def _in_list(part: Part, old: list[Any], new: list[Any]) -> Iterator[Change]:
    name_of = wire.tool_name if part == "tools" else wire.role_of
    for removed, added in gaps(map(_key, old), map(_key, new)):
        # A stretch's first items stand for each other while they are alike in kind.
        paired = 0
        for was, now in zip(removed, added, strict=False):
            if old[was] is not None and new[now] is not None:
                if name_of(old[was]) != name_of(new[now]):
                    break
                yield Change(part, "changed", now, name_of(new[now]), _changed_lines(old[was], new[now]))
            paired += 1
        yield from (Change(part, "removed", at, name_of(old[at])) for at in removed[paired:] if old[at])
        yield from (Change(part, "added", at, name_of(new[at])) for at in added[paired:] if new[at])


def _key(item: Any) -> str:
    """To a provider, a list of one text block is the same as its text."""
    if isinstance(item, dict) and isinstance(item.get("content"), str):
        item = wire.boxed(item)
    return json.dumps(item, sort_keys=True)


def _changed_lines(old: Any, new: Any) -> list[str]:
    return changed_lines(wire.text_of(old), wire.text_of(new)) or changed_lines(
        _as_lines(old), _as_lines(new)
    )


def _as_lines(item: Any) -> str:
    return json.dumps(item, indent=1, ensure_ascii=False)
