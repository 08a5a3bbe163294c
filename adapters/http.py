"""What the adapters on HTTP share."""

from pathlib import Path
from typing import Any

import aiohttp

from threadwise.adapters import lenient_json
from threadwise.adapters.tls import tls_context
from threadwise.ports.transport import TransportError


class NoAnswer(TransportError):
    def __init__(self, cause: BaseException) -> None:
        self.request_was_sent = not isinstance(cause, aiohttp.ClientConnectorError)
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            super().__init__(
                f"the server's certificate is not trusted; see ca_file: {cause.certificate_error}"
            )
        else:
            super().__init__(f"no answer from the server: {str(cause) or type(cause).__name__}")


def open_session(
    url: str, ca_file: Path | None, headers: dict[str, str] | None = None
) -> aiohttp.ClientSession:
    tls = tls_context(ca_file) if url.lower().startswith("https") else True
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls),
        timeout=aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=60),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=headers,
    )


async def read_json(response: aiohttp.ClientResponse) -> Any:
    """The body, or None if it is empty. Raises ValueError if it is not JSON."""
    return await response.json(content_type=None, loads=lenient_json.loads)


async def read_up_to(response: aiohttp.ClientResponse, max_bytes: int) -> bytes | None:
    """The body, or None as soon as it proves to be larger."""
    if (response.content_length or 0) > max_bytes:
        return None
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        body += chunk
        if len(body) > max_bytes:
            return None
    return bytes(body)
