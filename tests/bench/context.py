"""How the log grows with a session, beside the distinct content of its requests."""

import json
import time

from support.homes import Home, shortcuts
from support.servers import Model, call, reply

from bench import judge
from otel_hermes.log.stored_ids import StoredIds

TURNS = 200
SCRIPT = """
history = None
while len(history or ()) < 2 * int(sys.argv[1]):
    agent = new_agent(session_id="one", max_iterations=1000)
    prompt = f"Go on, from {len(history or ())}."
    history = agent.run_conversation(prompt, conversation_history=history)["messages"]
"""


class Session(Model):
    """Notes both sizes at each request."""

    def __init__(self, turns_a_run, result_bytes):
        super().__init__()
        self.turns_a_run, self.result_bytes = turns_a_run, result_bytes
        self.distinct, self.sizes, self.log = set(), [], None

    def _step(self, request):
        self.distinct.update(
            json.dumps(each, separators=(",", ":")) for each in request["messages"] + request["tools"]
        )
        self.sizes.append(
            (sum(path.stat().st_size for path in self.log.iterdir()), sum(map(len, self.distinct)))
        )
        if (turn := len(self.sizes)) % self.turns_a_run == 0:
            return reply(text=f"That was turn {turn}.")
        return reply(call("probe", say=f"row {turn:05} ", times=self.result_bytes // 10))


def main(scratch):
    for name, turns_a_run in (("one run", TURNS), ("a new agent for each message", 2)):
        for result_bytes in (200, 2000):
            model = Session(turns_a_run, result_bytes)
            home = Home(scratch / f"{turns_a_run}-{result_bytes}", model.url)
            model.log, home.shortcuts = home.log, shortcuts(scratch)
            home.python(SCRIPT, TURNS, OTEL_HERMES_LOG_CAPTURE="all")
            logged, distinct = zip(*model.sizes, strict=True)
            print(f"{name}, results of {result_bytes} B: {TURNS} turns log {logged[-1] // 1000} KB")
            judge("  times their distinct content", logged[-1] / distinct[-1], 4)
            judge("  times the bytes of a tenth of the turns", logged[-1] / logged[TURNS // 10 - 1], 10)
            late, early = logged[-1] - logged[-21], logged[39] - logged[19]
            judge("  a late turn, times the bytes of an early one", late / early, 1.05)
    (path,) = home.log.glob("context-*")
    path.write_bytes(path.read_bytes() * 50)
    began = time.process_time()
    StoredIds(str(path)).catch_up()
    rate = (time.process_time() - began) * 1e9 / path.stat().st_size
    print(f"a new process learns what is stored in {rate:.0f} ms a MB")
