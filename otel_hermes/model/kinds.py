"""The kinds of record that there are."""

from typing import get_args

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.fields import fields_of
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart

#: Each of these becomes a span.
Operation = LoggedCall | ModelRequest | AuxiliaryRequest | FinishedRun
#: Each of these is a line of `runs-*.jsonl`.
RunLine = RunStart | ModelRequest | AuxiliaryRequest | RunEnd

#: By the value of `type`.
RUN_LINES: dict[str, type[RunLine]] = {
    field.blank: kind for kind in get_args(RunLine) for field in fields_of(kind) if field.name == "type"
}
