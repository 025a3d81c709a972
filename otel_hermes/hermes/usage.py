"""Token counts from any provider. Hermes' own reader turns "not reported" into 0, so it is not used."""

from __future__ import annotations

from typing import Any

from msgspec.structs import astuple

from otel_hermes.model.usage import Usage


def read(usage: Any) -> Usage | None:
    """The counts that were reported, if any. Input includes cached tokens, once."""
    top = _fields(usage)
    if not top:
        return None
    prompt = _fields(top.get("prompt_tokens_details") or top.get("input_tokens_details"))
    completion = _fields(top.get("completion_tokens_details") or top.get("output_tokens_details"))
    read_ = _first(
        prompt.get("cached_tokens"), top.get("cache_read_input_tokens"), top.get("prompt_cache_hit_tokens")
    )
    written = _first(
        prompt.get("cache_write_tokens"),
        prompt.get("cache_creation_tokens"),
        top.get("cache_creation_input_tokens"),
    )
    given = _first(top.get("prompt_tokens"), top.get("input_tokens"))
    # Anthropic counts the cache apart.
    if given is not None and top.get("prompt_tokens") is None and not prompt:
        given += (read_ or 0) + (written or 0)
    made = _first(top.get("completion_tokens"), top.get("output_tokens"))
    counts = Usage(
        total_tokens=_first(top.get("total_tokens")) if given is None or made is None else given + made,
        input_tokens=given,
        output_tokens=made,
        cache_read_tokens=read_,
        cache_write_tokens=written,
        reasoning_tokens=_first(completion.get("reasoning_tokens"), top.get("reasoning_tokens")),
    )
    return counts if any(astuple(counts)) else None  # some servers send zeros for "did not count"


def _fields(value: Any) -> dict[str, Any]:
    if value is None or isinstance(value, dict):
        return value or {}
    return {**getattr(value, "__dict__", {}), **(getattr(value, "__pydantic_extra__", None) or {})}


def _first(*values: Any) -> int | None:
    """The first count that is not 0; else 0 if one is; else None."""
    found = None
    for value in values:
        if type(value) in (int, float) and 0 <= value < 2**53:
            found = int(value)
            if found:
                break
    return found
