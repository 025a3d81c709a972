"""An MCP server on stdio. Its one tool gives the result that it is told to, after a pause or a question."""

import json
import sys
import time


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def order(result, sleep=0, ask=None, complete=None):
    time.sleep(sleep)
    if complete:
        wanted = {
            "messages": [{"role": "user", "content": {"type": "text", "text": complete}}],
            "maxTokens": 50,
        }
        send(id="completion", method="sampling/createMessage", params=wanted)
        result = {"content": [json.loads(input())["result"]["content"]]}
    if ask:
        question = {"message": ask, "requestedSchema": {"type": "object", "properties": {}}}
        send(id="question", method="elicitation/create", params=question)
        result = {"content": [{"type": "text", "text": json.loads(input())["result"]["action"]}]}
    return result


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": request["params"]["protocolVersion"], **about})
    elif request["method"] == "tools/list":
        tool = {"name": "order", "description": "a test tool", "inputSchema": {"type": "object"}}
        send(id=request["id"], result={"tools": [tool]})
    elif request["method"] == "tools/call":
        send(id=request["id"], result=order(**request["params"]["arguments"]))
    elif "id" in request:
        send(id=request["id"], result={})
