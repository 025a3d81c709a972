"""Redaction finds planted secrets, spares real source, and takes linear time."""

import itertools
import json
import random
import re
import string
import sysconfig
import time
import timeit
from statistics import median

from support.secret_forms import MARGINS, PARTS, PASSWORDS, SHAPES, TOKENS, shown

from bench import judge, samples
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import redactor_for
from otel_hermes.content.rules import MARK

REDACTOR = redactor_for({"SOME_TOKEN": "a-value-from-the-environment"})
CHUNK = 20_000
KEY_BLOCK = re.compile(r"-----BEGIN[A-Z0-9 ]* PRIVATE KEY.*?(?:-----END[A-Z0-9 ]*-----|\Z)", re.S)
HOSTILE = (
    *("\\", '"', "a", "1", "ask-", "eyJaaaaaaaa", "://a:", "Bearer ", "data:image/png;base64,", "secret_"),
    *("token=", "token=$", "token=a1(", "password='", 'password":["', "password: \\", "--token "),
    *("-----BEGIN PRIVATE KEY-----", '"auth": {', "password: |\n ", "password = <<EOT\n", "<password>"),
    *("kind: Secret\ndata:\n", '"kind":"Secret","data":{', "name: API_KEY\n type: ", "mysql -", "Cookie: a="),
)


def clean(text):
    return Cleaner(REDACTOR, 1 << 30).field("", text)


def as_a_result(text):
    return json.loads(clean(json.dumps({"output": text})))["output"]


def spared(what, chunks):
    altered = [chunk for chunk in chunks if as_a_result(chunk) != chunk]

    def lost(chunk):
        chunk = KEY_BLOCK.sub("", chunk)
        return len(chunk.replace(MARK, "")) - len(as_a_result(chunk).replace(MARK, ""))

    judge(f"{what}: of {len(chunks):,} chunks, altered", 100 * len(altered) / len(chunks), 2, "%")
    judge(f"{what}: most characters that one chunk loses", max(map(lost, altered), default=0), 200)


def found(chunks):
    """Each form, under each margin, between the lines of some real source."""
    chance, missed = random.Random(1), 0
    plants = list(itertools.product([*SHAPES, *PARTS, *TOKENS, *PASSWORDS], MARGINS))
    for form, margin in plants:
        secret = "".join(chance.choices(string.ascii_letters + string.digits, k=40))
        before, after = (chance.choice(chunks)[:2000] for _ in range(2))
        cleaned = as_a_result(shown("\n".join([before, form.replace("§", secret), after]), margin))
        missed += secret[:8] in cleaned or secret[-8:] in cleaned
    judge(f"of {len(plants):,} planted secrets, missed", missed, 0)


def linear():
    def seconds(unit, size, times):
        text = (unit * (size // len(unit) + 1))[:size]
        return timeit.timeit(lambda: clean(text), timer=time.process_time, number=times) / times

    ratios = {
        unit[:30]: median(seconds(unit, 1_000_000, 1) / seconds(unit, 100_000, 3) for _ in range(3))
        for unit in (*HOSTILE, *samples.results(50_000).values())
    }
    worst = max(ratios, key=ratios.get)
    judge(f"time for 1 MB over 100 KB, the worst of {len(ratios)} texts ({worst!r})", ratios[worst], 15)


def main(_scratch):
    packages = list(samples.source_chunks(sysconfig.get_path("purelib"), CHUNK))
    spared("installed packages", packages)
    library = samples.source_chunks(sysconfig.get_path("stdlib"), CHUNK, without=["site-packages", "test"])
    spared("standard library", list(library))
    found(packages)
    linear()
