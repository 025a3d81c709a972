"""Times as people type them."""

import time
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.base.typed_times import NotATime, parse

NOW = datetime.fromisoformat("2026-12-31T12:00+01:00").timestamp()


@pytest.fixture(autouse=True, scope="module")
def central_european_time():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


MOMENTS = {
    "2026-12-31 11:00": ["now", " NOW ", "0s", "noon", "12:00", "12pm"],
    "2026-12-31 09:00": ["2h", "2H", "2 hours", "2 Hours Ago", "2\xa0hrs", "-2h", "now-2h", "last 2 hours"],
    "2026-12-31 09:30": [
        "1.5h",
        "1,5h",
        "90m",
        "1h30m",
        "1H30M",
        "1 hour and 30 mins",
        "1.hour.30.minutes.ago",
    ],
    "2026-12-24 11:00": ["7d", "7D", "1w", "a week ago"],
    "2026-11-30 11:00": ["1 month ago", "1mo"],
    "2026-06-30 10:00": ["6 months", "0.5y"],
    "2026-12-30 13:00": [
        "yesterday 14:00",
        "2pm yesterday",
        "Yesterday at 2 P.M.",
        "1798635600",
        "@1798635600",
    ],
    "2026-12-01 08:05": [
        *("2026-12-01 9:05", "2026/12/1 09:05", "2026-12-01_09:05", "20261201T0905", "2026-12-01t08:05z"),
        *("2026-12-01 08:05 UTC", "2026-12-01 03:05:00 -0500", "2026-12-01 13:35 GMT+5:30"),
        *("December 1st, 2026 at 9:05 am", "Tue, 01 Dec 2026 08:05:00 +0000"),
        *("Tue Dec  1 08:05:00 UTC 2026", "Tue Dec 1 03:05:00 2026 -0500"),
    ],
    "2026-10-25 01:30": ["2026-10-25 02:30+01:00"],
}


@pytest.mark.parametrize("expected", MOMENTS)
def test_moments(expected):
    assert {text: parse(text, NOW) for text in MOMENTS[expected]} == dict.fromkeys(
        MOMENTS[expected], (utc(expected), utc(expected))
    )


@pytest.mark.parametrize(
    ("texts", "start", "hours"),
    [
        (["today", "TODAY", "2026-12-31", "20261231", "31.12.2026", "12/31/2026"], "2026-12-30 23:00", 24),
        (["yesterday", "30 Dec 2026", "30-Dec-2026", "2026-W53-3"], "2026-12-29 23:00", 24),
        (["2026-12-01Z", "2026-12-01 UTC"], "2026-12-01 00:00", 24),
        (["2026-10-25"], "2026-10-24 22:00", 25),
        (["2026-W49", "2026W49"], "2026-11-29 23:00", 7 * 24),
        (["2026-02"], "2026-01-31 23:00", 28 * 24),
        (["9999-12-31"], "9999-12-30 23:00", 24),
    ],
)
def test_whole_days(texts, start, hours):
    assert {parse(text, NOW) for text in texts} == {(utc(start), utc(start) + hours * 3600)}


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["2026-12-01+01:00", "2026-12-01-05:00", "2026-12-01 +01:00", "20261201+0100"], "time or in a zone"),
        (["2026-12-01T14-30", "2026-12-01_14-30-00"], "minutes or in a zone"),
        (["2026-12-01 14.30", "2026-12-01T14:30.5"], "fraction"),
        (["6M", "6 M ago", "1y 6m", "6M 2h"], "minutes or months"),
        (["01/12/2026", "1.12.2026", "26-12-01", "12/25"], "order"),
        (["2026-10-25 02:30"], "comes twice"),
        (["2026-03-29 02:30"], "is skipped"),
        (["2026-12-01 14:00 CST", "Tue Dec 1 09:05:00 IST 2026"], "zone by letters"),
        (["7", "2026", "2026120114", "1766101012345"], "no unit"),
        (["14:00"], "still to come"),
        (["monday", "last week", "last friday 9:00"], "more than one day"),
        (["Dec 1", "1 Oct 26"], "year"),
        (["Fri Dec 1 2026"], "weekday"),
        (["today midnight"], "start or the end"),
        (["1.5 months"], "part of a month"),
        (["today 13pm"], "am or pm"),
        (["1h " * 1000], "too long"),
        (["", "soon", "in 2 hours", "+2h", "2ms", "1,500s", "2026-02-30", "99999y"], "is not a time"),
        (["20261201/20261202", "2026-12-01 -1d"], "is not a time"),
    ],
)
def test_what_is_refused_and_why(texts, cause):
    for text in texts:
        with pytest.raises(NotATime, match=cause):
            parse(text, NOW)


