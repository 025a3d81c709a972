"""CPU added on the agent's thread: bare Hermes, the fastest peer and otel-hermes, side by side.

Each contender is a live process. In each round they play each load back to back, in a shuffled
order, and the median difference from bare Hermes counts. The least time would not do: a shared
machine has rare fast spells, and one of them would decide a figure.
A call's cost is the difference between a run with many and a run with one.
"""

import os
import random
import subprocess
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from support.homes import PRELUDE, Home
from support.servers import Collector, Model, call, reply, wait_for

from bench import interval, judge, samples

STARTS, ROUNDS = int(os.environ.get("STARTS", 4)), int(os.environ.get("ROUNDS", 15))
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


class Figure(NamedTuple):
    """A load's cost, less another's, for each of its units."""

    load: str
    units: int = 1
    less: str = ""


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


TURN, RUN = Figure("8 turns", 8), Figure("1 small")
CALL, BIG_CALL = Figure("101 small", 100, "1 small"), Figure("31 prose", 30, "1 small")
#: What is compared, the two sides, and the highest ratio allowed.
ROWS = [
    ("a turn at a 200 KB history", ("ours", TURN), ("peer", TURN), 0.5),
    ("a whole run with one call", ("ours", RUN), ("peer", RUN), 1.0),
    ("a 200 B call, no log or content", ("ours, no log or content", CALL), ("peer", CALL), 1.25),
    ("a 200 B call", ("ours", CALL), ("peer, content on", CALL), 1.5),
    ("a 50 KB call", ("ours", BIG_CALL), ("peer, content on", BIG_CALL), 3.0),
    (
        "a call among 1,000 over among 100",
        ("ours", Figure("1001 small", 1000, "1 small")),
        ("ours", CALL),
        1.25,
    ),
    *(
        (f"50 KB of {kind} over prose", ("ours", BIG_CALL._replace(load=f"31 {kind}")), ("ours", BIG_CALL), 2)
        for kind in KINDS
        if kind != "prose"
    ),
]


def play_rounds(scratch):
    """For each round, the microseconds by load and contender."""
    players = defaultdict(lambda: {"bare"})
    for name, figure in (side for _, *sides, _ in ROWS for side in sides):
        for load in filter(None, (figure.load, figure.less)):
            players[load].add(name)
    for start in range(STARTS):
        field = {name: Contender(name, scratch / f"{start}-{n}") for n, name in enumerate(CONTENDERS)}
        for round_number in range(ROUNDS + 1):
            took = {
                load: {name: field[name].play(load) for name in random.sample(list(names), len(names))}
                for load, names in players.items()
            }
            if round_number:  # the first only warms up
                yield took
        for each in field.values():
            each.process.communicate()


def cost(rounds, name, figure):
    def added(load):
        return median(took[load][name] - took[load]["bare"] for took in rounds) if load else 0

    return (added(figure.load) - added(figure.less)) / figure.units


def ratio(rounds, over, under):
    return cost(rounds, *over) / max(cost(rounds, *under), 1)


def main(scratch):
    rounds = list(play_rounds(scratch))
    for what, over, under, most in ROWS:
        low, high = interval(partial(ratio, over=over, under=under), rounds)
        detail = (
            f"{cost(rounds, *over):.0f} us over {cost(rounds, *under):.0f} us; 90% in {low:.2f} to {high:.2f}"
        )
        judge(f"{what} ({detail})", ratio(rounds, over, under), most)
