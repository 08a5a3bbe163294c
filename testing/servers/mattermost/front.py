"""What every request passes through: the rate limit, errors as JSON, the log and lost responses."""

import math
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from threadwise.testing.servers.mattermost.wire import Refusal, respond
from threadwise.testing.servers.mattermost.world import WORLD

MAX_LOGGED = 100_000


class RateLimit:
    """A leaky bucket for each user. As on the real server, it holds one more than the burst."""

    def __init__(self, per_second: float, burst: int) -> None:
        if per_second <= 0 or burst < 0:
            raise ValueError("the rate must be positive, and the burst not negative")
        self._rate = per_second
        self._size = burst + 1
        self._levels: dict[str | None, tuple[float, float]] = {}

    def wait_seconds(self, user_id: str | None) -> int:
        """Count one request. If it is refused, this is its Retry-After; else 0."""
        # Real time even when the server's clock is a test's, because clients really wait.
        now = time.monotonic()
        level, then = self._levels.get(user_id, (0, now))
        level = max(level - (now - then) * self._rate, 0)
        excess = level + 1 - self._size
        self._levels[user_id] = (level if excess > 0 else level + 1, now)
        return max(math.ceil(excess / self._rate), 0)


class Front:
    def __init__(self, api_root: str) -> None:
        self._api_root = api_root
        self.requests: list[tuple[str | None, str, str, int]] = []
        self.limit: RateLimit | None = None
        self.to_lose: list[tuple[str, str]] = []

    @web.middleware
    async def serve(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        user = request.app[WORLD].caller(request)
        user_id = user.id if user else None
        path = request.path.removeprefix(self._api_root)
        if self.limit and (wait := self.limit.wait_seconds(user_id)):
            self._log(user_id, request.method, path, 429)
            return web.Response(
                status=429, text="limit exceeded\n", headers={"Retry-After": str(wait)}
            )
        # A websocket's handler returns only when the socket ends, which is too late to log it.
        upgrade = path.rstrip("/") == "/websocket" and web.WebSocketResponse().can_prepare(request)
        if upgrade:
            self._log(user_id, request.method, path, 101)
            return await _answer(request, handler)
        response = await _answer(request, handler)
        self._log(user_id, request.method, path, response.status)
        if user and user.bot and self._loses(request.method, path) and request.transport:
            request.transport.abort()
        return response

    def _log(self, user_id: str | None, method: str, path: str, status: int) -> None:
        self.requests.append((user_id, method, path, status))
        del self.requests[:-MAX_LOGGED]

    def _loses(self, method: str, path: str) -> bool:
        for rule in self.to_lose:
            if method == rule[0] and path.endswith(rule[1]):
                self.to_lose.remove(rule)
                return True
        return False


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return respond(refusal.to_json(), refusal.status)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        # The real router's last route takes every method, so there is no 405.
        return respond(Refusal(404, "api.context.404.app_error", "No such route.").to_json(), 404)
