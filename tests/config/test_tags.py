"""`tags` and OTEL_HERMES_TAGS."""

import asyncio
import contextvars
import enum
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import otel_hermes
from otel_hermes.config import masking, settings, tags
from otel_hermes.config.environment import Environment

BOTH = {"team": "shop", "env": "live"}


def read(typed):
    complaints = []
    return settings.read({"OTEL_HERMES_TAGS": typed}, Path("/"), complaints.append).tags, complaints


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("team=shop,env=live", BOTH),
        (" team = shop , env = live ,\r", BOTH),
        ("team=shop,,\N{NO-BREAK SPACE}env=live", BOTH),
        ("team=shop\r\nenv=live\r\n", BOTH),
        ('"team=shop,env=live"', BOTH),  # Docker's --env-file keeps the quotes
        ("'team=shop','env=live'", BOTH),
        ("team=\"shop\", 'env'='live'", BOTH),
        ("team=“shop”,env=live", BOTH),
        ("team=old,env=live,team=shop", BOTH),
        ('who="Lamps, Inc.",note="a b=c"', {"who": "Lamps, Inc.", "note": "a b=c"}),
        ("who=Ada's shop,zone=Zürich,cut=50%20", {"who": "Ada's shop", "zone": "Zürich", "cut": "50%20"}),
        ("Page.url=http://h/?a=1&b=2,blank=", {"Page.url": "http://h/?a=1&b=2", "blank": ""}),
        ('""', {}),
    ],
)
def test_the_setting_as_people_type_it(typed, expected):
    assert read(typed) == (expected, [])


@pytest.mark.parametrize(
    ("typed", "kept", "cause"),
    [
        ("team=shop,nightly,env=live", BOTH, "'nightly' has no ="),
        ("team:shop", {}, "'team:shop' has no ="),
        ('{"team": "shop"}', {}, "has no ="),
        ("=x,team=shop,env=live", BOTH, "'=x' has no name"),
        ('who="Ada,team=shop,env=live', BOTH, "has a stray quote"),
        ("team=shop env=live", {"team": "shop env=live"}, "add a comma"),
        ("team=shop; env = live", {"team": "shop; env = live"}, "add a comma"),
        ("a,b,c,d,e", {}, "and 2 more"),
    ],
)
def test_a_bad_setting_gives_one_warning_and_keeps_the_rest(typed, kept, cause):
    found, (complaint,) = read(typed)
    assert found == kept and "OTEL_HERMES_TAGS" in complaint and cause in complaint


def test_a_secret_in_the_setting_is_not_shown():
    token = "ghp_" + "a1B2" * 9
    typed = f"team=shop,{token},password=hunter2hunter2"
    environment = Environment(Path("/"), {})
    shown = [show("OTEL_HERMES_TAGS", typed, environment) for show in (masking.for_display, masking.for_disk)]
    assert shown == ["team=shop,[REDACTED],password=[REDACTED]"] * 2
    assert "'[REDACTED]' has no =" in read(typed)[1][0]


@given(st.dictionaries(st.text("ab.é-", min_size=1), st.text("ab ,=;'é")))
def test_any_quoted_value_comes_back(chosen):
    assert read(", ".join(f'{name}="{value}"' for name, value in chosen.items())) == (chosen, [])


@given(st.text("ab ,=;'\"“”\n"))
def test_nothing_is_dropped_without_a_warning(typed):
    found, complaints = read(typed)
    assert len(complaints) <= 1 and "" not in found
    assert found or complaints or not set(typed) & set("ab")


def test_blocks_nest_over_the_setting():
    with otel_hermes.tags(env="trial", customer=17):
        with pytest.raises(KeyError), otel_hermes.tags(customer="c-18", team=None):
            assert tags.laid_over(BOTH) == {"env": "trial", "customer": "c-18"}
            raise KeyError
        assert tags.laid_over(BOTH) == {"team": "shop", "env": "trial", "customer": "17"}
    assert tags.laid_over(BOTH) == BOTH


def test_any_value_becomes_plain_text():
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    with otel_hermes.tags(values=enum.StrEnum("Arm", "b").b, odd=Unprintable(), **{"a.b": False, "": 1}):
        found = tags.laid_over({})
    assert found == {"values": "b", "odd": "<Unprintable>", "a.b": "False"}
    assert set(map(type, found.values())) == {str}


def test_each_task_has_its_own():
    async def serve(customer):
        with otel_hermes.tags(customer=customer):
            await asyncio.sleep(0)
            return await asyncio.to_thread(tags.laid_over, {})

    async def both():
        return await asyncio.gather(serve("a"), serve("b"))

    assert asyncio.run(both()) == [{"customer": "a"}, {"customer": "b"}]


def test_a_generator_may_be_closed_in_another_context():
    def stream():
        with otel_hermes.tags(customer="a"):
            yield tags.laid_over({})

    chunks = stream()
    assert contextvars.copy_context().run(next, chunks) == {"customer": "a"}
    chunks.close()
    assert tags.laid_over({}) == {}
