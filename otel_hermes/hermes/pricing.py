"""What a request cost, from our counts and Hermes' prices."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from otel_hermes.hermes import patching, text, usage
from otel_hermes.hermes.patching import Place
from otel_hermes.model.usage import Usage

PRICES = Place("prices", ("agent.usage_pricing:estimate_usage_cost",), "no cost is estimated")
_UNPRICED_FOR_S = 60
_MOST_UNPRICED = 256

#: Until when each model is taken to have no price. A lookup that finds none may have waited for a server.
_unpriced: dict[tuple[str | None, ...], float] = {}


@dataclass(slots=True)
class Route:
    """Where a request goes."""

    model: str | None
    provider: str | None
    base_url: str | None = None
    #: For the endpoint's list of models, from which Hermes may read prices.
    api_key: Any = field(default=None, repr=False)


def route_of(agent: Any) -> Route:
    return Route(
        text.attribute(agent, "model"),
        text.attribute(agent, "provider"),
        text.attribute(agent, "base_url"),
        getattr(agent, "api_key", None),
    )


def provider_at(base_url: str) -> str | None:
    """For the hosts that Hermes knows."""
    found = patching.require(PRICES)
    provider = found[0].resolve_billing_route("", base_url=base_url).provider if found else "unknown"
    return None if provider == "unknown" else str(provider)


def estimate_usd(route: Route, counts: Usage, response: Any = None) -> float | None:
    key = route.model, route.provider, route.base_url
    if not route.model or counts.input_tokens is None or _unpriced.get(key, 0) > time.monotonic():
        return None
    if (found := patching.require(PRICES)) is None:
        return None
    read, written = counts.cache_read_tokens or 0, counts.cache_write_tokens or 0
    used = found[0].CanonicalUsage(
        input_tokens=max(0, counts.input_tokens - read - written),
        output_tokens=counts.output_tokens or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=counts.reasoning_tokens or 0,
        # From 0.22 a faster tier has a price of its own.
        raw_usage={
            **usage.fields(getattr(response, "usage", None)),
            "service_tier": text.attribute(response, "service_tier"),
        },
    )
    cost = getattr(*found)(
        route.model, used, provider=route.provider, base_url=route.base_url, api_key=route.api_key
    )
    if cost.amount_usd is not None:
        return round(float(cost.amount_usd), 10)
    if cost.source == "none":
        if len(_unpriced) >= _MOST_UNPRICED:
            _unpriced.clear()
        _unpriced[key] = time.monotonic() + _UNPRICED_FOR_S
    return None
