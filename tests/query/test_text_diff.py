"""Lining up sequences, and the changed lines of two texts."""

import difflib
import random
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.query import alignment
from otel_hermes.query.text_diff import changed_lines

ITEMS = st.lists(st.integers(-2, 12), max_size=40)


@given(ITEMS, ITEMS, st.sampled_from([1, 4, 2500]))
def test_the_gaps_turn_one_sequence_into_the_other(a, b, most_edits):
    with mock.patch.object(alignment, "_MOST_EDITS", most_edits):
        found = alignment.gaps(a, b)
    patched = list(a)
    for old, new in reversed(found):
        assert old or new
        patched[old.start : old.stop] = b[new.start : new.stop]
    assert patched == b


@pytest.mark.parametrize("context", [0, 1, 3])
def test_the_lines_are_a_unified_diff(context):
    old = [f"line {n}" for n in range(30)]
    new = ["first", *old[:5], *old[6:8], "changed", *old[9:20], "added", *old[20:29]]
    expected = list(difflib.unified_diff(old, new, lineterm="", n=context))[2:]
    lines = changed_lines("\n".join(old), "\n".join(new), context)
    assert [line if line[0] == "@" else line[0] + line[2:] for line in lines] == expected


def test_short_texts():
    assert changed_lines("same\n", "same\n") == []
    assert changed_lines("tea", "coffee") == ["- tea", "+ coffee"]
    assert changed_lines("tea", "tea\n") == ["  tea", "+ "]


def marked(old, new):
    return [line for line in changed_lines("\n".join(old), "\n".join(new)) if line[0] in "-+"]


def test_a_few_edits_in_a_long_repetitive_text():
    old = ["ping", "pong"] * 20_000
    new = ["start", *old[:9000], "lost", *old[9001:], "end"]
    assert marked(old, new) == ["+ start", "- ping", "+ lost", "+ end"]


def test_texts_that_are_far_apart_stay_in_step():
    chance = random.Random(1)
    old = [line for n in range(6000) for line in (f"id {n}", "}")]
    new = ["}"] * 5000 + [f"{line}!" if line != "}" and chance.random() < 0.5 else line for line in old]
    assert len(marked(old, new)) == 5000 + 2 * sum(line.endswith("!") for line in new)
