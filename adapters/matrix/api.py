"""mautrix's HTTP client, with the errors that durable delivery needs to tell apart."""

import logging
from collections.abc import Mapping
from typing import Any, cast
from urllib.parse import quote

import aiohttp
from mautrix.api import HTTPAPI, Method
from mautrix.errors import MatrixConnectionError
from mautrix.util.logging import TraceLogger
from yarl import URL

from threadwise.adapters.http import HttpError, NoAnswer, read_error, read_json, unless_refused
from threadwise.domain.inputs.wire import Json, dict_at, text_at

CLIENT = "_matrix/client/v3"

_DEFAULT_RETRY_AFTER_SECONDS = 5.0


class ServerError(HttpError):
    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        self.errcode = text_at(body, "errcode")
        wait = _retry_after(dict_at(body), headers)
        super().__init__(status, self.errcode, text_at(body, "error"), wait)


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
        return await unless_refused(self.get(*path, **query)) or {}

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
        raise ServerError(response.status, await read_error(response), response.headers)


def _join(prefix: str, *ids: str) -> str:
    ids = tuple(part if part.strip(".") else "-" for part in ids)  # ".." would climb the path
    return "/".join([prefix, *(quote(part, safe="") for part in ids)])


def _retry_after(body: Json, headers: Mapping[str, str]) -> float:
    if isinstance(milliseconds := body.get("retry_after_ms"), int):
        return milliseconds / 1000  # finer than the header, which is rounded up to a second
    header = headers.get("Retry-After", "")
    return float(header) if header.isdecimal() else _DEFAULT_RETRY_AFTER_SECONDS
