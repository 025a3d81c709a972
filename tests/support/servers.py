"""Loopback servers: a scripted model in four wire formats, and an OTLP receiver."""

import gzip
import itertools
import json
import socket
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

MODEL = "scripted-model"
#: Every response reports these. Input includes the cached tokens.
INPUT, CACHED, OUTPUT = 100, 40, 10
#: Gemini's format counts these beside the output.
THOUGHTS = 500
_ids = itertools.count()


def call(name, arguments=None, id=None, **more):
    """A tool call. A string goes out as typed, so it can be bad JSON."""
    text = arguments if isinstance(arguments, str) else json.dumps({**(arguments or {}), **more})
    return {"id": f"call{next(_ids)}" if id is None else id, "name": name, "arguments": text}


def reply(*calls, text=None, **more):
    return {"calls": calls, "text": text, **more}


DONE = reply(text="done")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(404, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.answer(*self.server.post(self.path, body, self.headers))

    def answer(self, status, body, drop=False):
        kind = {bytes: "application/x-protobuf", dict: "application/json", list: "text/event-stream"}[
            type(body)
        ]
        if isinstance(body, list):
            body = "".join(
                f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in body
            ).encode()
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data) + drop))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection |= drop

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):  # clients under test hang up on purpose
            super().handle_error(*details)

    def close(self):
        self.shutdown()
        self.server_close()


class Model(_Server):
    """Plays the script whose prompt is in the latest user message that has one. A step may be a function.

    A step with `cut` breaks off before its last events: "drop" loses the connection, "end" closes it.
    """

    def __init__(self):
        super().__init__()
        self.scripts = {}
        self.requests = []
        #: Steps for the next requests that offer no tools.
        self.auxiliary = deque()
        #: The model of each request that was answered in full.
        self.served = []

    def script(self, *replies, prompt=None):
        prompt = prompt or f"prompt-{next(_ids)}."
        self.scripts[prompt] = deque(replies)
        return prompt

    def post(self, path, body, _headers):
        formats = {"completions": _chat, "messages": _anthropic, "responses": _responses}
        render = _gemini if "enerateContent" in path else formats.get(path.split("/")[-1])
        if render is None:
            return 404, {}
        request = json.loads(body)
        if request.get("tools"):
            step = self._step(request)
        else:
            step = self.auxiliary.popleft() if self.auxiliary else reply(text="A summary.")
            step = step(request) if callable(step) else step
        if "status" in step:
            return step["status"], {"error": {"message": "scripted failure"}}
        if "cut" in step:
            return 200, _cut(render(step, True)), step["cut"] == "drop"
        self.served.append(request.get("model"))
        return 200, render(step, request.get("stream") or "streamGenerate" in path)

    def _step(self, request):
        self.requests.append(request)
        for message in reversed(request.get("messages") or request.get("input") or request["contents"]):
            if message.get("role") == "user":
                said = str(message.get("content") or message.get("parts"))
                for prompt, replies in list(self.scripts.items()):
                    if replies and prompt in said:
                        step = replies.popleft()
                        return step(request) if callable(step) else step
        return DONE


def _cut(events):
    """Up to the middle of the last call's arguments or, with no call, to the end of the text."""
    if "choices" in events[0]:
        for last in (events[0]["choices"][0]["delta"]["tool_calls"] or [])[-1:]:
            last["function"]["arguments"] = last["function"]["arguments"][:-3]
        return events[:1]
    if events[-1]["type"] == "message_stop":
        if "partial_json" in (delta := events[-4]["delta"]):
            delta["partial_json"] = delta["partial_json"][:-3]
        return events[:-3]
    if events[-2]["item"]["type"] == "function_call":
        events[-2]["type"] = "response.output_item.added"
    return events[:-1]


def _gemini(step, stream):
    usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "thoughtsTokenCount": THOUGHTS}
    whole = {
        "candidates": [
            {"content": {"role": "model", "parts": [{"text": step["text"]}]}, "finishReason": "STOP"}
        ],
        "usageMetadata": {**usage, "totalTokenCount": INPUT + OUTPUT + THOUGHTS},
    }
    whole["usageMetadata"] = step.get("usage", whole["usageMetadata"])
    return [whole] if stream else whole


def _chat(step, stream):
    calls = [
        {
            "index": i,
            "id": c["id"],
            "type": "function",
            "function": {"name": c["name"], "arguments": c["arguments"]},
        }
        for i, c in enumerate(step["calls"])
    ]
    message = {"role": "assistant", "content": step["text"], "tool_calls": calls or None}
    if "thought" in step:
        message["reasoning_content"] = step["thought"]
    finish = step.get("finish", "tool_calls" if calls else "stop")
    usage = {
        "prompt_tokens": INPUT,
        "completion_tokens": OUTPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
    }
    usage, head = step.get("usage", usage), {"id": "response-1", "created": 1, "model": MODEL}
    if not stream:
        return {
            **head,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage,
        }
    return [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**head, "choices": [], "usage": usage},
    ]


