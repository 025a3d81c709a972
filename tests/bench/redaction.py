"""Redaction takes linear time, also on text made to defeat it."""

import timeit
from statistics import median

from bench import judge, samples
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import redactor_for

HOSTILE = (
    *(
        "\\",
        '"',
        "a",
        "ask-",
        "eyJaaaaaaaa",
        "://a:",
        "token=",
        "token=$",
        "token=a1(",
        "password='",
        'password":["',
    ),
    *(
        "password: \\",
        "-----BEGIN PRIVATE KEY-----",
        "Bearer ",
        "data:image/png;base64,",
        "secret_",
        "--token ",
        "1",
    ),
)


def main(_scratch):
    redactor = redactor_for({"SOME_TOKEN": "a-value-from-the-environment"})

    def seconds(unit, size, times):
        text = (unit * (size // len(unit) + 1))[:size]
        return timeit.timeit(lambda: Cleaner(redactor, 1 << 30).field("", text), number=times) / times

    ratios = {
        unit[:30]: median(seconds(unit, 1_000_000, 1) / seconds(unit, 100_000, 10) for _ in range(7))
        for unit in (*HOSTILE, *samples.results(50_000).values())
    }
    worst = max(ratios, key=ratios.get)
    judge(f"time for 1 MB over 100 KB, the worst of {len(ratios)} texts ({worst!r})", ratios[worst], 15)
