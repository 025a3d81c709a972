"""Benchmarks. Each figure is a ratio or a difference within one run, printed beside its target."""

missed = []


def judge(what, value, most, unit=""):
    holds = value <= most
    print(f"{'ok  ' if holds else 'MISS'} {what}: {value:.2f}{unit} (at most {most}{unit})", flush=True)
    if not holds:
        missed.append(what)
