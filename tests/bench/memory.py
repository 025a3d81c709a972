"""Memory over a long-lived process's runs, and that of the queue while the collector is down."""

import json

from support.homes import PRELUDE, SUPPORT, Home
from support.servers import DONE, Collector, Model, call, free_port, reply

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

#: Follows a script that defines `play`, which is one run with 1 MB of arguments and 1 MB of result.
WATCHED = """
import gc, psutil, threading, time
from otel_hermes.otel import flushing
most, resident = [0], []

def watch():
    while True:
        most[0] = max(most[0], sum(each._whole_bytes + each.outbox.size for each in flushing.span_senders()))
        time.sleep(0.01)

threading.Thread(target=watch, daemon=True).start()
for runs in (1, int(sys.argv[1]) - 1):
    for _ in range(runs):
        play()
    time.sleep(1)
    gc.collect()
    resident.append(psutil.Process().memory_info().rss)
queue = [[each.outbox.waiting, each.outbox.dropped] for each in flushing.span_senders()]
print(json.dumps([(resident[1] - resident[0]) / 1e6, most[0] / 1e6, *sum(queue, [])]))
"""
WITH_HERMES = """
agent = new_agent(enabled_toolsets=["probe"])
def play():
    assert len(agent.run_conversation("again")["tool_call_log"][0].response) > 1e6
"""
#: Faster than Hermes can go, and than the encoder.
FLOOD = f"""
sys.path.append({str(SUPPORT.parent)!r})
from support.endpoints import Profile
profile = Profile({{}})
def play():
    words = os.urandom(4).hex() + " a"
    profile.call({{"say": words * 100_000}}, words * 100_000)
    profile.run(calls=0)
"""


class Tireless(Model):
    def __init__(self, *calls):
        super().__init__()
        self.calls = calls

    def _step(self, request):
        return DONE if request["messages"][-1]["role"] == "tool" else reply(*self.calls)


def main(scratch):
    many_runs(scratch)
    large_runs(scratch / "hermes", "150 large runs", WITH_HERMES, 150, fills_queue=False)
    large_runs(scratch / "flood", "a flood of 3,000", FLOOD, 3000, fills_queue=True)


def large_runs(scratch, load, script, runs, fills_queue):
    model, hanging = Tireless(call("probe", say="some text " * 100_000)), Collector(stall=3600)
    endpoints = {"no": "", "dead": f"http://127.0.0.1:{free_port()}", "hanging": hanging.url}
    command = "python", "-c", PRELUDE + script + WATCHED, runs
    usual = {"OTEL_HERMES_CAPTURE": "all", "OTEL_HERMES_LOG": "off"}
    running = [
        Home(scratch / name, model.url).start(*command, OTEL_HERMES_ENDPOINT=url, **usual)
        for name, url in endpoints.items()
    ]
    (unexported_mb, _), *troubled = (printed_by(process)[0] for process in running)
    hanging.close()
    for name, (grown_mb, held_mb, waiting, dropped) in zip(("dead", "hanging"), troubled, strict=True):
        assert waiting and bool(dropped) == fills_queue, (waiting, dropped)
        judge(f"{load}, {name} collector, the most in the queue", held_mb, 64, " MB")
        judge(f"{load}, {name} collector, resident beyond no export", grown_mb - unexported_mb, 64, " MB")


def printed_by(process):
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return [json.loads(line) for line in printed.splitlines()]


def many_runs(scratch):
    model, collector = Tireless(call("probe", say="some text ", times=200)), Collector()
    homes = [Home(scratch / str(n), model.url, ["otel-hermes"] * n) for n in (0, 1)]
    running = [
        home.start("python", "-c", PRELUDE + SCRIPT, OTEL_HERMES_ENDPOINT=collector.url) for home in homes
    ]
    growth = []
    for process in running:
        early, late = printed_by(process)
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
