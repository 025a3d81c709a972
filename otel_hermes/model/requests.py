"""A request to the model."""

from typing import Annotated, ClassVar

from msgspec import Struct, field

from otel_hermes.model.fields import (
    ARGUMENTS,
    ERROR,
    ID_BYTES,
    LOOKUP_KEY,
    NAME,
    NAME_BYTES,
    OURS,
    Attribute,
    SpanType,
)
from otel_hermes.model.lines import Line
from otel_hermes.model.usage import Usage


class SentCall(Struct):
    """A call as the model sent it, before Hermes repaired or dropped anything."""

    seq: int
    id: Annotated[str, NAME] = ""
    name: Annotated[str, NAME] = ""
    arguments: Annotated[str | None, ARGUMENTS] = None


def _first_chunk_seconds(request: "ModelRequest") -> float | None:
    return None if request.first_chunk_ms is None else request.first_chunk_ms / 1000


def _finish_reasons(request: "ModelRequest") -> list[str] | None:
    return [request.finish_reason] if request.finish_reason else None


class ModelRequest(Line, kw_only=True):
    span_type: ClassVar = SpanType("chat", "gen_ai.request.model", is_client=True)

    type: Annotated[str | None, OURS] = "model"
    run_id: Annotated[str, OURS, Attribute("hermes.run.id")]
    #: None if it failed.
    turn: Annotated[int | None, Attribute("hermes.turn")] = None
    started_at: float
    ended_at: float
    duration_ms: float | None = None
    first_chunk_ms: Annotated[
        float | None, Attribute("gen_ai.response.time_to_first_chunk", _first_chunk_seconds)
    ] = None
    model: Annotated[str | None, LOOKUP_KEY, Attribute("gen_ai.request.model", max_bytes=NAME_BYTES)] = None
    provider: Annotated[str | None, OURS, Attribute("gen_ai.provider.name")] = None
    response_model: Annotated[
        str | None, LOOKUP_KEY, Attribute("gen_ai.response.model", max_bytes=NAME_BYTES)
    ] = None
    response_id: Annotated[str | None, LOOKUP_KEY, Attribute("gen_ai.response.id", max_bytes=ID_BYTES)] = None
    usage: Usage = field(default_factory=Usage)
    finish_reason: Annotated[
        str | None, LOOKUP_KEY, Attribute("gen_ai.response.finish_reasons", _finish_reasons, NAME_BYTES)
    ] = None
    error_type: Annotated[
        str | None, OURS, Attribute("error.type", lambda request: request.error_type or None)
    ] = None
    error: Annotated[str | None, ERROR] = None
    text: str | None = None
    calls: list[SentCall] = field(default_factory=list)
    trace_id: Annotated[str | None, OURS] = None
    span_id: Annotated[str | None, OURS] = None
    parent_span_id: Annotated[str | None, OURS] = None
