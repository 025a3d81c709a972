"""An editor that talks to a real Hermes process through the official ACP client."""

import asyncio
import contextlib

with contextlib.suppress(ImportError):  # it comes with Hermes, which the fast tier lacks
    import acp


class Editor:
    def __init__(self, home):
        self._cwd = str(home.work)
        self._frames = []
        self.connection = None

    async def session_update(self, session_id, update, **_):
        frame = update.model_dump(by_alias=True, exclude_none=True)
        if frame["sessionUpdate"].startswith("tool_call"):
            self._frames.append((session_id, frame))

    async def request_permission(self, options, **_):
        await asyncio.sleep(0.2)
        return acp.schema.RequestPermissionResponse(outcome=acp.schema.DeniedOutcome(outcome="cancelled"))

    async def _calls(self, session, request):
        """The timing on each call's start frame and on its update, paired as a client pairs them."""
        await request
        await asyncio.sleep(0.1)  # the client hands over notifications on tasks of their own
        calls, latest = [], {}
        for frame in [frame for owner, frame in self._frames if owner == session]:
            timing = frame.get("_meta", {}).get("hermes", {})
            if frame["sessionUpdate"] == "tool_call":
                calls.append(
                    latest.setdefault(frame["toolCallId"], []).append([timing, None])
                    or latest[frame["toolCallId"]][-1]
                )
            elif frame["toolCallId"] in latest:
                latest[frame["toolCallId"]][-1][1] = timing
        self._frames = [each for each in self._frames if each[0] != session]
        return calls

    async def new(self):
        return (await self.connection.new_session(cwd=self._cwd, mcp_servers=[])).session_id

    async def fork(self, session):
        return (
            await self.connection.fork_session(cwd=self._cwd, session_id=session, mcp_servers=[])
        ).session_id

    def prompt(self, session, words):
        return self._calls(
            session, self.connection.prompt(session_id=session, prompt=[acp.text_block(words)])
        )

    def load(self, session):
        return self._calls(
            session, self.connection.load_session(cwd=self._cwd, session_id=session, mcp_servers=[])
        )

    def resume(self, session):
        return self._calls(
            session, self.connection.resume_session(cwd=self._cwd, session_id=session, mcp_servers=[])
        )


@contextlib.asynccontextmanager
async def editor(home, *command, **variables):
    """Leaving the block is `kill -9`."""
    client = Editor(home)
    with open(home.root / "stderr", "a") as stderr:
        process = await asyncio.create_subprocess_exec(
            *map(str, command),
            stdin=-1,
            stdout=-1,
            stderr=stderr,
            cwd=home.work,
            env=home.environment(**variables),
            limit=2**24,
        )
    client.connection = acp.connect_to_agent(client, process.stdin, process.stdout)
    try:
        async with asyncio.timeout(120):
            await client.connection.initialize(protocol_version=1)
            yield client
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        await client.connection.close()
