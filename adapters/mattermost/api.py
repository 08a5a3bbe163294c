"""REST v4. Errors are told apart by status and id; their text is in the user's language."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from threadwise.adapters.http import NoAnswer, read_json
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import text_at
from threadwise.ports.clock import Clock
from threadwise.ports.transport import TransportError

# A step may take several requests, and would never get through if each 429 started it over.
_WAIT_IN_PLACE_SECONDS = 30


class ServerError(TransportError):
    """The server answered with an error."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        self.status = status
        self.id = text_at(body, "id")
        wait = headers.get("Retry-After", "")
        self.retry_after_seconds = (
            (max(int(wait), 1) if wait.isdecimal() else 1) if status == 429 else None
        )
        super().__init__(one_line(f"HTTP {status} {self.id} {text_at(body, 'message')}", 300))

    @property
    def is_final(self) -> bool:
        """Asking again will not help. An error without an id comes from a proxy."""
        from_server = bool(self.id) or self.status == 413
        return (
            from_server
            and (self.status < 500 or self.status == 501)
            and self.status not in (401, 408, 429)
        )


class Api:
    def __init__(self, url: str, session: aiohttp.ClientSession, clock: Clock) -> None:
        self._base = f"{URL(url)}".rstrip("/") + "/api/v4/"
        self.session = session
        self._clock = clock
        self._server_ahead_seconds = 0.0

    def server_ms(self, local_time: float | None = None) -> int:
        """A time on the server's clock, at most about a second early."""
        return int(((local_time or self._clock.now()) + self._server_ahead_seconds) * 1000)

    def url(self, *path: str) -> URL:
        return URL(
            self._base
            + "/".join(quote(part, safe="") if part.strip(".") else "-" for part in path),
            encoded=True,
        )

    async def call(self, method: str, *path: str, **options: Any) -> Any:
        async with self.request(method, *path, **options) as response:
            return await read_json(response)

    async def get(self, *path: str, **query: str | int) -> Any:
        return await self.call("GET", *path, params=query)

    async def find(self, *path: str, **query: str | int) -> Any:
        """Like `get`, but what is missing or forbidden is None."""
        try:
            return await self.get(*path, **query)
        except ServerError as error:
            if error.is_final:
                return None
            raise

    @asynccontextmanager
    async def request(
        self,
        method: str,
        *path: str,
        form: Callable[[], aiohttp.FormData] | None = None,
        **options: Any,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        patience: float = _WAIT_IN_PLACE_SECONDS
        while True:
            try:
                async with self.session.request(
                    method,
                    self.url(*path),
                    data=form() if form else None,
                    allow_redirects=False,
                    **options,
                ) as response:
                    if response.status < 300:
                        if method == "GET":
                            self._note_time(response)
                        yield response
                        return
                    error = ServerError(
                        response.status, await _json_or_none(response), response.headers
                    )
            except (aiohttp.ClientError, TimeoutError, ValueError) as failure:
                raise NoAnswer(failure) from None
            if error.retry_after_seconds is None or error.retry_after_seconds > patience:
                raise error
            patience -= error.retry_after_seconds
            await self._clock.sleep(error.retry_after_seconds)

    def _note_time(self, response: aiohttp.ClientResponse) -> None:
        with suppress(KeyError, ValueError):
            self._server_ahead_seconds = (
                parsedate_to_datetime(response.headers["Date"]).timestamp() - self._clock.now()
            )


async def _json_or_none(response: aiohttp.ClientResponse) -> object:
    try:
        return await read_json(response)
    except ValueError:
        return None
