"""Runs real Hermes agents for an ACP server in another process, as a gateway does from 0.23.

It takes the gateway lock, writes its port to the file `sys.argv[1]`, and answers one line a connection.
A turn's answer is the agent's start and complete callbacks, passed on as they come.
"""

import json
import os
import socketserver
import sqlite3
import sys
import threading
import uuid

import gateway.run  # noqa: F401
from gateway import status
from hermes_cli.plugins import discover_plugins, get_plugin_manager
from hermes_state import SessionDB
from run_agent import AIAgent

database = SessionDB()


def lock_if_asked(args=None, **_):
    """Holds the database from just before a call is announced."""
    if seconds := (args or {}).get("lock"):
        other = sqlite3.connect(database.db_path, timeout=30, check_same_thread=False)
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(seconds, other.close).start()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        verb, *arguments = json.loads(self.rfile.readline())
        self.send("answer", getattr(self, verb)(*arguments))

    def send(self, *event):
        self.wfile.write(json.dumps(event).encode() + b"\n")

    def new(self, **options):
        database.create_session(session := f"local-{uuid.uuid4().hex}", "acp", **options)
        return session

    def history(self, session):
        return database.get_messages_as_conversation(database.get_compression_tip(session))

    def fork(self, session):
        parent = database.get_compression_tip(session)
        child = self.new(parent_session_id=parent, model_config={"_branched_from": parent})
        database.replace_messages(child, self.history(session))
        return child

    def prompt(self, session, words):
        physical = database.get_compression_tip(session)
        agent = AIAgent(
            base_url=os.environ["MODEL_URL"],
            api_key="unused",
            model=sys.argv[2],
            tool_delay=0,
            quiet_mode=True,
            skip_memory=True,
            skip_context_files=True,
            platform="acp",
            session_id=physical,
            session_db=database,
            enabled_toolsets=["terminal", "probe"],
            tool_start_callback=(callback := lambda *event: self.send("start", *event)),
            tool_complete_callback=lambda *event: self.send("complete", *event),
        )
        agent.context_compressor.tail_token_budget = 1000
        agent.run_conversation(words, conversation_history=self.history(session), task_id=physical)
        assert agent.tool_start_callback is callback


discover_plugins()
get_plugin_manager()._hooks.setdefault("pre_tool_call", []).append(lock_if_asked)
assert status.acquire_gateway_runtime_lock()
status._get_pid_path().unlink(missing_ok=True)
status.write_pid_file()
with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
    with open(f"{sys.argv[1]}.new", "w") as file:
        file.write(str(server.server_address[1]))
    os.replace(file.name, sys.argv[1])
    server.serve_forever()
