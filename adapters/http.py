"""What the adapters on HTTP share: the client session, and what each failure means."""

import time
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import aiohttp

from threadwise.adapters import lenient_json
from threadwise.adapters.proxies import ProxyError, proxy_middlewares
from threadwise.adapters.tls import tls_context
from threadwise.domain.delivery.steps import NotSent, Rejected, Unknown
from threadwise.domain.inputs.text import one_line
from threadwise.ports.transport import TransportError

T = TypeVar("T")


class NoAnswer(TransportError):
    def __init__(self, cause: BaseException) -> None:
        self.request_was_sent = not isinstance(
            cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | ProxyError
        )
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            super().__init__(
                f"the server's certificate is not trusted; see ca_file: {cause.certificate_error}"
            )
        else:
            super().__init__(f"no answer from the server: {str(cause) or type(cause).__name__}")


class HttpError(TransportError):
    """The server answered with an error. One without the platform's `code` comes from a proxy."""

    def __init__(self, status: int, code: str, text: str, wait_seconds: float) -> None:
        super().__init__(one_line(f"HTTP {status} {code} {text}", 300))
        self.status = status
        self.retry_after_seconds = wait_seconds if status == 429 else None
        may_pass = status in (401, 408, 429) or (status >= 500 and status != 501)
        self.is_final = (bool(code) or status == 413) and not may_pass
        """Asking again will not help."""


def outcome_of(error: NoAnswer | HttpError) -> NotSent | Rejected | Unknown:
    """What became of a step whose request failed."""
    if isinstance(error, NoAnswer):
        return Unknown(str(error)) if error.request_was_sent else NotSent(str(error))
    if error.is_final:
        return Rejected(str(error))
    if error.status >= 500:
        return Unknown(str(error))
    return NotSent(str(error), error.retry_after_seconds)


def retry_after_seconds(headers: Mapping[str, str]) -> float | None:
    """The wait that a server asks for, if any. A date is read by the server's own clock."""
    asked = headers.get("Retry-After", "")
    try:
        seconds = float(asked)
    except ValueError:
        seconds = _timestamp(asked) - (_timestamp(headers.get("Date", "")) or time.time())
    return seconds if seconds > 0 else None


def _timestamp(http_date: str) -> float:
    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(http_date):
            return float(mktime_tz(parts))
    return 0


async def unless_refused(request: Awaitable[T]) -> T | None:
    """None for what is missing or forbidden. A failure that may pass is raised."""
    try:
        return await request
    except HttpError as error:
        if error.is_final:
            return None
        raise


def new_session(**options: Any) -> aiohttp.ClientSession:
    """Every session is made here. It keeps no cookies: one person's would go out with another's."""
    return aiohttp.ClientSession(
        cookie_jar=aiohttp.DummyCookieJar(), middlewares=proxy_middlewares(), **options
    )


def open_session(
    url: str, ca_file: Path | None, headers: dict[str, str] | None = None
) -> aiohttp.ClientSession:
    """A session for a chat server."""
    tls = tls_context(ca_file) if url.lower().startswith("https") else True
    timeout = aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=60)
    return new_session(timeout=timeout, connector=aiohttp.TCPConnector(ssl=tls), headers=headers)


async def read_json(response: aiohttp.ClientResponse) -> Any:
    """The body, or None if it is empty. Raises ValueError if it is not JSON."""
    return await response.json(content_type=None, loads=lenient_json.loads)


async def read_error(response: aiohttp.ClientResponse) -> object:
    """The body of an error, or None if it is a proxy's page or other text."""
    with suppress(ValueError):
        return await read_json(response)
    return None


async def read_up_to(response: aiohttp.ClientResponse, max_bytes: int) -> bytes | None:
    """The body, or None as soon as it proves to be larger."""
    if (response.content_length or 0) > max_bytes:
        return None
    body = BytesIO()  # unlike a bytearray, it hands over its buffer without a copy
    async for chunk in response.content.iter_chunked(2**16):
        body.write(chunk)
        if body.tell() > max_bytes:
            return None
    return body.getvalue()
