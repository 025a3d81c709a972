"""Takes docs/jaeger.png: a real run, through the real Collector and Jaeger, in headless Chromium.

Jaeger's Go module has no UI, so the page comes from conda-forge's `jaeger-all-in-one` and its data
from Jaeger v2.
"""

import os
import shutil
import subprocess
import tempfile
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.homes import PROJECT, Home
from support.servers import DONE, Model, call, free_port, reply, wait_for
from support.stack import Stack, is_listening, program

UI_ADDRESSES = (
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
)


def record_a_run(folder, stack):
    model = Model()
    home = Home(folder, model.url)
    (home.work / "orders.csv").write_text("id,total\n1,40\n")
    goal = model.script(
        reply(call("terminal", command="sleep 0.3; wc -l orders.csv")), DONE, prompt="Count the orders again."
    )
    prompt = model.script(
        reply(call("read_file", path="orders.csv"), call("read_file", path="refunds.csv")),
        reply(call("execute_code", code="from hermes_tools import terminal\nterminal('sleep 0.9')")),
        reply(call("delegate_task", goal=goal)),
        reply(call("terminal", command="sleep 0.5")),
        DONE,
    )
    script = """
        import time
        new_agent().run_conversation("warm up")
        print(new_agent().run_conversation(sys.argv[1])["metadata"]["trace_id"])
        time.sleep(3)
    """
    trace_id = home.python(script, prompt, OTEL_HERMES_ENDPOINT=stack.url("OTLP_HTTP")).stdout.split()[-1]
    stack.wait_for_trace(trace_id, 16)
    return trace_id


def serve_both(ui, api):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with urllib.request.urlopen((api if self.path.startswith("/api/") else ui) + self.path) as answer:
                self.send_response(200)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                shutil.copyfileobj(answer, self.wfile)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def main(folder):
    stack, addresses = Stack(folder), {name: f"127.0.0.1:{free_port()}" for name in UI_ADDRESSES}
    flags = [f"--{name}={address}" for name, address in addresses.items()]
    ui = subprocess.Popen(
        [program("jaeger-all-in-one"), *flags], stderr=subprocess.DEVNULL, env={"JAEGER_DISABLED": "true"}
    )
    try:
        stack.start("jaeger", "jaeger.yaml")
        stack.start("otelcol", "local.yaml")
        trace_id = record_a_run(folder, stack)
        wait_for(lambda: is_listening(addresses[UI_ADDRESSES[-1]]))
        page = serve_both(f"http://{addresses[UI_ADDRESSES[-1]]}", stack.url("QUERY_HTTP"))
        quiet = (
            "disable-gpu",
            "disable-quic",
            "no-first-run",
            "disable-background-networking",
            "disable-component-update",
            "disable-sync",
        )
        options = [
            *quiet,
            "headless",
            "hide-scrollbars",
            f"user-data-dir={folder}/browser",
            "window-size=1500,820",
            "virtual-time-budget=8000",
        ]
        options += [
            "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"screenshot={PROJECT}/docs/jaeger.png",
        ]
        options += ["no-sandbox"] if os.geteuid() == 0 else []
        subprocess.run(
            ["chromium", *(f"--{each}" for each in options), f"{page}/trace/{trace_id}"],
            check=True,
            timeout=90,
        )
    finally:
        ui.kill()
        stack.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
