"""The child's side."""

from __future__ import annotations

import importlib
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from otel_hermes.base.errors import Failure

_LOOPBACK = ("127.0.0.1", "::1", "localhost", None)


def main(function: str, hermes_folder: str) -> None:
    request = json.load(sys.stdin)
    if hermes_folder not in sys.path:
        sys.path.append(hermes_folder)
    module, _, name = function.partition(":")
    try:
        said = {"result": getattr(importlib.import_module(f"otel_hermes.{module}"), name)(request["job"])}
    except Failure as failure:
        said = {"failure": str(failure)}
    Path(request["answer"]).write_text(json.dumps(said))


def stay_offline() -> None:
    """Hermes looks up prices and model lists by itself. Only our export threads may leave this machine."""

    def refuse_outside_hosts(event: str, args: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo":
            host = args[0]
        elif event == "socket.connect" and isinstance(args[1], tuple):
            host = args[1][0]
        else:
            return
        if host not in _LOOPBACK and not threading.current_thread().name.startswith("otel-hermes-export"):
            raise OSError(f"{host} is not reached from an offline run")

    for name in [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy")]:
        del os.environ[name]  # a proxy on loopback would be a way out
    sys.addaudithook(refuse_outside_hosts)
