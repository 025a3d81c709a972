"""An ACP server that builds no agent, as Hermes' is from 0.23. `daemon.py` runs the agent.

Its frames are made by Hermes' own functions. PLUGINS says when it loads plugins: at the `start`, at
the first `request`, after so many replayed tool frames, or `never`.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import acp
from hermes_cli.plugins import discover_plugins

PLUGINS = os.environ.get("PLUGINS", "start")
if PLUGINS == "start":
    discover_plugins()

from acp_adapter import server, tools  # noqa: E402


class Viewer:
    replayed = 0

    def on_connect(self, connection):
        self.connection = connection

    async def initialize(self, **_):
        return acp.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION)

    async def ask(self, verb, *arguments):
        if PLUGINS == "request":
            await asyncio.to_thread(discover_plugins)
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", Path(sys.argv[1]).read_text(), limit=2**24
        )
        writer.write(json.dumps([verb, *arguments]).encode() + b"\n")
        while (event := json.loads(await reader.readline()))[0] != "answer":
            kind, call_id, name, args, *result = event
            if kind == "start":
                frame = tools.build_tool_start(call_id, name, args)
            else:
                frame = tools.build_tool_complete(call_id, name, result=result[0], function_args=args)
            await self.connection.session_update(session_id=arguments[0], update=frame)
        writer.close()
        assert "run_agent" not in sys.modules
        return event[1]

    async def greet(self, session):
        commands = acp.schema.AvailableCommandsUpdate(
            session_update="available_commands_update", available_commands=[]
        )
        await self.connection.session_update(session, commands)
        return session

    async def new_session(self, **_):
        return acp.NewSessionResponse(session_id=await self.greet(await self.ask("new")))

    async def fork_session(self, session_id, **_):
        return acp.schema.ForkSessionResponse(session_id=await self.greet(await self.ask("fork", session_id)))

    async def prompt(self, prompt, session_id, **_):
        await self.ask("prompt", session_id, prompt[0].text)
        return acp.PromptResponse(stop_reason="end_turn")

    async def load_session(self, session_id, **_):
        state = SimpleNamespace(session_id=session_id, history=await self.ask("history", session_id))
        if hasattr(server, "_history_replay_updates"):
            for update in server._history_replay_updates(state.history):
                await self.session_update(session_id, update)
        else:
            hermes = server.HermesACPAgent.__new__(server.HermesACPAgent)
            hermes._conn = self
            await hermes._replay_session_history(state)
        await self.greet(session_id)
        return acp.LoadSessionResponse()

    async def resume_session(self, session_id, **_):
        await self.load_session(session_id)
        return acp.schema.ResumeSessionResponse()

    async def session_update(self, session_id, update):
        await self.connection.session_update(session_id=session_id, update=update)
        self.replayed += update.session_update.startswith("tool_call")
        if str(self.replayed) == PLUGINS:
            discover_plugins()


asyncio.run(acp.run_agent(Viewer(), use_unstable_protocol=True))
