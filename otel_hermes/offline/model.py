"""A scripted model: a chat completions endpoint on loopback that gives set responses in order."""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from otel_hermes.hermes import scripting

CONTEXT_LENGTH = 10_000_000


def response(
    text: str | None, calls: Iterable[tuple[str, str, str]] = (), finish_reason: str = ""
) -> dict[str, Any]:
    """`calls` holds the id, the name and the arguments' text of each."""
    asked = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": args}}
        for id_, name, args in calls
    ]
    message = {"role": "assistant", "content": text, "tool_calls": asked or None}
    return {
        "index": 0,
        "message": message,
        "finish_reason": finish_reason or ("tool_calls" if asked else "stop"),
    }


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, responses: Iterable[dict[str, Any]] = ()) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.responses = deque(responses)
        self.latest: dict[str, Any] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def new_agent(self, name: str, **options: Any) -> Any:
        url = f"http://127.0.0.1:{self.server_port}/v1"
        return scripting.new_agent(
            model=name,
            provider="custom",
            base_url=url,
            api_key="none",
            api_mode="chat_completions",
            streaming=False,  # Hermes mends streamed arguments, and they must arrive as scripted
            **options,
        )


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._answer(404, {})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self._answer(404, {})
        elif self.server.responses:
            self.server.latest = self.server.responses.popleft()
            choices = [self.server.latest]
            self._answer(
                200,
                {
                    "id": "scripted",
                    "object": "chat.completion",
                    "model": request["model"],
                    "choices": choices,
                },
            )
        else:
            self._answer(401, {"error": {"message": "the script has no more responses"}})

    def _answer(self, status: int, body: dict[str, Any]) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
