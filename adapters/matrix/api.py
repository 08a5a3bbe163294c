"""mautrix's HTTP client, with the errors that durable delivery needs to tell apart."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast
from urllib.parse import quote

import aiohttp
from mautrix.api import HTTPAPI, Method
from mautrix.errors import MatrixConnectionError
from mautrix.util.logging import TraceLogger
from yarl import URL

from threadwise.adapters.http import NoAnswer, read_json
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.ports.transport import TransportError

CLIENT = "_matrix/client/v3"

_DEFAULT_RETRY_AFTER_SECONDS = 5.0


class ServerError(TransportError):
    """The homeserver answered with an error."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        self.status = status
        self.errcode = text_at(body, "errcode")
        self.retry_after_seconds = _retry_after(dict_at(body), headers) if status == 429 else None
        super().__init__(one_line(f"HTTP {status} {self.errcode} {text_at(body, 'error')}", 300))

    @property
    def is_final(self) -> bool:
        """Asking again will not help. An error without an errcode comes from a proxy."""
        from_homeserver = bool(self.errcode) or self.status == 413
        return from_homeserver and self.status < 500 and self.status not in (401, 408, 429)


class Api(HTTPAPI):
    def __init__(self, homeserver: str, session: aiohttp.ClientSession) -> None:
        # mautrix logs the content of every request at DEBUG.
        silent = cast(TraceLogger, logging.Logger("mautrix", logging.WARNING))
        super().__init__(homeserver, client_session=session, default_retry_count=0, log=silent)

    async def call(
        self,
        method: Method,
        *path: str,
        body: Json | bytes | None = None,
        query: Mapping[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Json:
        """The first part of `path` is taken as it is; the others are ids, and are escaped."""
        return dict_at(await self.request(method, _join(*path), body, headers, query))

    async def request(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().request(*arguments, **options)
        except (MatrixConnectionError, TimeoutError, ValueError) as error:
            raise NoAnswer(error.__cause__ or error) from None

    async def get(self, *path: str, **query: str) -> Json:
        return await self.call(Method.GET, *path, query=query)

    async def find(self, *path: str, **query: str) -> Json:
        """Like `get`, but what is missing or forbidden is empty."""
        try:
            return await self.get(*path, **query)
        except ServerError as error:
            if error.is_final:
                return {}
            raise

    def url(self, *path: str) -> URL:
        return self.base_url.with_path(self._full_path(_join(*path)), encoded=True)

    async def _send(
        self,
        method: Method,
        url: URL,
        content: Any,
        query_params: dict[str, str],
        headers: dict[str, str],
    ) -> tuple[Any, aiohttp.ClientResponse]:
        """mautrix's own drops Retry-After."""
        async with self.session.request(
            str(method), url, data=content, params=query_params, headers=headers
        ) as response:
            await raise_for_status(response)
            return await read_json(response), response


async def raise_for_status(response: aiohttp.ClientResponse) -> None:
    if not 200 <= response.status < 300:
        body = None
        with suppress(ValueError):
            body = await read_json(response)
        raise ServerError(response.status, body, response.headers)


def _join(prefix: str, *ids: str) -> str:
    ids = tuple(part if part.strip(".") else "-" for part in ids)  # ".." would climb the path
    return "/".join([prefix, *(quote(part, safe="") for part in ids)])


def _retry_after(body: Json, headers: Mapping[str, str]) -> float:
    if isinstance(milliseconds := body.get("retry_after_ms"), int):
        return milliseconds / 1000  # finer than the header, which is rounded up to a second
    header = headers.get("Retry-After", "")
    return float(header) if header.isdecimal() else _DEFAULT_RETRY_AFTER_SECONDS
