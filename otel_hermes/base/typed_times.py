"""Times as people type them. What could mean two things is refused, with the reason."""

from __future__ import annotations

import calendar
import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import NamedTuple


class NotATime(ValueError):
    """The message goes after the text that was typed."""


class Period(NamedTuple):
    """Epoch seconds. A day, a week or a month lasts up to `end`; a moment ends where it starts."""

    start: float
    end: float


_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w wk wks week weeks", 604800),
    )
    for name in names.split()
}
_MONTHS = {
    name: months
    for names, months in (("mo mos mon month months", 1), ("y yr yrs year years", 12))
    for name in names.split()
}
_MONTH_NAMES = "january february march april may june july august september october november december"
_WEEKDAY_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_LONGEST = 100
_TIME_OR_ZONE = "could end in a time or in a zone, so write both, as in 2026-03-31T00:00+01:00"

_AMOUNT = r"(\d{1,9}(?:\.\d+|,\d\d?)?|(?<![a-z])\.\d+|an? |one )[ .]?([a-z]+)"
_AGO = re.compile(
    rf"(?:now ?- ?|-|(?:the )?(?:last|past) )?((?:{_AMOUNT}(?:,? and |, |[ .])?)+?)(?:[ .]ago)?"
)
_WEEKDAY = re.compile(r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b,? ?")
_ISO_DAY = r"\d{4}-\d\d-\d\d|\d{8}|\d{4}-w\d\d(?:-\d)?|\d{4}w\d\d\d?"
_ZONE = r"z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?"
_CLOCK = r"(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
_CLOCK_IN_TEXT = re.compile(
    rf"(?:^|,? (?:at )?|(?<=\d)t)(?:{_CLOCK}(?: ?(?P<half>[ap])\.?m\.?)?|(?P<word>noon|midnight))"
    rf"(?: ?(?P<zone>{_ZONE}))?(?= |$)"
)


def parse(text: str, now: float, *, bare_m_is_minutes: bool = True) -> Period:
    """A time with no zone is local."""
    if len(text.strip()) > _LONGEST:
        raise NotATime("is too long for a time")
    typed = " ".join(unicodedata.normalize("NFKC", text).split())
    try:
        for read in (_moment_in_numbers, _iso):
            if period := read(typed.lower()):
                return period
        if (moment := now if typed.lower() == "now" else _ago(typed, now, bare_m_is_minutes)) is not None:
            return Period(moment, moment)
        return _in_words(typed.lower(), now)
    except NotATime:
        raise
    except (ValueError, OverflowError, OSError) as error:
        raise NotATime(f"is not a time ({error})") from None


def _moment_in_numbers(text: str) -> Period | None:
    """Epoch seconds, as the log has them. From 2033 on they look like a date and an hour, and need an @."""
    if re.fullmatch(r"(?:1\d{9}|@\d{1,11})(?:\.\d+)?", text):
        return Period(seconds := float(text.lstrip("@")), seconds)
    if re.fullmatch(r"[\d.]*\d", text) and text.count(".") < 2 and not re.fullmatch(r"\d{8}(\.\d+)?", text):
        raise NotATime("is a number with no unit")
    return None


def _ago(typed: str, now: float, bare_m_is_minutes: bool) -> float | None:
    if not (found := _AGO.fullmatch(typed.lower())):
        return None
    amounts = re.findall(_AMOUNT, found[1])
    if not all(unit in _SECONDS or unit in _MONTHS for _, unit in amounts):
        return None
    units = [unit for _, unit in amounts]
    if "m" in units:
        earlier, later = units[: units.index("m")], units[units.index("m") + 1 :]
        is_on_a_clock = 3600 in map(_SECONDS.get, earlier) or 1 in map(_SECONDS.get, later)  # as in 1h30m
        may_be_months = not bare_m_is_minutes or re.search(r"M(?![A-Za-z])", typed) or _MONTHS.keys() & units
        if may_be_months and not is_on_a_clock:
            raise NotATime("could be minutes or months, so write min or months")
    seconds = months = 0.0
    for number, unit in amounts:
        count = 1 if number.strip().isalpha() else float(number.replace(",", "."))
        seconds += count * _SECONDS.get(unit, 0)
        months += count * _MONTHS.get(unit, 0)
    if months % 1:
        raise NotATime("has part of a month, and months differ in length")
    if months:
        then = datetime.fromtimestamp(now)
        year, month = divmod(then.year * 12 + then.month - 1 - int(months), 12)
        now = then.replace(
            year, month + 1, min(then.day, calendar.monthrange(year, month + 1)[1])
        ).timestamp()
    return now - seconds


def _iso(text: str) -> Period | None:
    """Python takes any character for the T, and any fraction for one of a second."""
    if re.fullmatch(_ISO_DAY, text):
        return _days(date.fromisoformat(text.upper()), 7 if re.search(r"w\d\d$", text) else 1)
    if re.fullmatch(rf"(?:{_ISO_DAY}) ?[+-]\d[\d:.-]*", text):
        raise NotATime(_TIME_OR_ZONE)
    if not (found := re.fullmatch(rf"(?:{_ISO_DAY})[^\d+-](?!\d{{7}})(\d[^a-y]*)", text)):
        return None
    if re.match(r"\d\d(?::?\d\d)?[.,]\d", found[1]):
        raise NotATime("has a fraction of an hour or of a minute, so write the time as 14:30 or 14:30:15")
    if re.fullmatch(r"\d\d-\d\d(?:-\d\d)?", found[1]):
        raise NotATime("could end in minutes or in a zone, so write the time as 14:05 or 14:00-05:00")
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    return _moment(moment)


def _in_words(text: str, now: float) -> Period:
    """A day, a time of day, or both in either order."""
    zone_name = None
    if clock := _CLOCK_IN_TEXT.search(text):
        text, zone_name = (text[: clock.start()] + text[clock.end() :]).strip(), clock["zone"]
    if not zone_name and (last := re.search(rf" ({_ZONE})$|(?<=\d)z$", text)):
        text, zone_name = text[: last.start()], last[0].strip()
        if not clock and zone_name[0] in "+-":
            raise NotATime(_TIME_OR_ZONE)
    zone = _zone(zone_name) if zone_name else None
    today = datetime.fromtimestamp(now, zone).date()
    if not clock:
        if month := re.fullmatch(r"(\d{4})-(\d\d)", text):
            first = date(int(month[1]), int(month[2]), 1)
            return _days(first, calendar.monthrange(first.year, first.month)[1], zone)
        return _days(_day(text, today), 1, zone)
    if text and clock["word"] == "midnight":
        raise NotATime("could be the start or the end of that day, so write 00:00")
    period = _moment(datetime.combine(_day(text, today) if text else today, _time_of_day(clock), zone))
    if not text and period.start > now:
        raise NotATime("is still to come today, so add today or yesterday")
    return period


def _day(text: str, today: date) -> date:
    if text in _DAYS_FROM_TODAY:
        return today + timedelta(_DAYS_FROM_TODAY[text])
    if re.fullmatch(rf"(?:(?:last|this) )?{_WEEKDAY.pattern}|(?:last|this) (?:night|week|month|year)", text):
        raise NotATime("could be more than one day")
    if weekday := _WEEKDAY.match(text):
        day = _day(text[weekday.end() :], today)
        if _WEEKDAY_NAMES[day.weekday()] != text[:3]:
            raise NotATime("has a weekday that is not its date's")
        return day
    if re.fullmatch(_ISO_DAY, text):
        return date.fromisoformat(text.upper())
    if found := re.fullmatch(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", text):
        return date(int(found[1]), int(found[3]), int(found[4]))
    if found := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d))?", text):
        month, day_of_month = sorted((int(found[1]), int(found[3])))
        if len(found[4] or "") < 4 or month < day_of_month <= 12:
            raise NotATime("could have its day, month and year in more than one order")
        return date(int(found[4]), month, day_of_month)
    words = re.split(r"[ ,./-]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text))
    months = [number for word in words if (number := _month_number(word))]
    numbers = sorted((word for word in words if word.isdecimal()), key=len)
    if len(months) == 1 and len(words) == len(numbers) + 1:
        if len(numbers) == 2 and len(numbers[0]) <= 2 and len(numbers[1]) == 4:
            return date(int(numbers[1]), months[0], int(numbers[0]))
        raise NotATime("needs a day and a year of four digits")
    if re.search(r"\d (?:[a-z]{1,3}[sde]?t|msk)\b", text) and not re.search(r"\d (?:oct|sept)\b", text):
        raise NotATime("names a zone by letters, which several can share, so write it as +01:00")
    raise NotATime("is not a time")


def _month_number(word: str) -> int | None:
    names = enumerate(_MONTH_NAMES.split(), 1)
    return next((number for number, name in names if len(word) >= 3 and name.startswith(word)), None)


def _time_of_day(clock: re.Match[str]) -> time:
    if clock["word"]:
        return time(12 if clock["word"] == "noon" else 0)
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise NotATime("has am or pm after an hour that is not from 1 to 12")
        hour = hour % 12 + 12 * (clock["half"] == "p")
    second, fraction = divmod(float((clock["second"] or "0").replace(",", ".")), 1)
    return time(hour, int(clock["minute"] or 0), int(second), min(999_999, round(fraction * 1e6)))


def _zone(name: str) -> timezone:
    if not (offset := re.search(r"([+-])(\d\d?):?([0-5]\d)?$", name)):
        if name.isalpha():
            return UTC
        raise NotATime("has a zone that does not exist")
    span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
    return timezone(span if offset[1] == "+" else -span)


def _moment(moment: datetime) -> Period:
    if (seconds := moment.timestamp()) != (other := moment.replace(fold=1).timestamp()):
        happens = "comes twice" if seconds < other else "is skipped"
        raise NotATime(f"{happens} when the clocks change, so add its zone, as in +01:00")
    return Period(seconds, seconds)


def _days(first: date, count: int, zone: timezone | None = None) -> Period:
    start = datetime.combine(first, time(), zone)
    try:
        return Period(start.timestamp(), (start + timedelta(count)).timestamp())
    except (OverflowError, ValueError):  # the calendar ends with it
        return Period(start.timestamp(), start.timestamp() + count * 86400)
