"""A field's declaration alone decides what the log and the span get."""

import json
from typing import Annotated, Any

import msgspec
import pytest
from support.recorder import outlets

from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.fields import ARGUMENTS, LOOKUP_KEY, NAME, OURS, Attribute
from otel_hermes.model.requests import ModelRequest, SentCall
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart, Totals

SECRET = "ghp_" + "a1B2" * 9
SAID, REDACTED = f"said {SECRET}", "said [REDACTED]"
REQUIRED = {
    LoggedCall: {"name": "tool", "args": None},
    ModelRequest: {"run_id": "r", "started_at": 1.0, "ended_at": 2.0},
    RunEnd: {"run_id": "r", "ended_at": 2.0},
}


def with_field(kind, hint, default=None):
    return msgspec.defstruct("Extended", [("note", hint, default)], bases=(kind,), kw_only=True)


def written(kind, hint, value, capture, default=None):
    """The line and the span's attributes of a record that has gained the field `note`."""
    extended = with_field(kind, hint, default)
    record = extended(**REQUIRED[kind], note=value)
    if kind is RunEnd:
        run = msgspec.defstruct("ExtendedRun", [("end", extended)], bases=(FinishedRun,))
        record = run(RunStart(run_id="r", started_at=1.0), record)
    line, span = outlets(record, capture)
    assert msgspec.json.decode(line, type=extended).note == json.loads(line)["note"]
    return json.loads(line), span.attributes


@pytest.mark.parametrize("kind", REQUIRED)
def test_a_new_text_field_is_redacted_at_all_and_absent_below(kind):
    hint = Annotated[str | None, Attribute("hermes.note")]
    line, attributes = written(kind, hint, SAID, "all")
    assert (line["note"], line["redacted"], attributes["hermes.note"]) == (REDACTED, ["note"], REDACTED)
    for capture in ("none", "arguments"):
        line, attributes = written(kind, hint, SAID, capture)
        assert (line["note"], line["omitted"], "hermes.note" in attributes) == (None, ["note"], False)


@pytest.mark.parametrize(
    ("hint", "default", "value"),
    [
        (str, "", SAID),
        (list[str], [], [SAID]),
        (dict[str, int] | None, None, {SAID: 1}),
        (int | str, 0, SAID),
        (Any, None, {"a": [SAID]}),
    ],
)
def test_whatever_can_hold_text_counts_as_text(hint, default, value):
    line, attributes = written(LoggedCall, hint, value, "all", default)
    assert REDACTED in json.dumps(line["note"]) and SECRET not in json.dumps([line, dict(attributes)])
    assert written(LoggedCall, hint, value, "none", default)[0]["note"] == default


@pytest.mark.parametrize(
    ("mark", "at_none", "at_arguments"),
    [(OURS, SAID, SAID), (NAME, REDACTED, REDACTED), (ARGUMENTS, None, REDACTED)],
)
def test_a_mark_holds_in_both_outlets(mark, at_none, at_arguments):
    for capture, expected in (("none", at_none), ("arguments", at_arguments)):
        line, attributes = written(LoggedCall, Annotated[str | None, mark, Attribute("n")], SAID, capture)
        assert (line["note"], attributes.get("n")) == (expected, expected)


def test_a_lookup_key_is_redacted_in_spans_only():
    line, attributes = written(LoggedCall, Annotated[str | None, LOOKUP_KEY, Attribute("n")], SAID, "none")
    assert (line["note"], attributes["n"]) == (SAID, REDACTED)


def test_a_number_needs_no_mark():
    line, attributes = written(LoggedCall, Annotated[float | None, Attribute("n")], 1.5, "none")
    assert (line["note"], attributes["n"], "omitted" in line) == (1.5, 1.5, False)


def test_a_new_text_field_of_a_record_inside_a_record():
    inner = with_field(SentCall, str | None)
    outer = msgspec.defstruct("Outer", [("calls", list[inner], [])], bases=(ModelRequest,), kw_only=True)
    record = outer(**REQUIRED[ModelRequest], calls=[inner(0, note=SAID), inner(1, note="plain")])
    line = json.loads(outlets(record, "all")[0])
    assert ([call["note"] for call in line["calls"]], line["redacted"]) == ([REDACTED, "plain"], ["calls"])
    line = json.loads(outlets(record, "none")[0])
    assert ([call["note"] for call in line["calls"]], line["omitted"]) == ([None, None], ["calls"])
    assert record.calls[0].note == SAID


def test_an_odd_value_in_a_field_marked_as_ours_costs_no_line():
    end = RunEnd(
        **REQUIRED[RunEnd], metadata=Totals(provider="a\ud800", turns=2, estimated_cost_usd=object())
    )
    line, span = outlets(FinishedRun(RunStart(run_id="r", started_at=1.0), end), "all")
    totals = json.loads(line)["metadata"]
    assert (totals["provider"], totals["turns"], span.attributes["gen_ai.provider.name"]) == (
        "a\ufffd",
        2,
        "a?",
    )
