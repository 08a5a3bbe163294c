"""The SDK's transport, over a child's pipes. Its own would read a line of any length."""

import json
from contextlib import suppress

from threadwise.adapters.agents.children import MAX_LINE_BYTES, Child
from threadwise.adapters.agents.endpoint import json_object
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.inputs.wire import Json


class Pipes:
    def __init__(self, child: Child) -> None:
        self._child = child
        self.is_closed = False
        self.fault = ""
        """Why reading ended, if the agent did not end it."""
        self.stray_line = b""
        """The start of the last line that was no message. Banners and logs are common."""

    async def send(self, message: Json) -> None:
        self._child.stdin.write(json.dumps(message).encode() + b"\n")
        await self._child.stdin.drain()

    async def receive(self) -> Json | None:
        try:
            while line := await self._child.stdout.readline():
                with suppress(BadOutput):
                    if (message := json_object(line)).get("jsonrpc") == "2.0":
                        return message
                self.stray_line = line[:4096].strip() or self.stray_line
        except ValueError:
            self.fault = f"sent a message of over {MAX_LINE_BYTES >> 20} MiB"
        await self.close()
        return None

    async def close(self) -> None:
        self.is_closed = True
        await self._child.end()
