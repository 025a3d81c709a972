"""Memory over a long-lived process's runs."""

import json

from support.homes import PRELUDE, Home
from support.servers import DONE, Collector, Model, call, reply

from bench import judge

SCRIPT = """
import gc, psutil, ssl, time
from unittest import mock
for n in range(1, 10_001):
    if n % 100 == 1:  # a gateway makes new agents as sessions come and go
        agent = new_agent(enabled_toolsets=["probe"])
    with mock.patch.object(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None):  # slow
        agent.run_conversation("again")
    if n in (1000, 10_000):
        time.sleep(1)
        gc.collect()
        print(json.dumps([psutil.Process().memory_info().rss / 2**20, sys.getallocatedblocks()]), flush=True)
"""


class Tireless(Model):
    def _step(self, request):
        return (
            DONE
            if request["messages"][-1]["role"] == "tool"
            else reply(call("probe", say="some text ", times=200))
        )


def main(scratch):
    model, collector = Tireless(), Collector()
    homes = [Home(scratch / str(n), model.url, ["otel-hermes"] * n) for n in (0, 1)]
    running = [
        home.start("python", "-c", PRELUDE + SCRIPT, OTEL_HERMES_ENDPOINT=collector.url) for home in homes
    ]
    growth = []
    for process in running:
        printed, errors = process.communicate()
        assert process.returncode == 0, errors
        early, late = map(json.loads, printed.splitlines())
        growth.append([after - before for before, after in zip(early, late, strict=True)])
    (bare_mb, bare_blocks), (our_mb, our_blocks) = growth
    judge(
        f"growth from 1,000 to 10,000 runs ({our_mb:.1f} MB) beyond bare Hermes' ({bare_mb:.1f} MB)",
        our_mb - bare_mb,
        5,
        " MB",
    )
    judge("Python objects kept for each run, beyond bare Hermes'", (our_blocks - bare_blocks) / 9000, 0.5)
    judge("spans lost", 40_000 - len(collector.spans), 0)
