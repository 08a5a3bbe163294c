"""The SDK's requests over our own HTTP session, so that proxies, TLS and failures are as elsewhere."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
import httpx
from yarl import URL

from threadwise.adapters.agents.endpoint import MAX_LINE_BYTES, MAX_LINE_VALUES
from threadwise.adapters.agents.failures import connection_failure, shown, status_failure
from threadwise.adapters.http import retry_after_seconds
from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.ports.agent import AgentError

_MAX_ERROR_BYTES = 2**14
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_EVENT_DATA = re.compile(rb"(?<=^data:)[^\r\n]+", re.MULTILINE)
_TIME = "[-0-9]{10}T[0-9:.]{8,18}"
_TIME_WITHOUT_ZONE = re.compile(f'"{_TIME}"'.encode())
_OWN_HEADERS = frozenset({"host", "connection", "accept-encoding", "user-agent"})


class Wire(httpx.AsyncBaseTransport):
    """Every request goes to the origin of `url`, with its query, whatever address it names."""

    def __init__(self, session: aiohttp.ClientSession, url: str, token: str | None) -> None:
        self._session, self._url, self._token = session, url, token
        self._has_worked = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        configured = URL(self._url)
        target = configured.with_path(URL(str(request.url)).raw_path, encoded=True)
        target = target.with_query(request.url.params.multi_items()).update_query(configured.query)
        headers = {key: value for key, value in request.headers.items() if key not in _OWN_HEADERS}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        try:
            response = await self._session.request(
                request.method,
                target,
                data=await request.aread() or None,
                headers=headers,
                allow_redirects=False,
            )
        except aiohttp.ClientError as error:
            raise connection_failure(error, has_responded=False) from None
        if not 200 <= response.status < 300:
            return await self._error(response)
        self._has_worked = True
        kind = {"Content-Type": response.content_type}
        return httpx.Response(response.status, headers=kind, stream=_Body(response))

    async def _error(self, response: aiohttp.ClientResponse) -> httpx.Response:
        """The SDK sees it first, since it may be one of the protocol's, such as "no such task"."""
        body = b""
        with suppress(aiohttp.ClientError):  # the status holds, though its page breaks off
            async with response:
                while more := await response.content.read(_MAX_ERROR_BYTES - len(body)):
                    body += more
        status, text = response.status, body.decode(errors="replace")
        failure = status_failure(
            f"the agent answered HTTP {status}: {shown(text, self._url, self._token)}",
            status,
            text,
            wait_seconds=retry_after_seconds(response.headers),
            has_worked=self._has_worked,
        )
        return httpx.Response(status, content=body, extensions={"failure": failure})


def failure_of(response: httpx.Response) -> AgentError:
    failure: AgentError = response.extensions["failure"]
    return failure


class _Body(httpx.AsyncByteStream):
    """The SDK holds an event whole, however large, so the limits are kept here."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Whole events, or the whole body."""
        is_stream = self._response.content_type == "text/event-stream"
        held, values = bytearray(), 0
        try:
            async for chunk in self._response.content.iter_any():
                searched = max(len(held) - 3, 0)
                held += chunk
                values += sum(map(chunk.count, b",[{"))
                if len(held) > MAX_LINE_BYTES or values > MAX_LINE_VALUES:
                    limits = f"{MAX_LINE_BYTES:,} bytes or {MAX_LINE_VALUES:,} values"
                    raise BadOutput(f"an event of the answer has more than {limits}")
                ends = [each.end() for each in _EVENT_END.finditer(held, searched)]
                if is_stream and ends:
                    events, held, values = bytes(held[: ends[-1]]), held[ends[-1] :], 0
                    yield _EVENT_DATA.sub(lambda data: _with_time_zones(data[0]), events)
        except aiohttp.ClientError as error:
            raise connection_failure(error, has_responded=True) from None
        yield _with_time_zones(bytes(held))

    async def aclose(self) -> None:
        self._response.release()


def _with_time_zones(document: bytes) -> bytes:
    """pydantic-ai's server gives a status's time without a zone, and the SDK then refuses it all."""
    if _TIME_WITHOUT_ZONE.search(document):
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(document, object_hook=_status_in_utc)).encode()
    return document


def _status_in_utc(value: Json) -> Json:
    time = text_at(value, "timestamp")
    is_status = text_at(value, "state").startswith("TASK_STATE_")
    return value | {"timestamp": f"{time}Z"} if is_status and re.fullmatch(_TIME, time) else value
