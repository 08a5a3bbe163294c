"""Trying the `[http]` table: the address must be free, or held by a gateway."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from errno import EACCES, EADDRINUSE
from ipaddress import ip_address

import aiohttp

from threadwise.app.config.http import HttpServer
from threadwise.ports.checks import Finding

_PATIENCE_SECONDS = 5
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


async def check_address(settings: HttpServer) -> AsyncIterator[Finding]:
    place = f"{settings.host}:{settings.port}"
    try:
        # Bound but never listening, so a gateway that starts meanwhile still gets the port.
        server = await asyncio.get_running_loop().create_server(
            asyncio.Protocol, settings.host, settings.port, start_serving=False
        )
    except (OSError, ValueError) as error:
        yield await _refused(settings, place, getattr(error, "errno", None))
        return
    with closing(server):
        is_local = all(ip_address(each.getsockname()[0]).is_loopback for each in server.sockets)
    yield Finding("ok", "port", f"{place} is free")
    if not is_local:
        detail = "other machines can reach it, and it has no TLS to protect the token"
        yield Finding("warning", "host", detail, "put a proxy with TLS in front, or leave host out")


async def _refused(settings: HttpServer, place: str, number: int | None) -> Finding:
    if number == EADDRINUSE:
        if await _is_gateway(settings):
            return Finding("ok", "port", f"a gateway is serving on {place}")
        return Finding("fault", "port", f"another program has {place}", "set port to a free one")
    if number == EACCES:
        return Finding("fault", "port", f"this user may not use {place}", "set port above 1023")
    detail = f"{settings.host} is not an address of this machine"
    return Finding("fault", "host", detail, "set host to one that is, or leave it out for loopback")


async def _is_gateway(settings: HttpServer) -> bool:
    """The token is not sent, since anything may be there."""
    host = _EVERY_ADDRESS.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}/healthz"
    with suppress(aiohttp.ClientError, TimeoutError):
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            aiohttp.request("GET", url, allow_redirects=False) as response,
        ):
            return response.headers.get("Server") == "threadwise"
    return False
