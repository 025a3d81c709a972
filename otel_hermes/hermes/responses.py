"""What any response tells of its request. Only the provider's own ids, names and counts are kept."""

from __future__ import annotations

import re
from types import SimpleNamespace
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import pricing, text, usage
from otel_hermes.hermes.pricing import Route
from otel_hermes.model.requests import Request

_STAND_IN_ID = "partial-stream-stub"
_STREAM_ID_PREFIX = "stream-"
_GEMINI_NATIVE = re.compile(r"generativelanguage\.googleapis\.com(?!.*/openai)")


def is_stand_in(response: Any) -> bool:
    """For a stream that broke off, Hermes makes up a response that ends with `length`."""
    return getattr(response, "id", None) == _STAND_IN_ID


def is_unfinished(response: Any) -> bool:
    """An Anthropic or a Responses stream that closed before its last event. Hermes takes it for whole."""
    if getattr(response, "type", None) == "message":
        return getattr(response, "stop_reason", "") is None
    return _is_responses_stream(response) and response.id is None and response.usage is None


def _is_responses_stream(response: Any) -> bool:
    return type(response) is SimpleNamespace and hasattr(response, "output_text")


def _is_from_an_adapter(response: Any, reported: Any, route: Route) -> bool:
    """Hermes' adapters make up an id or give none, and repeat the model that was asked for."""
    if reported is None and _GEMINI_NATIVE.search(route.base_url or ""):
        return True
    return usage.is_translated(reported) or not hasattr(response, "id")


def read(response: Any, route: Route, record: Request) -> None:
    reported = getattr(response, "usage", None)
    if not _is_from_an_adapter(response, reported, route) and not is_stand_in(response):
        if (response_id := text.attribute(response, "id")) and not response_id.startswith(_STREAM_ID_PREFIX):
            record.response_id = response_id
        if not _is_responses_stream(response):
            record.response_model = text.attribute(response, "model")
    record.billed_cost_usd = usage.billed_usd(reported)
    if counts := usage.read(reported):
        record.usage = counts
        try:
            record.estimated_cost_usd = pricing.estimate_usd(route, counts, response)
        except Exception as error:
            guard.fault("estimating a cost", error)


def note_failure(error: BaseException, record: Request) -> None:
    record.error_type, record.error = type(error).__name__, guard.describe(error)
