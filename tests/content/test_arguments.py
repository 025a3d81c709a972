"""Arguments are read as Hermes reads them, which is with `json.loads`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.content.arguments import clone, parse_arguments

TEXT = st.text(st.characters() | st.sampled_from('\ud800"\\\x00'), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-(10**40), 10**40) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=6,
)


@given(st.dictionaries(TEXT, JSON, max_size=3), st.booleans())
def test_any_object_is_read_as_json_reads_it(value, ascii_only):
    text = json.dumps(value, ensure_ascii=ascii_only)
    assert repr(clone(parse_arguments(text))) == repr(json.loads(text))


@pytest.mark.parametrize(
    "number", ["-0", "-0.0", "1e999", "1E2", "0.1000000000000000055511", "9" * 400, "5e-400"]
)
def test_odd_numbers(number):
    text = f'{{"a": 1, "a": {number}}}'
    assert repr(parse_arguments(text)) == repr(json.loads(text))


@pytest.mark.parametrize(
    "text",
    ["", "[1]", "{", '{"a": 1} x', '{"a": "\n"}', '{"a": 01}', "\ufeff{}", "[" * 100_000],
    ids=range(8),
)
def test_what_is_no_object(text):
    assert parse_arguments(text) is None


def test_a_clone_shares_no_container():
    original = {"a": [{"b": []}]}
    clone(original)["a"][0]["b"].append(1)
    assert original == {"a": [{"b": []}]}
