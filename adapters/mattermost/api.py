"""REST v4. Errors are told apart by status and id; their text is in the user's language."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from threadwise.adapters.http import (
    HttpError,
    NoAnswer,
    read_error,
    read_json,
    read_up_to,
    unless_refused,
)
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.mattermost.refusals import DOUBTFUL, PAUSES_BEFORE_REPEATS_SECONDS
from threadwise.ports.clock import Clock

# A step may take several requests, and would never get through if each 429 started it over.
_WAIT_IN_PLACE_SECONDS = 30
_NO_CHANNELS = b'"app.channel.get_channels.not_found.app_error"'


class ServerError(HttpError):
    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        self.id = text_at(body, "id")
        header = headers.get("Retry-After", "")
        wait = max(int(header), 1) if header.isdecimal() else 1
        super().__init__(status, self.id, text_at(body, "message"), wait)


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
        return await unless_refused(self.get(*path, **query))

    async def read(self, *path: str, max_bytes: int) -> bytes | None:
        async with self.request("GET", *path) as response:
            return await read_up_to(response, max_bytes)

    async def own_channels(self) -> list[Json]:
        """It takes no permission, so it also shows whether the server's database works."""
        async with self.request("GET", "users", "me", "channels", confirms=False) as response:
            # The server streams this list. Where it is empty, an error follows the opening bracket.
            is_empty = _NO_CHANNELS in (await response.read())[:100]
            return [] if is_empty else list(await read_json(response))

    @asynccontextmanager
    async def request(
        self,
        method: str,
        *path: str,
        form: Callable[[], aiohttp.FormData] | None = None,
        confirms: bool = True,
        **options: Any,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        patience: float = _WAIT_IN_PLACE_SECONDS
        pauses = list(PAUSES_BEFORE_REPEATS_SECONDS if confirms else ())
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
                        response.status, await read_error(response), response.headers
                    )
            except (aiohttp.ClientError, TimeoutError, ValueError) as failure:
                raise NoAnswer(failure) from None
            if error.id in DOUBTFUL and pauses:
                await self._clock.sleep(pauses.pop(0))
                await self.own_channels()
            elif error.retry_after_seconds is not None and error.retry_after_seconds <= patience:
                patience -= error.retry_after_seconds
                await self._clock.sleep(error.retry_after_seconds)
            else:
                raise error

    def _note_time(self, response: aiohttp.ClientResponse) -> None:
        with suppress(KeyError, ValueError):
            self._server_ahead_seconds = (
                parsedate_to_datetime(response.headers["Date"]).timestamp() - self._clock.now()
            )
