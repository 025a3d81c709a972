"""What the enabled plugin adds to Hermes commands that run no agent: the CPU of whole processes, in pairs."""

import random
import resource
from statistics import median

from support.homes import Home

from bench import interval, judge


def cpu(home, command):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    home.run("hermes", *command.split())
    return used() - before


def main(scratch):
    homes = [Home(scratch / str(n), "http://127.0.0.1:9", ["otel-hermes"] * n) for n in (0, 1)]
    for command in ("--help", "tools list"):  # only the second loads plugins
        pairs = [{n: cpu(homes[n], command) * 1000 for n in random.sample((0, 1), 2)} for _ in range(100)]
        added = [pair[1] - pair[0] for pair in pairs]
        low, high = interval(median, added)
        detail = f"{median(pair[0] for pair in pairs):.0f} ms; 90% in {low:.0f} to {high:.0f}"
        judge(f"CPU added to `hermes {command}` ({detail})", median(added), 30, " ms")
