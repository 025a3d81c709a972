"""What every line of the log has."""

from typing import Annotated, Any

import msgspec
from msgspec import Struct, field

from otel_hermes.model.fields import OURS

#: The version of the log's format.
VERSION = 1


class Line(Struct, kw_only=True):
    v: int = VERSION
    #: None for a tool call.
    type: Annotated[str | None, OURS] = None
    #: The fields in which something was replaced, cut, or left out by OTEL_HERMES_LOG_CAPTURE.
    redacted: Annotated[list[str], OURS] = field(default_factory=list)
    truncated: Annotated[list[str], OURS] = field(default_factory=list)
    omitted: Annotated[list[str], OURS] = field(default_factory=list)


def as_logged(line: Line) -> dict[str, Any]:
    """A line with the keys that it has in the file."""
    keys = msgspec.structs.asdict(line)
    for name in ("type", "redacted", "truncated", "omitted"):
        if not keys[name]:
            del keys[name]
    return keys
