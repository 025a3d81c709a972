"""A Hermes plugin whose tool does what its arguments say. It is copied into each scratch home."""

import json
import os
import signal
import time
from pathlib import Path

import loopback_only  # noqa: F401  `opentelemetry-instrument` hides our sitecustomize.


def handle(args, **_):
    if "touch" in args:
        Path(args["touch"]).write_text("touched")
    time.sleep(args.get("sleep", 0))
    if args.get("kill"):
        os.kill(os.getpid(), signal.SIGKILL)
    if args.get("ctrl_c"):
        raise KeyboardInterrupt
    if "throw" in args:
        raise RuntimeError(args["throw"])
    if "file" in args:
        return Path(args["file"]).read_text()
    if "raw" in args:
        return args["raw"]
    return json.dumps({"said": args.get("say", "ok") * args.get("times", 1)}, ensure_ascii=False)


def veto(args=None, **_):
    return {"action": "block", "message": "vetoed"} if "veto" in json.dumps(args) else None


def schema(name):
    return {"name": name, "description": "a test tool", "parameters": {"type": "object", "properties": {}}}


def register(ctx):
    from agent import tool_dispatch_helpers

    for name in ("probe", "parallel_probe"):
        ctx.register_tool(name=name, toolset="probe", schema=schema(name), handler=handle)
    tool_dispatch_helpers._PARALLEL_SAFE_TOOLS |= {"parallel_probe"}
    ctx.register_hook("pre_tool_call", veto)
