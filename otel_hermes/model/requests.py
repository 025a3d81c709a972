"""Requests to models: the main loop's, and those that Hermes makes beside it."""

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


def _finish_reasons(request: "Request") -> list[str] | None:
    return [request.finish_reason] if request.finish_reason else None


class Request(Line, kw_only=True):
    """One attempt."""

    span_type: ClassVar = SpanType("chat", "gen_ai.request.model", is_client=True)

    run_id: Annotated[str, OURS, Attribute("hermes.run.id")]
    started_at: float
    ended_at: float
    duration_ms: float | None = None
    model: Annotated[str | None, LOOKUP_KEY, Attribute("gen_ai.request.model", max_bytes=NAME_BYTES)] = None
    provider: Annotated[str | None, OURS, Attribute("gen_ai.provider.name")] = None
    response_model: Annotated[
        str | None, LOOKUP_KEY, Attribute("gen_ai.response.model", max_bytes=NAME_BYTES)
    ] = None
    response_id: Annotated[str | None, LOOKUP_KEY, Attribute("gen_ai.response.id", max_bytes=ID_BYTES)] = None
    usage: Usage = field(default_factory=Usage)
    estimated_cost_usd: Annotated[float | None, Attribute("hermes.request.cost_usd")] = None
    billed_cost_usd: Annotated[float | None, Attribute("hermes.request.billed_cost_usd")] = None
    finish_reason: Annotated[
        str | None, LOOKUP_KEY, Attribute("gen_ai.response.finish_reasons", _finish_reasons, NAME_BYTES)
    ] = None
    error_type: Annotated[
        str | None, OURS, Attribute("error.type", lambda request: request.error_type or None)
    ] = None
    error: Annotated[str | None, ERROR] = None
    text: str | None = None
    trace_id: Annotated[str | None, OURS] = None
    span_id: Annotated[str | None, OURS] = None
    parent_span_id: Annotated[str | None, OURS] = None


class ModelRequest(Request, kw_only=True):
    """A request of the main loop."""

    type: Annotated[str | None, OURS] = "model"
    #: None if Hermes got no response to go on with.
    turn: Annotated[int | None, Attribute("hermes.turn")] = None
    first_chunk_ms: Annotated[
        float | None, Attribute("gen_ai.response.time_to_first_chunk", _first_chunk_seconds)
    ] = None
    calls: list[SentCall] = field(default_factory=list)
    reasoning: str | None = None


class AuxiliaryRequest(Request, kw_only=True):
    """A type of its own, so that readers which do not know it take it for no step of the conversation."""

    type: Annotated[str | None, OURS] = "auxiliary"
    task: Annotated[str, LOOKUP_KEY, Attribute("hermes.request.task", max_bytes=NAME_BYTES)] = ""
    #: Whether it was made for the answer, as an advisor's is, and so is part of the run's own counts.
    for_answer: Annotated[bool, Attribute("hermes.request.for_answer")] = False
    #: The call whose tool made it.
    parent_seq: int | None = None
    #: So that `prune` finds a line which came after its run was pruned.
    session_id: Annotated[str | None, LOOKUP_KEY] = None
