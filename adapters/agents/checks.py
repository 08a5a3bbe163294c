"""Reaching an agent without giving it a turn."""

import json
from contextlib import suppress
from difflib import get_close_matches

import aiohttp

from threadwise.adapters.agents.endpoint import below
from threadwise.adapters.agents.failures import is_plain
from threadwise.adapters.checks import failure
from threadwise.adapters.http import new_session, read_up_to
from threadwise.adapters.proxies import ProxyError
from threadwise.domain.inputs.wire import list_at, text_at
from threadwise.ports.checks import Finding

_MAX_LIST_BYTES = 8 * 2**20
_UNTRUSTED = "add its authority to the system's, or name the PEM file in SSL_CERT_FILE"


async def check_http(url: str, token: str | None) -> Finding:
    """Turns are posted, so a HEAD is none. Many agents answer it with 404, 405 or 501."""
    try:
        status, _ = await _ask("HEAD", url, token)
    except aiohttp.ClientError as error:
        return _unreachable(error, "url")
    detail = f"it answers HEAD with HTTP {status}"
    if problem := _problem(status, detail, "url", "token"):
        return problem
    if status == 404:
        fix = "see that the path in url is right; some servers say 404 to all but POST"
        return Finding("warning", "connection", detail, fix)
    return Finding("ok", "connection", "it answers; no turn was sent")


async def check_openai(base_url: str, api_key: str | None, model: str) -> Finding:
    try:
        status, body = await _ask("GET", below(base_url, "models"), api_key)
    except aiohttp.ClientError as error:
        return _unreachable(error, "base_url")
    detail = f"it answers /models with HTTP {status}"
    if problem := _problem(status, detail, "base_url", "api_key"):
        return problem
    models = []
    with suppress(ValueError, RecursionError):
        models = [text_at(entry, "id") for entry in list_at(json.loads(body), "data")]
    if not models:
        fix = "see that base_url is the part before /chat/completions; most end in /v1"
        return Finding("warning", "connection", f"{detail}, and lists none", fix)
    if model in models or f"{model}:latest" in models:
        return Finding("ok", "model", f"the server has {model}")
    # A warning, since some servers answer under any name.
    nearest = ", ".join(get_close_matches(model, models, n=3, cutoff=0))
    fix = f"set model to one that it has, such as {nearest}"
    return Finding("warning", "model", f"the server does not list {model}", fix)


async def _ask(method: str, url: str, token: str | None) -> tuple[int, bytes]:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        new_session(timeout=aiohttp.ClientTimeout(sock_connect=10)) as session,
        session.request(method, url, headers=headers, allow_redirects=False) as response,
    ):
        return response.status, await read_up_to(response, _MAX_LIST_BYTES) or b""


def _problem(status: int, detail: str, url_key: str, token_key: str) -> Finding | None:
    if status in (401, 403):
        # 403 may mean that the token is good for turns and nothing else.
        fix = f"set {token_key} to the one that the agent expects"
        return Finding("fault" if status == 401 else "warning", "login", detail, fix)
    if 300 <= status < 400:
        fix = f"redirects are not followed: set {url_key} to where it leads"
        return Finding("fault", "connection", detail, fix)
    if status in (502, 503, 504):
        return Finding("fault", "connection", detail, "start the agent behind that proxy")
    return None


def _unreachable(error: aiohttp.ClientError, key: str) -> Finding:
    shown = error if is_plain(error) else aiohttp.ClientError(f"no answer: {type(error).__name__}")
    fix = f"correct the scheme, host and port in {key}"
    if isinstance(error, ProxyError):
        fix = "correct HTTPS_PROXY or HTTP_PROXY, or list the agent's host in NO_PROXY"
    return failure("connection", shown, key=key, otherwise=fix, untrusted=_UNTRUSTED)
