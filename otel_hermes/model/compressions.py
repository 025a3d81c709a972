"""A compression of a run's history."""

from typing import Annotated

from otel_hermes.model.fields import LOOKUP_KEY, OURS
from otel_hermes.model.lines import Line


class Compression(Line, kw_only=True):
    """The sizes are the history's alone, without the system prompt and the schemas."""

    type: Annotated[str | None, OURS] = "compression"
    run_id: Annotated[str, OURS]
    started_at: float
    ended_at: float
    duration_ms: float | None = None
    messages_before: int | None = None
    messages_after: int | None = None
    characters_before: int | None = None
    characters_after: int | None = None
    #: The session afterwards, which can be a new one.
    session_id: Annotated[str | None, LOOKUP_KEY] = None
    trace_id: Annotated[str | None, OURS] = None