def test_prune_wants_minutes_spelled_out():
    for text in ("6m", "6 m ago", "1d 6m"):
        with pytest.raises(NotATime, match="minutes or months"):
            parse(text, NOW, bare_m_is_minutes=False)
    assert {parse(text, NOW, bare_m_is_minutes=False).start for text in ("66min", "1h6m")} == {NOW - 3960}


UNITS = {"s": 1, "secs": 1, "min": 60, "minutes": 60, "h": 3600, "hour": 3600, "d": 86400, "weeks": 604800}


@given(
    st.lists(
        st.tuples(st.decimals(0, 999_999, places=2), st.sampled_from(list(UNITS))), min_size=1, max_size=3
    ),
    st.sampled_from(["", " "]),
    st.sampled_from(["", " ", ", ", " and "]),
    st.sampled_from(["", " ago"]),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_any_spelling_of_a_duration(amounts, gap, between, ago, case):
    text = case(between.join(f"{number}{gap}{unit}" for number, unit in amounts) + ago)
    seconds = sum(float(number) * UNITS[unit] for number, unit in amounts)
    assert parse(text, NOW).start == pytest.approx(NOW - seconds, abs=1e-3, rel=0)


ZONES = st.integers(-12 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
INSTANTS = st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1), timezones=ZONES)


@given(
    INSTANTS,
    st.sampled_from("Tt _/@,"),
    st.sampled_from(["hours", "minutes", "seconds", "milliseconds", "microseconds"]),
)
def test_iso_times_mean_what_python_says(instant, separator, precision):
    text = instant.isoformat(separator, precision)
    assert parse(text, NOW).start == datetime.fromisoformat(text).timestamp()


@given(
    INSTANTS,
    st.sampled_from(["%Y-%m-%d", "%Y/%-m/%-d", "%Y%m%d", "%G-W%V-%u", "%-d %B %Y", "%a, %b %d, %Y"]),
    st.sampled_from(["%H:%M:%S", "%-I:%M:%S %p", "at %I:%M:%S%p"]),
)
def test_any_spelling_of_an_instant(instant, day, clock):
    assert (
        parse(instant.strftime(f"{day} {clock} %z"), NOW).start == instant.replace(microsecond=0).timestamp()
    )


@given(st.dates(date(1971, 1, 1), date(2200, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]))
def test_a_date_in_any_order_is_right_or_refused(day, form):
    if day.day <= 12 and day.day != day.month:
        with pytest.raises(NotATime, match="order"):
            parse(day.strftime(form), NOW)
    else:
        assert parse(day.strftime(form), NOW) == parse(day.isoformat(), NOW)


WORDS = [
    *"TZ+-:./ hMy@0٣²",
    *("2026-12-01", "2026", "12", "9999", "14:00", "ago", "today", "dec", "pm", "W49"),
]


@given(st.lists(st.sampled_from(WORDS), max_size=7).map("".join) | st.text())
def test_anything_else_is_a_time_or_a_refusal(text):
    try:
        start, end = parse(text, NOW)
    except NotATime as reason:
        assert str(reason)
    else:
        assert start <= end
