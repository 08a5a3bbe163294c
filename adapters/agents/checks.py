"""Reaching an agent without giving it a turn."""

import asyncio
import json
from contextlib import suppress
from difflib import get_close_matches

import aiohttp
from attrs import frozen
from yarl import URL

from threadwise.adapters.agents.endpoint import below
from threadwise.adapters.agents.failures import is_plain
from threadwise.adapters.checks import failure
from threadwise.adapters.http import new_session, read_up_to
from threadwise.adapters.proxies import ProxyError
from threadwise.domain.inputs.wire import list_at, text_at
from threadwise.ports.checks import Finding

CARD_PATHS = (".well-known/agent-card.json", ".well-known/agent.json")
"""Where an A2A server describes itself, and where it did before 0.3."""

_PROBE_SECONDS = 8
_MAX_LIST_BYTES = 8 * 2**20
_UNTRUSTED = "add its authority to the system's, or name the PEM file in SSL_CERT_FILE"


@frozen
class _Reply:
    status: int
    server: str
    json: object


async def check_http(url: str, token: str | None) -> Finding:
    """Turns are posted, so a HEAD is none. Many agents answer it with 404, 405 or 501."""
    try:
        head = await _ask("HEAD", url, token)
    except aiohttp.ClientError as error:
        return unreachable(error, "url")
    detail = f"it answers HEAD with HTTP {head.status}"
    found = problem(head.status, detail, "url", "token")
    if found and found.status == "fault":
        return found
    with suppress(TimeoutError):  # an agent need not answer what is no turn
        async with asyncio.timeout(_PROBE_SECONDS):
            for probe in (_a2a, _openai, _ag_ui):
                if other := await probe(url, token, head):
                    return other
    if found:
        return found
    if head.status == 404:
        fix = "see that the path in url is right; some servers say 404 to all but POST"
        return Finding("warning", "connection", detail, fix)
    return Finding("ok", "connection", "it answers; no turn was sent")


async def check_openai(base_url: str, api_key: str | None, model: str) -> Finding:
    try:
        reply = await _ask("GET", below(base_url, "models"), api_key)
    except aiohttp.ClientError as error:
        return unreachable(error, "base_url")
    detail = f"it answers /models with HTTP {reply.status}"
    if found := problem(reply.status, detail, "base_url", "api_key"):
        return found
    models = [text_at(entry, "id") for entry in list_at(reply.json, "data")]
    if not models:
        fix = "see that base_url is the part before /chat/completions; most end in /v1"
        return Finding("warning", "connection", f"{detail}, and lists none", fix)
    if model in models or f"{model}:latest" in models:
        return Finding("ok", "model", f"the server has {model}")
    # A warning, since some servers answer under any name.
    nearest = ", ".join(get_close_matches(model, models, n=3, cutoff=0))
    fix = f"set model to one that it has, such as {nearest}"
    return Finding("warning", "model", f"the server does not list {model}", fix)


async def _a2a(url: str, token: str | None, head: _Reply) -> Finding | None:
    """A card counts only if it is about this address: one server may have several agents."""
    here = URL(url)
    root = str(here.with_path("/", keep_query=True))
    own = [url] * here.path.endswith(".json") + [below(url, path) for path in CARD_PATHS]
    for address in dict.fromkeys([*own, *(below(root, path) for path in CARD_PATHS)]):
        card = await _probe(address, token)
        named = [text_at(each, "url") for each in list_at(card, "supportedInterfaces")]
        named += [text_at(card, "url")] if text_at(card, "name") else []
        is_only_a_base = head.status == 404 and address in own
        with suppress(ValueError):
            paths = [URL(each).path.rstrip("/") for each in named if each]
            if here.path.rstrip("/") in paths or (paths and (is_only_a_base or address == url)):
                return _other_kind("an A2A", 'set kind = "a2a"')
    return None


async def _openai(url: str, token: str | None, head: _Reply) -> Finding | None:
    here = URL(url)
    base = here.path.rstrip("/").removesuffix("/chat/completions")
    if base == here.path.rstrip("/") and head.status in (405, 501):
        return None  # it takes posts at this very address, which a model's server does not
    for path in (base, f"{base}/v1"):
        listing = await _probe(str(here.with_path(f"{path}/models", keep_query=True)), token)
        if any(text_at(entry, "id") for entry in list_at(listing, "data")):
            fix = f'set kind = "openai", with a model, and a base_url whose path is {path or "/"}'
            return _other_kind("an OpenAI-compatible", fix)
    return None


async def _ag_ui(url: str, token: str | None, head: _Reply) -> Finding | None:
    """AG-UI has no card. Only a schema gives it away, since any POST might be taken for a turn."""
    if head.status != 405 or head.server != "uvicorn":
        return None
    here = URL(url)
    schema = await _probe(str(here.with_path("/openapi.json", keep_query=True)), token)
    body = ("paths", here.path, "post", "requestBody", "content", "application/json", "schema")
    is_ag_ui = "RunAgentInput" in text_at(schema, *body, "$ref")
    return _other_kind("an AG-UI", 'set kind = "ag-ui"') if is_ag_ui else None


def _other_kind(kind: str, fix: str) -> Finding:
    return Finding("fault", "protocol", f"it is {kind} server, which does not take our turns", fix)


async def _probe(url: str, token: str | None) -> object:
    """The JSON of the answer, if any."""
    with suppress(aiohttp.ClientError):
        return (await _ask("GET", url, token)).json
    return None


async def _ask(method: str, url: str, token: str | None) -> _Reply:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        new_session(timeout=aiohttp.ClientTimeout(sock_connect=10)) as session,
        session.request(method, url, headers=headers, allow_redirects=False) as response,
    ):
        value = None
        with suppress(ValueError, RecursionError):
            value = json.loads(await read_up_to(response, _MAX_LIST_BYTES) or b"")
        return _Reply(response.status, response.headers.get("Server", ""), value)


def problem(status: int, detail: str, url_key: str, token_key: str) -> Finding | None:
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


def unreachable(error: aiohttp.ClientError, key: str) -> Finding:
    shown = error if is_plain(error) else aiohttp.ClientError(f"no answer: {type(error).__name__}")
    fix = f"correct the scheme, host and port in {key}"
    if isinstance(error, ProxyError):
        fix = "correct HTTPS_PROXY or HTTP_PROXY, or list the agent's host in NO_PROXY"
    return failure("connection", shown, key=key, otherwise=fix, untrusted=_UNTRUSTED)
