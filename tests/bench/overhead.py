"""CPU added on the agent's thread: bare Hermes, the fastest peer and otel-hermes, side by side.

Each contender is a live process. They play each load in turn, in a shuffled order, and the least
time seen counts. A call's cost is the difference between a run with many and a run with one.
"""

import os
import random
import subprocess
from collections import defaultdict
from pathlib import Path

from support.homes import PRELUDE, Home
from support.servers import Collector, Model, call, reply, wait_for

from bench import judge, samples

STARTS, ROUNDS = int(os.environ.get("STARTS", 2)), int(os.environ.get("ROUNDS", 8))
KINDS = samples.results(50_000)
#: Responses with calls, calls in each, the result, and messages of 1 KB in the history.
LOADS = {
    "1 small": (1, 1, "small", 0),
    "101 small": (1, 101, "small", 0),
    "1001 small": (1, 1001, "small", 0),
    "8 turns": (7, 1, "small", 200),
    **{f"31 {kind}": (1, 31, kind, 0) for kind in KINDS},
}
_CONTENT = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
}
CONTENDERS = {
    "bare": {},
    "peer": {},
    "peer, content on": _CONTENT,
    "ours, no log or content": {"OTEL_HERMES_LOG": "off", "OTEL_HERMES_CAPTURE": "none"},
    "ours": {},
}
SERVE = """
import gc, ssl, time
from bench import samples
agent = new_agent()
from tools.registry import registry
results = {"small": json.dumps({"said": "some text " * 20}), **samples.results(50_000)}
registry.get_entry("probe").handler = lambda args, **_: results[args["kind"]]
# Hermes loads certificates for each request, which drowns the rest.
ssl.SSLContext.load_verify_locations = lambda *_, **__: None
for line in sys.stdin:
    prompt, length = line.split()
    roles = ["user", "assistant"] * (int(length) // 2)
    history = [{"role": role, "content": f"{n} " + "some text " * 100} for n, role in enumerate(roles)]
    gc.freeze()  # keeps collections of Hermes' own heap out of the samples
    began = time.thread_time()
    agent.run_conversation(prompt, conversation_history=history or None)
    took = time.thread_time() - began
    if trace := sys.modules.get("opentelemetry.trace"):
        getattr(trace.get_tracer_provider(), "force_flush", int)()
    print("took", took, flush=True)
"""


class Contender:
    def __init__(self, name, folder):
        self.name, self.model, self.collector = name, Model(), Collector()
        home = Home(folder, self.model.url, ["otel-hermes"] * name.startswith("ours"))
        command = ["python", "-c", PRELUDE + SERVE]
        if name.startswith("peer"):
            home.bin, command = Path(os.environ["PEER_BIN"]), ["opentelemetry-instrument", *command]
        environment = home.environment(
            OTEL_EXPORTER_OTLP_ENDPOINT=self.collector.url,
            OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf",
            TMPDIR=folder,
            **CONTENDERS[name],
        )
        environment["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).parents[1]}"
        self.process = subprocess.Popen(
            command, cwd=home.work, env=environment, stdin=-1, stdout=-1, text=True, bufsize=1
        )

    def play(self, load):
        responses, calls, kind, history = LOADS[load]
        replies = [
            reply(*(call("probe", kind=kind, n=[r, c]) for c in range(calls))) for r in range(responses)
        ]
        for seen in (self.model.requests, self.model.scripts, self.collector.spans, self.collector.wire):
            seen.clear()
        print(self.model.script(*replies), history, file=self.process.stdin)
        took = next(float(line.split()[1]) for line in self.process.stdout if line.startswith("took "))
        assert sum(row["role"] == "tool" for row in self.model.requests[-1]["messages"]) == responses * calls
        expected = responses * calls * (self.name != "bare")
        wait_for(lambda: sum("probe" in span.name for span in self.collector.spans) == expected)
        return took * 1e6


def takes_part(name, load, round_number):
    """The peer is needed only for the rows that compare with it."""
    if load == "1001 small":
        return name in ("bare", "ours") and round_number % 2 == 0
    return name in ("bare", "ours") or load in ("1 small", "101 small", "8 turns", "31 prose")


def main(scratch):
    least = defaultdict(lambda: float("inf"))
    for start in range(STARTS):
        field = [Contender(name, scratch / f"{start}-{n}") for n, name in enumerate(CONTENDERS)]
        for round_number in range(ROUNDS + 1):  # the first only warms up
            for load in LOADS:
                for each in random.sample(field, len(field)):
                    if (
                        takes_part(each.name, load, round_number)
                        and (took := each.play(load))
                        and round_number
                    ):
                        least[each.name, load] = min(least[each.name, load], took)
        for each in field:
            each.process.communicate()

    def added(name, load, units=1, less=None):
        total = least[name, load] - least["bare", load]
        return (total - (least[name, less] - least["bare", less] if less else 0)) / units

    rows = [
        ("a turn at a 200 KB history", "ours", "peer", 0.5, ("8 turns", 8)),
        ("a whole run with one call", "ours", "peer", 1.0, ("1 small",)),
        ("a 200 B call", "ours, no log or content", "peer", 1.25, ("101 small", 100, "1 small")),
        ("a 200 B call", "ours", "peer, content on", 1.5, ("101 small", 100, "1 small")),
        ("a 50 KB call", "ours", "peer, content on", 3.0, ("31 prose", 30, "1 small")),
    ]
    for what, ours, peer, most, figure in rows:
        mine, theirs = added(ours, *figure), added(peer, *figure)
        judge(f"{what}, {ours} ({mine:.0f} us) over {peer} ({theirs:.0f} us)", mine / max(theirs, 1), most)
    judge(
        "a call among 1,000 over one among 100",
        added("ours", "1001 small", 1000, "1 small") / added("ours", "101 small", 100, "1 small"),
        1.25,
    )
    for kind in KINDS.keys() - {"prose"}:
        judge(
            f"50 KB of {kind} over prose",
            added("ours", f"31 {kind}", 30, "1 small") / added("ours", "31 prose", 30, "1 small"),
            2,
        )
