"""What a dead or hanging collector costs, and that a healthy one loses nothing in a burst."""

import json
import time
from statistics import median

from support.homes import Home
from support.servers import Collector, Model, call, free_port, reply

from bench import judge

SCRIPT = """
    import time
    agent, times = new_agent(), []
    for prompt in sys.argv[1:]:
        began = time.monotonic()
        agent.run_conversation(prompt)
        times.append(time.monotonic() - began)
    print(json.dumps([times[1:], time.time()]))
"""


def measure(home, model, **variables):
    """Seconds for a run, and from the last run to the end of the process."""
    prompts = [model.script(reply(call("probe"))) for _ in range(10)]
    times, ended = json.loads(home.python(SCRIPT, *prompts, **variables).stdout)
    return median(times), time.time() - ended


def main(scratch):
    model, hanging = Model(), Collector(stall=600)
    bare, home = Home(scratch / "bare", model.url, ()), Home(scratch / "ours", model.url)
    bare_run, bare_exit = map(min, zip(*(measure(bare, model) for _ in range(3)), strict=True))
    dead = f"http://127.0.0.1:{free_port()}"
    cases = (
        ("dead", "http/protobuf", dead),
        ("hanging", "http/protobuf", hanging.url),
        ("dead", "grpc", dead),
        ("hanging", "grpc", hanging.serve_grpc()),
    )
    for trouble, protocol, url in cases:
        run, ending = measure(home, model, OTEL_HERMES_ENDPOINT=url, OTEL_EXPORTER_OTLP_PROTOCOL=protocol)
        judge(f"{trouble} collector, {protocol}, added to a run", run - bare_run, 0.1, " s")
        judge(f"{trouble} collector, {protocol}, added to exit", ending - bare_exit, 1.5, " s")
    hanging.released.set()
    for protocol in ("http/protobuf", "grpc"):
        healthy = Collector()
        url = healthy.serve_grpc() if protocol == "grpc" else healthy.url
        prompt = model.script(reply(*(call("probe", n=n, say="x" * 1000) for n in range(5000))))
        home.python(SCRIPT, prompt, OTEL_HERMES_ENDPOINT=url, OTEL_EXPORTER_OTLP_PROTOCOL=protocol)
        judge(
            f"spans lost in a burst of 5,000 calls, {protocol}",
            5000 - sum("probe" in span.name for span in healthy.spans),
            0,
        )
        healthy.close()
