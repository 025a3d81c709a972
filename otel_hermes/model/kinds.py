"""The kinds of record that there are."""

from typing import get_args

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.compressions import Compression
from otel_hermes.model.context import Piece, SentContext
from otel_hermes.model.fields import fields_of
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart

#: Each of these becomes a span.
Operation = LoggedCall | ModelRequest | AuxiliaryRequest | FinishedRun
#: Each of these is a line of `runs-*.jsonl`.
RunLine = RunStart | ModelRequest | AuxiliaryRequest | Compression | RunEnd
#: Each of these is a line of `context-*.jsonl`.
ContextLine = Piece | SentContext

#: By the value of `type`.
TYPED_LINES: dict[str, type[RunLine | ContextLine]] = {
    field.blank: kind
    for kind in get_args(RunLine | ContextLine)
    for field in fields_of(kind)
    if field.name == "type"
}
