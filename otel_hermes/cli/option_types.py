"""Reads the values of options."""

from __future__ import annotations

import argparse
import time

RUN = "a run id, a unique prefix of one, a trace id, or 'last'"
TIME = "now, 30min, 2h, '7 days ago', today, yesterday, or a date such as 2026-03-31 or 2026-03-31T14:00"


def _period(text: str, bare_m_is_minutes: bool = True) -> tuple[float, float]:
    from otel_hermes.base import typed_times

    try:
        return typed_times.parse(text, time.time(), bare_m_is_minutes=bare_m_is_minutes)
    except typed_times.NotATime as reason:
        raise argparse.ArgumentTypeError(f"{text[:60]!r} {reason}; times look like {TIME}") from None


def first_moment(text: str) -> float:
    return _period(text)[0]


def last_moment(text: str) -> float:
    """A whole day counts up to its end."""
    return _period(text)[1]


def cutoff(text: str) -> float:
    """Whoever means six months by 6m must not lose all but six minutes."""
    return _period(text, bare_m_is_minutes=False)[0]


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def word(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def swap(text: str) -> tuple[int, str]:
    seq, _, path = text.partition("=")
    if not seq.isdecimal() or not path:
        raise argparse.ArgumentTypeError(f"{text!r} is not SEQ=FILE")
    return int(seq), path
