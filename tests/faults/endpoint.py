"""An HTTP agent on loopback that can be away."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager, suppress

from aiohttp import web


class Endpoint:
    """`agent` is an async generator. It gets the turn as JSON, and yields text."""

    def __init__(self, agent):
        self._agent = agent
        self._is_up = asyncio.Lock()
        self.status = 200

    async def __aenter__(self):
        # Bound but never listening, it keeps the port from others while connections are refused.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._claim.bind(("127.0.0.1", 0))
        self._port = self._claim.getsockname()[1]
        self.table = {"kind": "http", "url": f"http://127.0.0.1:{self._port}/"}
        await self._start()
        return self

    async def __aexit__(self, *_):
        await self._stop()
        self._claim.close()

    @asynccontextmanager
    async def down(self):
        async with self._is_up:
            await self._stop()
            try:
                yield
            finally:
                await self._start()

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/", self._answer)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, reuse_port=True).start()

    async def _stop(self):
        await self._runner.cleanup()

    async def _answer(self, request):
        response = web.StreamResponse(status=self.status)
        with suppress(ConnectionError):  # the gateway was killed
            turn = await request.json()
            await response.prepare(request)
            if response.status == 200:
                async for text in self._agent(turn):
                    await response.write(
                        json.dumps({"type": "text", "text": text}).encode() + b"\n"
                    )
        return response
