"""What the enabled plugin adds to Hermes commands that run no agent: the least CPU of the whole process."""

import resource

from support.homes import Home

from bench import judge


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
        bare, ours = map(min, zip(*([cpu(home, command) for home in homes] for _ in range(25)), strict=True))
        judge(f"CPU added to `hermes {command}` ({bare * 1000:.0f} ms)", (ours - bare) * 1000, 30, " ms")
