"""A scripted Codex app-server, for Hermes to start as `codex`."""

import sys

_PROGRAM = """
import json, sys

def send(**message):
    print(json.dumps(message), flush=True)

ITEMS = [
    {"type": "commandExecution", "id": "1", "command": "ls", "exitCode": 0, "durationMs": 12},
    {"type": "commandExecution", "id": "2", "command": "false", "exitCode": 1},
    {"type": "commandExecution", "id": "5", "command": "/bin/bash -lc 'rg lamp'", "exitCode": 1},
    {"type": "fileChange", "id": "3", "status": "declined", "changes": []},
    {"type": "agentMessage", "id": "4", "text": "All done."},
]
for request in map(json.loads, sys.stdin):
    if "id" in request:
        send(id=request["id"], result={"thread": {"id": "t"}, "turn": {"id": "u"}})
    if request.get("method") == "turn/start":
        scope = {"threadId": "t", "turnId": "u"}
        for item in ITEMS:
            send(method="item/completed", params={**scope, "item": item})
        last = {"inputTokens": 100, "cachedInputTokens": 40, "outputTokens": 10, "totalTokens": 110}
        for requests in (1, 1, 2):  # the first is reported twice
            total = {name: count * requests for name, count in last.items()}
            usage = {"last": last, "total": total}
            send(method="thread/tokenUsage/updated", params={**scope, "tokenUsage": usage})
        send(method="turn/completed", params={**scope, "turn": {"id": "u", "status": "completed"}})
"""


def play_turn(stage, folder, monkeypatch):
    (folder / "codex").write_text(f"#!{sys.executable}\n{_PROGRAM}")
    (folder / "codex").chmod(0o700)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    agent = stage.agent(api_mode="codex_app_server")
    try:
        return agent.run_conversation("Look around.")
    finally:
        agent._codex_session.close()
