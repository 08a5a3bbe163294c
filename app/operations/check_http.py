"""Trying the `[http]` table: the address must be free, or held by a gateway of this state."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import closing, suppress
from errno import EACCES, EADDRINUSE
from ipaddress import ip_address

import aiohttp

from threadwise.app.config.http import SEATS_HEADER, HttpServer
from threadwise.app.config.registry import StoreSettings
from threadwise.ports.checks import Finding
from threadwise.ports.store import NoState, StoreError

_PATIENCE_SECONDS = 5
_SEAT = re.compile(r"([A-Za-z0-9_-]+)=(\w+)")
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


async def check_address(
    settings: HttpServer, store: StoreSettings | None
) -> AsyncIterator[Finding]:
    place = f"{settings.host}:{settings.port}"
    try:
        # Bound but never listening, so a gateway that starts meanwhile still gets the port.
        server = await asyncio.get_running_loop().create_server(
            asyncio.Protocol, settings.host, settings.port, start_serving=False
        )
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None)
        if number == EADDRINUSE:
            yield await _taken(settings, place, store)
        else:
            yield _refused(settings, place, number)
        return
    with closing(server):
        is_local = all(ip_address(each.getsockname()[0]).is_loopback for each in server.sockets)
    yield Finding("ok", "port", f"{place} is free")
    if not is_local:
        detail = "other machines can reach it, and it has no TLS to protect the token"
        yield Finding("warning", "host", detail, "put a proxy with TLS in front, or leave host out")


async def _taken(settings: HttpServer, place: str, store: StoreSettings | None) -> Finding:
    headers = await _health_headers(settings)
    if headers.get("Server") != "threadwise":
        return Finding("fault", "port", f"another program has {place}", "set port to a free one")
    match store and await _is_serving(store, headers.get(SEATS_HEADER)):
        case True:
            return Finding("ok", "port", f"a gateway is serving this state on {place}")
        case False:
            detail = f"a gateway that is not serving this state has {place}"
            return Finding("fault", "port", detail, "set port to a free one, or stop that gateway")
    detail = f"a gateway has {place}, and it cannot be told whether it serves this state"
    return Finding("warning", "port", detail, "check again once it runs this version")


async def _is_serving(store: StoreSettings, header: str | None) -> bool | None:
    """None if that cannot be told. A place says too little: one database has many addresses."""
    seats = dict(_SEAT.findall(header or ""))
    try:
        async with store.open_records() as records:
            if header is None:  # from an earlier version
                return None if await records.has_gateway() else False
            return any(s.holder == seats[s.name] for s in await records.accounts(list(seats)))
    except NoState:
        return False
    except StoreError:
        return None


def _refused(settings: HttpServer, place: str, number: int | None) -> Finding:
    if number == EACCES:
        return Finding("fault", "port", f"this user may not use {place}", "set port above 1023")
    detail = f"{settings.host} is not an address of this machine"
    return Finding("fault", "host", detail, "set host to one that is, or leave it out for loopback")


async def _health_headers(settings: HttpServer) -> Mapping[str, str]:
    """The token is not sent, since anything may be there."""
    host = _EVERY_ADDRESS.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}/healthz"
    with suppress(aiohttp.ClientError, TimeoutError):
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            aiohttp.request("GET", url, allow_redirects=False) as response,
        ):
            return response.headers
    return {}
