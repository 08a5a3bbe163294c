"""The websocket route: one socket's life, from the upgrade to the cut."""

import asyncio
import json
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from aiohttp import WSMsgType, web

from threadwise.testing.servers.mattermost.hub import Link
from threadwise.testing.servers.mattermost.records import User
from threadwise.testing.servers.mattermost.wire import VERSION, Json, Refusal, integer, is_id, typed
from threadwise.testing.servers.mattermost.world import WORLD, World

AUTH_SECONDS = 5.0
PING_SECONDS = 60.0
PONG_SECONDS = 100.0
MAX_FRAME_BYTES = 8192

routes = web.RouteTableDef()


@routes.get("/websocket")
@routes.get("/websocket/")
async def websocket(request: web.Request) -> web.StreamResponse:
    world = request.app[WORLD]
    socket = web.WebSocketResponse(autoping=False, compress=False, max_msg_size=MAX_FRAME_BYTES)
    transport = request.transport
    if transport is None or not socket.can_prepare(request):
        raise Refusal(400, "api.web_socket.connect.upgrade.app_error", "Not a websocket upgrade.")
    await socket.prepare(request)
    await _Pump(world, socket, Link(transport)).run(world.caller(request), request.query)
    return socket


class _Pump:
    def __init__(self, world: World, socket: web.WebSocketResponse, link: Link) -> None:
        self._world = world
        self._hub = world.hub
        self._socket = socket
        self._link = link
        # A hello or a replay, which goes ahead of the connection's queue.
        self._first: deque[str] = deque()

    async def run(self, user: User | None, query: Mapping[str, str]) -> None:
        self._hub.links.add(self._link)
        tasks = [asyncio.create_task(job) for job in (self._write(), self._watch())]
        try:
            if user is None or self._open(user, query):
                with suppress(ConnectionError, TimeoutError):
                    await self._read()
        finally:
            self._hub.cut(self._link)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _open(self, user: User, query: Mapping[str, str]) -> bool:
        if not (connection_id := query.get("connection_id")):
            self._first += self._hub.connect(self._link, user)
            return True
        seq = integer(query.get("sequence_number", ""))
        if seq is None or not is_id(connection_id):
            return False
        self._first += self._hub.resume(self._link, user, connection_id, seq)
        return True

    async def _read(self) -> None:
        # Only a pong frame moves the deadline; other traffic does not.
        async with asyncio.timeout(PONG_SECONDS) as deadline:
            async for frame in self._socket:
                if self._link.silent:
                    continue
                if frame.type is WSMsgType.PONG:
                    deadline.reschedule(asyncio.get_running_loop().time() + PONG_SECONDS)
                elif frame.type is WSMsgType.PING:
                    await self._socket.pong(frame.data)
                elif frame.type is not WSMsgType.TEXT or not self._handle(frame.data):
                    return

    async def _write(self) -> None:
        link = self._link
        with suppress(ConnectionError):
            while True:
                link.wake.clear()
                while (text := self._next()) is not None:
                    if not link.silent:
                        await self._socket.send_str(text)
                await link.wake.wait()

    def _next(self) -> str | None:
        if self._first:
            return self._first.popleft()
        connection = self._link.connection
        if connection is None or not connection.queued:
            return None
        text, is_event = connection.queued.popleft()
        return connection.number(text) if is_event else text

    async def _watch(self) -> None:
        await asyncio.sleep(AUTH_SECONDS)
        if self._link.connection is None:
            self._hub.cut(self._link)
            return
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(PING_SECONDS)
                if not self._link.silent:
                    await self._socket.ping()

    def _handle(self, text: str) -> bool:
        """False if the request costs the client its socket."""
        try:
            body = json.loads(text)
            seq, action = typed(body, "seq", 0), typed(body, "action", "")
            data: Json = typed(body, "data", {})
        except (ValueError, AttributeError, Refusal):
            return False
        if action == "authentication_challenge" and seq > 0:
            return self._link.connection is not None or self._challenge(seq, data.get("token"))
        # Replies go through the hub, which does not know a socket until it is authenticated.
        if connection := self._link.connection:
            try:
                reply = {"status": "OK", "seq_reply": seq} | self._act(connection.user, seq, action)
            except Refusal as refusal:
                reply = {"status": "FAIL", "seq_reply": seq, "error": refusal.to_json()}
            self._hub.reply(connection, reply)
        return True

    def _challenge(self, seq: int, token: object) -> bool:
        if not isinstance(token, str) or token not in self._world.tokens:
            return False
        self._first += self._hub.connect(self._link, self._world.tokens[token])
        assert self._link.connection
        self._hub.reply(self._link.connection, {"status": "OK", "seq_reply": seq})
        return True

    def _act(self, user: User, seq: int, action: str) -> Json:
        if not action:
            raise Refusal(400, "api.web_socket_router.no_action.app_error", "No action.")
        if seq <= 0:
            raise Refusal(400, "api.web_socket_router.bad_seq.app_error", "seq starts at 1.")
        if user.revoked or self._link.logged_out:
            raise Refusal(401, "api.web_socket_router.not_authenticated.app_error", "No session.")
        if action != "ping":
            raise Refusal(500, "api.web_socket_router.bad_action.app_error", "No such action.")
        now = self._world.millis()
        return {"data": {"text": "pong", "version": VERSION, "server_time": now, "node_id": ""}}
