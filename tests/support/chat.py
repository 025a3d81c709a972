"""A Hermes plugin with a chat platform. A line sent to the port `CHAT_PORT` is a message to the gateway."""

import asyncio
import json
import os
import uuid

from gateway.config import Platform
from gateway.platforms.base import BasePlatformAdapter, MessageEvent, SendResult


class Chat(BasePlatformAdapter):
    async def connect(self, **_):
        self.server = await asyncio.start_server(self.receive, "127.0.0.1", int(os.environ["CHAT_PORT"]))
        self._mark_connected()
        return True

    async def receive(self, reader, writer):
        message = json.loads(await reader.readline())
        source = self.build_source(**message.pop("sender"))
        await self.handle_message(MessageEvent(**message, source=source, message_id=uuid.uuid4().hex))
        writer.close()

    async def disconnect(self):
        self.server.close()

    async def send(self, chat_id, content, reply_to=None, metadata=None):
        with open(os.environ["CHAT_OUTBOX"], "a") as outbox:
            outbox.write(json.dumps(content) + "\n")
        return SendResult(success=True, message_id=uuid.uuid4().hex)

    async def get_chat_info(self, chat_id):
        return {"name": chat_id, "type": "dm"}


def register(ctx):
    ctx.register_platform("chat", "Chat", lambda config: Chat(config, Platform("chat")), lambda: True)