def _anthropic(step, stream):
    blocks = (
        [{"type": "thinking", "thinking": step["thought"], "signature": "s"}] if "thought" in step else []
    )
    blocks += [{"type": "text", "text": step["text"]}] if step["text"] else []
    blocks += [
        {"type": "tool_use", "id": c["id"], "name": c["name"], "input": json.loads(c["arguments"])}
        for c in step["calls"]
    ]
    usage = {
        "input_tokens": INPUT - CACHED - 5,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": 5,
    }
    message = {"id": "response-1", "type": "message", "role": "assistant", "model": MODEL}
    ending = {"stop_reason": "tool_use" if step["calls"] else "end_turn"}
    if not stream:
        return {**message, **ending, "content": blocks, "usage": {**usage, "output_tokens": OUTPUT}}
    events = [
        {
            "type": "message_start",
            "message": {**message, "content": [], "usage": {**usage, "output_tokens": 0}},
        }
    ]
    for index, block in enumerate(blocks):
        if (kind := block["type"]) != "tool_use":
            empty, delta = {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        else:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        events += [
            {"type": "content_block_start", "index": index, "content_block": {**block, **empty}},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return [
        *events,
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def _responses(step, stream):
    content = [{"type": "output_text", "text": step["text"], "annotations": []}]
    items = (
        [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}] if step["text"] else []
    )
    items += [
        {**c, "type": "function_call", "id": f"fc_{c['id']}", "call_id": c["id"]} for c in step["calls"]
    ]
    if "thought" in step:
        summary = [{"type": "summary_text", "text": step["thought"]}]
        items.insert(0, {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "e"})
    items = [{**item, "status": "completed"} for item in items]
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 3},
    }
    whole = {
        "id": "response-1",
        "object": "response",
        "model": MODEL,
        "status": "completed",
        "output": items,
        "usage": usage,
    }
    events = [
        {"type": "response.output_item.done", "output_index": i, "item": item} for i, item in enumerate(items)
    ]
    return [*events, {"type": "response.completed", "response": whole}] if stream else whole


class Collector(_Server):
    """Receives OTLP over HTTP, and after `serve_grpc` over gRPC. `status` and `stall` make it misbehave."""

    def __init__(self, port=0, status=200, stall=0.0):
        super().__init__(port)
        self.status, self.stall = status, stall
        self.spans, self.metrics, self.headers, self.wire = [], {}, [], bytearray()
        self.released = threading.Event()
        self._grpc = None

    def post(self, path, body, headers):
        from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        self.headers.append({name.lower(): value for name, value in headers.items()})
        self.released.wait(self.stall)
        if self.status != 200:
            return self.status, b""
        self.wire += body
        if "trace" in path:
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.spans += [
                    _span(span, group.resource) for scope in group.scope_spans for span in scope.spans
                ]
        else:
            for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                self.metrics |= {
                    metric.name: metric for scope in group.scope_metrics for metric in scope.metrics
                }
        return 200, b""

    def serve_grpc(self):
        import grpc

        collector = self

        class Any(grpc.GenericRpcHandler):
            def service(self, details):
                headers = dict(details.invocation_metadata)
                return grpc.unary_unary_rpc_method_handler(
                    lambda body, _: collector.post(details.method, body, headers)[1]
                )

        self._grpc = grpc.server(ThreadPoolExecutor(4), [Any()])
        port = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        return f"http://127.0.0.1:{port}"

    def close(self):
        self.released.set()
        super().close()
        if self._grpc:
            self._grpc.stop(0)

    def trace(self, trace_id):
        return [span for span in self.spans if span.trace_id == trace_id]


def attributes(pairs):
    def plain(value):
        kind = value.WhichOneof("value")
        return (
            [plain(item) for item in value.array_value.values]
            if kind == "array_value"
            else getattr(value, kind)
        )

    return {pair.key: plain(pair.value) for pair in pairs}


def _span(span, resource):
    return SimpleNamespace(
        name=span.name,
        kind=span.kind,
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        start=span.start_time_unix_nano,
        ms=(span.end_time_unix_nano - span.start_time_unix_nano) / 1e6,
        failure=span.status.message if span.status.code == 2 else None,
        attributes=attributes(span.attributes),
        events=[event.name for event in span.events],
        service=attributes(resource.attributes)["service.name"],
    )
