"""The real Collector and Jaeger on loopback, with the shipped configurations."""

import json
import os
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from support.homes import PROJECT
from support.servers import free_port, wait_for

CONFIG = PROJECT / "collector-config"
_ADDRESSES = ("OTLP_GRPC", "OTLP_HTTP", "PROMETHEUS", "JAEGER", "QUERY_HTTP", "QUERY_GRPC")


def program(name):
    return Path(os.environ["STACK_PROGRAMS"]) / name


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


class Stack:
    def __init__(self, folder):
        self._folder, self._running = folder, {}
        self.address = {name: f"127.0.0.1:{free_port()}" for name in _ADDRESSES}
        self._environment = {
            **{f"{name}_ADDRESS": address for name, address in self.address.items()},
            "BADGER_DIRECTORY": str(folder / "badger"),
            "QUEUE_DIRECTORY": str(folder / "queue"),
            "OWN_METRICS_HOST": "127.0.0.1",
            "OWN_METRICS_PORT": str(free_port()),
        }

    def start(self, name, config, **variables):
        output = self._folder / f"{name}.log"
        with output.open("w") as file:
            command = [program(name), f"--config={CONFIG / config}"]
            process = subprocess.Popen(command, env=self._environment | variables, stdout=file, stderr=file)
        self._running[name] = process

        def is_up():
            assert process.poll() is None, output.read_text()[-2000:]
            ports = ("JAEGER", "QUERY_HTTP") if name == "jaeger" else ("OTLP_HTTP", "OTLP_GRPC")
            return all(is_listening(self.address[port]) for port in ports)

        wait_for(is_up, 60)

    def stop(self, *names):
        for name in names or list(self._running):
            self._running[name].terminate()
            self._running.pop(name).wait(60)

    def url(self, name):
        return f"http://{self.address[name]}"

    def get(self, name, path):
        with urllib.request.urlopen(self.url(name) + path) as answer:
            return answer.read().decode()

    def spans(self, trace_id):
        """A trace from Jaeger's query API, by span id."""
        try:
            (trace,) = json.loads(self.get("QUERY_HTTP", f"/api/traces/{trace_id}"))["data"]
        except urllib.error.HTTPError as error:
            assert error.code == 404
            return {}
        return {
            span["spanID"]: {**span, "tags": {tag["key"]: tag["value"] for tag in span["tags"]}}
            for span in trace["spans"]
        }

    def wait_for_trace(self, trace_id, size):
        return wait_for(lambda: len(spans := self.spans(trace_id)) == size and spans, 90)
