"""Token counts and billed cost from any provider.

Hermes' own reader is not used: it turns "not reported" into 0, and misses thinking that is counted apart.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from msgspec.structs import astuple

from otel_hermes.model.usage import Usage

_XAI_TICKS_PER_DOLLAR = 10**10


def is_translated(usage: Any) -> bool:
    """Whether one of Hermes' adapters built it, as for Gemini and Bedrock, and not a provider's SDK."""
    return type(usage) is SimpleNamespace


def read(usage: Any) -> Usage | None:
    """The counts that were reported, if any. Input includes cached tokens and output thinking, once."""
    top = fields(usage)
    if not top:
        return None
    prompt = fields(top.get("prompt_tokens_details") or top.get("input_tokens_details"))
    completion = fields(top.get("completion_tokens_details") or top.get("output_tokens_details"))
    counts = Usage(
        total_tokens=_first(top.get("total_tokens")),
        input_tokens=_first(top.get("prompt_tokens"), top.get("input_tokens")),
        output_tokens=_first(top.get("completion_tokens"), top.get("output_tokens")),
        cache_read_tokens=_first(
            prompt.get("cached_tokens"),
            top.get("cache_read_input_tokens"),
            top.get("prompt_cache_hit_tokens"),
            top.get("cached_tokens"),
        ),
        cache_write_tokens=_first(
            prompt.get("cache_write_tokens"),
            prompt.get("cache_creation_tokens"),
            prompt.get("cache_creation_input_tokens"),
            top.get("cache_creation_input_tokens"),
            top.get("cache_write_tokens"),
        ),
        reasoning_tokens=_first(
            completion.get("reasoning_tokens"), completion.get("thinking_tokens"), top.get("reasoning_tokens")
        ),
    )
    if is_translated(usage):  # the adapters write 0 for a part that they did not get
        counts.cache_read_tokens = counts.cache_read_tokens or None
        counts.cache_write_tokens = counts.cache_write_tokens or None
        counts.reasoning_tokens = counts.reasoning_tokens or None
    is_anthropic = top.get("prompt_tokens") is None and not prompt and "cached_tokens" not in top
    _add_what_was_counted_apart(counts, is_anthropic)
    return counts if any(astuple(counts)) else None  # some servers send zeros for "did not count"


def _add_what_was_counted_apart(counts: Usage, cache_is_apart: bool) -> None:
    """No field says so. It shows in a part that exceeds its whole, or in what the total has left over."""
    given, made, total = counts.input_tokens, counts.output_tokens, counts.total_tokens or 0
    written, thought = counts.cache_write_tokens or 0, counts.reasoning_tokens or 0
    cached = (counts.cache_read_tokens or 0) + written
    left_over = total - (given or 0) - (made or 0)
    if given is not None:
        if cache_is_apart or cached > given or (cached and left_over - thought == cached):
            given += cached
        elif left_over != thought and left_over in (cached, written):
            given += left_over
    if made is not None and thought > made and total - (given or 0) != thought:  # else `made` is a miscount
        made += thought
    if given is not None and made is not None:
        made = max(made, total - given)
        counts.total_tokens = given + made
    counts.input_tokens, counts.output_tokens = given, made


def billed_usd(usage: Any) -> float | None:
    """OpenRouter and its like give `cost`, Perplexity a table of costs, and xAI ticks."""
    top = fields(usage)
    cost = top.get("cost")
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    if _is_amount(cost):
        return float(cost)  # type: ignore[arg-type]
    ticks: Any = top.get("cost_in_usd_ticks")
    return ticks / _XAI_TICKS_PER_DOLLAR if _is_amount(ticks) else None


def fields(value: Any) -> dict[str, Any]:
    if value is None or isinstance(value, dict):
        return value or {}
    return {**getattr(value, "__dict__", {}), **(getattr(value, "__pydantic_extra__", None) or {})}


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**53


def _first(*values: Any) -> int | None:
    """The first count that is not 0; else 0 if one is; else None."""
    found = None
    for value in values:
        if value is not None and _is_amount(value) and (found := int(value)):
            break
    return found
