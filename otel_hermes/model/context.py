"""What the model was sent. Each piece is stored once a day, under a digest of its redacted content."""

from typing import Annotated, Any

from msgspec import Struct, field

from otel_hermes.model.fields import LOOKUP_KEY, OURS
from otel_hermes.model.lines import Line


class ResultPlace(Struct):
    """Where a call's result was cut out of a message, because the call's own line holds it."""

    run_id: Annotated[str, OURS]
    seq: int
    #: The keys that lead to the string, and the character at which the result stood in it.
    path: Annotated[list[str | int], OURS]
    at: int


class Piece(Line, kw_only=True):
    """A message, a tool's schema, a part of a system prompt, or the ids of such schemas or parts."""

    type: Annotated[str | None, OURS] = "piece"
    id: Annotated[str, OURS]
    value: Any
    results: list[ResultPlace] = field(default_factory=list)


class SentContext(Line, kw_only=True):
    """One attempt's input, by the ids of its pieces. It is written before the request is sent.

    Its messages before `start` are those of an earlier line. It names two such lines and repeats what
    only one of them has, so that the loss of one line costs no other request.
    """

    type: Annotated[str | None, OURS] = "context"
    #: A digest of all its messages' ids, unless an earlier line has that for its id.
    id: Annotated[str, OURS] = ""
    run_id: Annotated[str, OURS]
    session_id: Annotated[str | None, LOOKUP_KEY] = None
    #: That of the response which it asks for.
    turn: int
    #: The same as on the attempt's `model` line.
    started_at: float
    api_mode: Annotated[str | None, OURS] = None
    system: Annotated[str | None, OURS] = None
    tools: Annotated[str | None, OURS] = None
    after: Annotated[list[str], OURS] = field(default_factory=list)
    start: int = 0
    messages: Annotated[list[str], OURS] = field(default_factory=list)
    #: Digests of some beginnings of its messages, by which a request that shares no more than that finds it.
    stems: Annotated[list[str], OURS] = field(default_factory=list)
    #: The messages whose text was sent as a list of one block, so that it could bear a cache mark.
    boxed: Annotated[list[int], OURS] = field(default_factory=list)
