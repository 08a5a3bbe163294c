"""The stand-in as a test or the demo sees it: its life, its accounts and its faults."""

import asyncio
import ssl
import time
from collections.abc import Callable
from typing import Literal, Self

from aiohttp import web

from threadwise.testing.servers.mattermost import (
    channels,
    files,
    listing,
    posts,
    reactions,
    sockets,
    users,
)
from threadwise.testing.servers.mattermost.front import Front, RateLimit
from threadwise.testing.servers.mattermost.hub import Hub, abort
from threadwise.testing.servers.mattermost.records import User
from threadwise.testing.servers.mattermost.wire import MAX_JSON_BYTES, new_id
from threadwise.testing.servers.mattermost.world import WORLD, World

_HOST = "127.0.0.1"


class MattermostStandIn:
    """One team on loopback, without administrators.

    `now` stamps what is stored, and ages `pending_post_id`s and dead connections. The rate limit
    and the sockets' own deadlines run on real time.
    """

    def __init__(
        self,
        *,
        port: int = 0,
        sub_path: str = "",
        tls: ssl.SSLContext | None = None,
        max_post_size: int = 16383,
        max_file_size: int = 100 * 2**20,
        now: Callable[[], float] = time.time,
    ) -> None:
        self._port = port
        self._sub_path = f"/{sub_path.strip('/')}".rstrip("/")
        self._tls = tls
        self._world = World(
            now=now, max_post_size=max_post_size, max_file_size=max_file_size, hub=Hub(now)
        )
        self._front = Front(f"{self._sub_path}/api/v4")
        self._runner: web.AppRunner | None = None
        self.team_id = self._world.team_id
        # The user's id or None, the method, the path below /api/v4, and the status.
        self.requests = self._front.requests

    async def __aenter__(self) -> Self:
        await self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{_HOST}:{self._port}{self._sub_path}"

    def add_user(self, username: str, bot: bool = False) -> User:
        world = self._world
        if not users.is_username(username) or username in world.usernames:
            raise ValueError(f"the username {username!r} is invalid or taken")
        user = User(username=username, bot=bot, create_at=world.millis())
        world.users[user.id] = world.usernames[username] = world.tokens[user.token] = user
        return user

    def add_webhook(self, owner: User, channel_id: str) -> str:
        """The URL of a new incoming webhook."""
        hook_id = new_id()
        self._world.webhooks[hook_id] = (owner, self._world.channels[channel_id])
        return f"{self.url}/hooks/{hook_id}"

    def know_only_emoji(self, *names: str) -> None:
        """Until then it takes any name, having no table of the real server's."""
        self._world.emoji_names = frozenset(names)

    def revoke(self, user: User) -> None:
        """The token stops working. Its sockets stay open, but get no more events."""
        user.revoked = True
        self._world.tokens.pop(user.token, None)

    def log_sockets_out(self) -> None:
        """As when a bot is disabled and enabled: its token works, but its open sockets are deaf."""
        for link in self._world.hub.links:
            link.logged_out = True

    def fail_lookups(
        self, kind: Literal["permission", "channel", "root", "channel list"], count: int = 1
    ) -> None:
        """Let the database fail a bot's next such look-ups. The first three show as refusals."""
        self._world.failing_lookups[kind] = count

    def drop_sockets(self) -> None:
        """Cut every websocket. The server knows of it, so each can be resumed."""
        for link in tuple(self._world.hub.links):
            self._world.hub.cut(link)

    def silence_sockets(self) -> None:
        """Let the open websockets pass nothing more, not even a close.

        The server takes them for alive, so none can be resumed until it misses a pong or
        `drop_sockets` is called.
        """
        for link in self._world.hub.links:
            link.silent = True
            link.transport.pause_reading()

    async def restart(self, down_seconds: float = 0) -> None:
        """Come back on the same port with the stored data, and nothing that was only cached."""
        await self._stop()
        await asyncio.sleep(down_seconds)
        await self._start()

    def lose_responses(self, method: str, path_suffix: str, count: int = 1) -> None:
        """Carry out the next such requests from a bot, then cut the connection without a reply."""
        self._front.to_lose += [(method.upper(), path_suffix)] * count

    def rate_limit(self, per_second: float | None, burst: int | None = None) -> None:
        """Limit each user's requests. The default burst is the real server's; None lifts it all."""
        if per_second is None:
            self._front.limit = None
        else:
            self._front.limit = RateLimit(per_second, 100 if burst is None else burst)

    async def _start(self) -> None:
        app = web.Application(middlewares=[self._front.serve], client_max_size=MAX_JSON_BYTES)
        app[WORLD] = self._world
        for module in (posts, reactions, listing, channels, users, files, sockets):
            for route in module.routes:
                assert isinstance(route, web.RouteDef)
                path = f"{self._sub_path}/api/v4{route.path}"
                app.router.add_route(route.method, path, route.handler)
        app.router.add_post(f"{self._sub_path}/hooks/{{hook_id}}", posts.incoming_webhook)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, _HOST, self._port, ssl_context=self._tls).start()
        self._port = self._runner.addresses[0][1]

    async def _stop(self) -> None:
        runner, self._runner = self._runner, None
        if runner is None or runner.server is None:
            return
        for site in runner.sites:
            await site.stop()
        for connection in runner.server.connections:
            if connection.transport:
                abort(connection.transport)
        await runner.cleanup()
        self._world.hub.reset()
        self._world.pending.clear()
