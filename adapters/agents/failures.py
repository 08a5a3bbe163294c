"""An endpoint's failure as the port tells it: away, refused, or worth another attempt."""

import json
from contextlib import suppress
from urllib.parse import unquote_plus, urlsplit

import aiohttp

from threadwise.adapters.proxies import ProxyError
from threadwise.domain.inputs.settings import redacted
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import text_at
from threadwise.domain.jobs.backoff import AWAY_STATUSES
from threadwise.ports.agent import AgentAway, AgentError, AgentRefused

# 404 may be a router between two deployments. The rest say "not now": timeout, conflict, locked, early.
_MAY_PASS = frozenset({404, 408, 409, 423, 425})


def status_failure(
    message: str, status: int, body: str, *, wait_seconds: float | None, has_worked: bool
) -> AgentError:
    """`has_worked` says that the address is right, since it has taken a turn before."""
    details = None
    with suppress(ValueError, RecursionError):
        details = json.loads(body)
    if "insufficient_quota" in (text_at(details, "error", key) for key in ("code", "type")):
        return AgentRefused(message)  # OpenAI's 429 for an account without credit
    if status == 404 and isinstance(details, dict):
        return AgentRefused(message)  # the agent's own word, such as "no such model"
    if status in AWAY_STATUSES or (status == 404 and has_worked):
        # A proxy also says 503 of an agent that died while it worked, but then invites no retry.
        was_turned_away = status == 429 or (status == 503 and wait_seconds is not None)
        return AgentAway(message, wait_seconds, was_reached=not was_turned_away)
    if status in _MAY_PASS or (status >= 500 and status != 501):
        return AgentError(message)
    return AgentRefused(message)


def connection_failure(error: aiohttp.ClientError, *, has_responded: bool) -> AgentError:
    cause = error if is_plain(error) else type(error).__name__
    message = f"the connection to the agent failed: {cause}"
    match error:
        case ProxyError(status=status) if status in AWAY_STATUSES:
            return AgentAway(message, was_reached=False)
        case aiohttp.ClientSSLError() | ProxyError():
            return AgentError(message)
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
            return AgentAway(message, was_reached=False)
        case aiohttp.ClientConnectionError() if not has_responded:
            # A kept connection that a redeploy closed, or a container's port with nothing behind it.
            return AgentAway(message)
    return AgentError(message)


def is_plain(error: aiohttp.ClientError) -> bool:
    """Other errors repeat the URL, whose query may hold a key."""
    return isinstance(error, aiohttp.ClientConnectorError | ProxyError)


def shown(text: str, url: str, token: str | None) -> str:
    """A server's words for the log, without the token or the query, which it may repeat."""
    query = urlsplit(url).query
    values = [pair.partition("=")[2] for pair in query.split("&")]
    keys = [value for value in values if len(value) >= 8]  # not the 1 of v=1
    return one_line(redacted(text, [token or "", query, *keys, *map(unquote_plus, keys)]), 300)
