"""What agents behind HTTP share: one connection pool, and a response read line by line."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

import aiohttp
from attrs import field, frozen

from threadwise.adapters.agents.body import encode
from threadwise.adapters.agents.failures import connection_failure, shown, status_failure
from threadwise.adapters.http import new_session, retry_after_seconds
from threadwise.domain.conversation.answer import MAX_CHARACTERS, MAX_FILE_BYTES, BadOutput
from threadwise.domain.inputs.settings import Settings
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.ports.agent import AgentError

CONNECT_SECONDS = 10
# Gunicorn closes an idle connection after 2 s, uvicorn and Node after 5. A request that meets the
# closing may or may not have arrived, and if it carries an approval it cannot be sent again.
_IDLE_SECONDS = 1
_MAX_ERROR_BYTES = 2**14
MAX_LINE_BYTES = MAX_FILE_BYTES * 4 // 3 + 2**16
# Room for the longest text, were it all commas. Each value takes some 60 bytes once it is parsed.
MAX_LINE_VALUES = 2 * MAX_CHARACTERS


def session_for_turns() -> aiohttp.ClientSession:
    """The gateway limits the turn's time and the number of turns."""
    return new_session(
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
    )


@frozen(kw_only=True)
class Endpoint(Settings):
    """Use it inside `async with`, as the gateway does."""

    _sessions: list[aiohttp.ClientSession] = field(init=False, factory=list, repr=False, eq=False)
    _working_urls: set[str] = field(init=False, factory=set, repr=False, eq=False)

    async def __aenter__(self) -> Self:
        self._sessions.append(session_for_turns())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._sessions.pop().close()

    async def _post(
        self, url: str, body: Json, token: str | None, accept: str = "*/*"
    ) -> AsyncGenerator[bytes]:
        """The lines of the response, blank ones too."""
        if not self._sessions:
            raise RuntimeError(f"use {type(self).__name__} inside `async with`")
        data, length = encode(body)
        headers = {
            "Content-Type": "application/json",
            "Content-Length": str(length),
            "Accept": accept,
        }
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        response = None
        try:
            async with self._sessions[-1].post(
                url, data=data, headers=headers, allow_redirects=False
            ) as response:
                if not 200 <= response.status < 300:
                    raise await self._failure(response, url, token)
                self._working_urls.add(url)
                async for line in _lines(response.content):
                    yield line
        except aiohttp.ClientError as error:
            raise connection_failure(error, has_responded=response is not None) from None

    async def _failure(
        self, response: aiohttp.ClientResponse, url: str, token: str | None
    ) -> AgentError:
        body = b""
        with suppress(aiohttp.ClientError):  # the status holds, though its page breaks off
            while more := await response.content.read(_MAX_ERROR_BYTES - len(body)):
                body += more
        status, text = response.status, body.decode(errors="replace")
        message = f"the agent answered HTTP {status}: {shown(text, url, token)}"
        if kind := self._known_failure(status, text):
            return kind(message)
        wait, has_worked = retry_after_seconds(response.headers), url in self._working_urls
        return status_failure(message, status, text, wait_seconds=wait, has_worked=has_worked)

    def _known_failure(self, status: int, text: str) -> type[AgentError] | None:
        """For a protocol whose errors say more than their status."""
        return None


def below(base_url: str, path: str) -> str:
    """The query stays at the end, where Azure has its api-version."""
    url = urlsplit(base_url)
    return url._replace(path=f"{url.path.rstrip('/')}/{path}").geturl()


async def _lines(content: aiohttp.StreamReader) -> AsyncGenerator[bytes]:
    """aiohttp's own lines are limited to far less than a file in base64."""
    line = bytearray()
    async for chunk in content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            whole, line = b"".join((line, end)), bytearray()
            yield whole
        line += rest
        if len(line) > MAX_LINE_BYTES:
            raise BadOutput(f"a line of the answer is longer than {MAX_LINE_BYTES:,} bytes")
    whole, line = bytes(line), bytearray()
    yield whole


def json_object(line: bytes) -> Json:
    if len(line) > MAX_LINE_VALUES and sum(map(line.count, b",[{")) > MAX_LINE_VALUES:
        raise BadOutput(f"a line of the answer has more than {MAX_LINE_VALUES:,} values")
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        start = one_line(line[:200].decode(errors="replace"), 60)
        raise BadOutput(f"a line of the answer is not a JSON object: {start!r}")
    return value
