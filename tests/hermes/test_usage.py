"""Counts and billed cost, from the shapes that providers send."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from otel_hermes.hermes import usage


def chat(given=100, made=10, **more):
    return {"prompt_tokens": given, "completion_tokens": made, **more}


def thinking(count):
    return {"completion_tokens_details": {"reasoning_tokens": count}}


#: Total, input, output, read from the cache, written to it, reasoning.
SHAPES = {
    "thinking inside the output": (
        chat(made=510, total_tokens=610, **thinking(500)),
        (610, 100, 510, None, None, 500),
    ),
    "thinking apart": (chat(total_tokens=610, **thinking(500)), (610, 100, 510, None, None, 500)),
    "less thinking than text, apart": (chat(total_tokens=114, **thinking(4)), (114, 100, 14, None, None, 4)),
    "thinking apart, with no total": (chat(**thinking(500)), (610, 100, 510, None, None, 500)),
    "thinking outside the total": (chat(total_tokens=110, **thinking(500)), (610, 100, 510, None, None, 500)),
    "an output that is one short of its thinking": (
        chat(951, 6000, total_tokens=6952, **thinking(6001)),
        (6952, 951, 6001, None, None, 6001),
    ),
    "thinking in the total only": (chat(total_tokens=610), (610, 100, 510, None, None, None)),
    "thinking apart, as much as was cached": (
        chat(total_tokens=150, prompt_tokens_details={"cached_tokens": 40}, **thinking(40)),
        (150, 100, 50, 40, None, 40),
    ),
    "OpenRouter": (
        chat(total_tokens=110, prompt_tokens_details={"cached_tokens": 40, "cache_write_tokens": 5}),
        (110, 100, 10, 40, 5, None),
    ),
    "DeepSeek": (
        chat(prompt_cache_hit_tokens=64, prompt_cache_miss_tokens=36),
        (110, 100, 10, 64, None, None),
    ),
    "Kimi": (chat(cached_tokens=64), (110, 100, 10, 64, None, None)),
    "Qwen": (
        chat(prompt_tokens_details={"cached_tokens": 0, "cache_creation_input_tokens": 90}),
        (110, 100, 10, 0, 90, None),
    ),
    "a proxy with the cache inside the input": (
        chat(total_tokens=110, cache_read_input_tokens=40, cache_creation_input_tokens=5),
        (110, 100, 10, 40, 5, None),
    ),
    "a proxy with the cache apart": (
        chat(total_tokens=155, cache_read_input_tokens=40, cache_creation_input_tokens=5),
        (155, 145, 10, 40, 5, None),
    ),
    "a proxy with cache writes apart": (
        chat(total_tokens=115, cache_read_input_tokens=40, cache_creation_input_tokens=5),
        (115, 105, 10, 40, 5, None),
    ),
    "more cached than given": (chat(cache_read_input_tokens=9000), (9110, 9100, 10, 9000, None, None)),
    "Anthropic": (
        {
            "input_tokens": 55,
            "output_tokens": 10,
            "cache_read_input_tokens": 40,
            "cache_creation_input_tokens": 5,
            "output_tokens_details": {"thinking_tokens": 3},
        },
        (110, 100, 10, 40, 5, 3),
    ),
    "Responses": (
        {
            "input_tokens": 100,
            "output_tokens": 10,
            "total_tokens": 110,
            "input_tokens_details": {"cached_tokens": 40},
            "output_tokens_details": {"reasoning_tokens": 3},
        },
        (110, 100, 10, 40, None, 3),
    ),
    "a total alone": ({"total_tokens": 7}, (7, None, None, None, None, None)),
    "an adapter's zero": (
        SimpleNamespace(**chat(prompt_tokens_details=SimpleNamespace(cached_tokens=0))),
        (110, 100, 10, None, None, None),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_counts(shape):
    reported, expected = SHAPES[shape]
    assert astuple(usage.read(reported)) == expected


@pytest.mark.parametrize("reported", [None, {}, chat(0, 0, total_tokens=0), chat(-1, "10"), "110"])
def test_no_counts(reported):
    assert usage.read(reported) is None


@pytest.mark.parametrize(
    ("reported", "dollars"),
    [
        ({"cost": 0.0421}, 0.0421),
        ({"cost": 0}, 0.0),
        ({"cost": {"request_cost": 0.005, "total_cost": 0.006}}, 0.006),
        ({"cost_in_usd_ticks": 421_000_000}, 0.0421),
        ({"estimated_cost": 0.0421}, None),
        *(({"cost": odd}, None) for odd in ("free", True, -1, float("nan"), float("inf"))),
    ],
)
def test_billed_cost(reported, dollars):
    assert usage.billed_usd(reported) == dollars


COUNT = st.integers(0, 50)


@given(COUNT, COUNT, st.none() | COUNT, st.none() | COUNT, st.none() | COUNT, st.none() | COUNT)
def test_the_total_is_never_less_than_the_providers(given, made, total, read, written, thought):
    cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    counts = usage.read(chat(given + 1, made, total_tokens=total, **cache, **thinking(thought)))
    assert counts.total_tokens == counts.input_tokens + counts.output_tokens >= (total or 0)
    assert counts.input_tokens >= (read or 0) + (written or 0) and counts.output_tokens >= (thought or 0)
