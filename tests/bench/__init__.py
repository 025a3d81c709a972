"""Benchmarks. Each figure is a ratio or a difference within one run, printed beside its target."""

import random
from statistics import quantiles

missed = []


def interval(statistic, observations):
    """The ends of the statistic's 90% bootstrap interval."""
    resampled = (random.choices(observations, k=len(observations)) for _ in range(500))
    low, *_, high = quantiles(map(statistic, resampled), n=20)
    return low, high


def judge(what, value, most, unit=""):
    holds = value <= most
    print(f"{'ok  ' if holds else 'MISS'} {what}: {value:.2f}{unit} (at most {most}{unit})", flush=True)
    if not holds:
        missed.append(what)
