"""HTTP_PROXY, HTTPS_PROXY and NO_PROXY.

aiohttp's `trust_env` would also read .netrc, whose logins clash with our own, and would visit a
thread twice for each request.
"""

from base64 import b64encode
from contextlib import suppress
from functools import partial
from ipaddress import ip_address, ip_network
from urllib import request as urllib_request

import aiohttp
from yarl import URL


class ProxyError(aiohttp.ClientConnectionError):
    """The request did not get past the proxy. The message holds no password."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def proxy_middlewares() -> list[aiohttp.ClientMiddlewareType]:
    """None without a proxy, so that it then costs nothing."""
    variables = urllib_request.getproxies_environment()
    return [partial(_send, variables)] if variables.keys() & {"http", "https"} else []


async def _send(
    variables: dict[str, str], request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    scheme = "https" if request.is_ssl() else "http"
    if scheme in variables and not goes_direct(request.url, variables.get("no", "")):
        proxy = _proxy_url(scheme, variables[scheme])
        login = {}
        if proxy.user or proxy.password:
            pair = f"{proxy.user or ''}:{proxy.password or ''}"
            login["Proxy-Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        # Errors repeat the proxy's URL, so that goes without the login.
        request.update_proxy(proxy.origin(), None, login)
        if scheme == "http":  # there is no tunnel: the proxy reads the request itself
            request.headers.update(login)
    try:
        return await send(request)
    except aiohttp.ClientHttpProxyError as error:
        raise ProxyError(f"the proxy answered HTTP {error.status}", error.status) from None


def goes_direct(url: URL, no_proxy: str) -> bool:
    host = url.host or ""
    with suppress(ValueError):
        address = ip_address(host)
        if address.is_loopback or address.is_unspecified:
            return True
        for entry in no_proxy.split(","):
            with suppress(ValueError):
                if address in ip_network(entry.strip(), strict=False):
                    return True
    is_listed = urllib_request.proxy_bypass_environment(  # type: ignore[attr-defined]
        f"{url.host_subcomponent}:{url.port}", {"no": no_proxy}
    )
    return bool(is_listed) or f".{host}".endswith(".localhost")


def _proxy_url(scheme: str, value: str) -> URL:
    with suppress(ValueError):
        url = URL(value if "://" in value else f"http://{value}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ProxyError(f"{scheme.upper()}_PROXY must be an http:// or https:// URL with a host")
