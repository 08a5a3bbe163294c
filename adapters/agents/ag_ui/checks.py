"""AG-UI has no request but a run. One with no fields is no turn, and its refusal names them."""

import re

import aiohttp

from threadwise.adapters.agents.checks import problem, unreachable
from threadwise.adapters.http import new_session
from threadwise.ports.checks import Finding

_MAX_REPLY_BYTES = 2**16
_SIGN = re.compile(rb'thread_?id|RunAgentInput|"type": ?"RUN_(STARTED|ERROR)"', re.IGNORECASE)


async def check_ag_ui(url: str, token: str | None) -> Finding:
    try:
        status, reply = await _post_empty_run(url, token)
    except aiohttp.ClientError as error:
        return unreachable(error, "url")
    detail = f"it answers an empty run with HTTP {status}"
    if found := problem(status, detail, "url", "token"):
        return found
    if status in (200, 400, 422) and _SIGN.search(reply):
        return Finding("ok", "connection", "it speaks AG-UI; no turn was sent")
    fix = "see that url is where the agent takes AG-UI runs, path included, and that kind is right"
    if status in (400, 422, 429, 500):
        return Finding("warning", "connection", f"{detail}, which does not tell its protocol", fix)
    return Finding("fault", "connection", f"{detail}, and not as AG-UI does", fix)


async def _post_empty_run(url: str, token: str | None) -> tuple[int, bytes]:
    headers = {"Accept": "text/event-stream"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    reply = b""
    async with (
        new_session(timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=10)) as session,
        session.post(url, json={}, headers=headers, allow_redirects=False) as response,
    ):
        # A server that starts the run anyway is hung up on at its first event.
        while not _SIGN.search(reply) and (
            more := await response.content.read(_MAX_REPLY_BYTES - len(reply))
        ):
            reply += more
        return response.status, reply
