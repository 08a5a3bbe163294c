"""Reading an agent's card and asking for a task that cannot exist, which starts nothing."""

from uuid import uuid4

import aiohttp
import httpx
from a2a.types import GetTaskRequest
from a2a.utils.errors import MethodNotFoundError, TaskNotFoundError, UnsupportedOperationError

from threadwise.adapters.agents.a2a.server import Server
from threadwise.adapters.agents.checks import problem, unreachable
from threadwise.adapters.checks import causes
from threadwise.domain.conversation.answer import BadOutput
from threadwise.ports.agent import AgentError
from threadwise.ports.checks import Finding

_NO_CARD = "set url to an A2A agent's base, or to its card, as in /.well-known/agent-card.json"
_NO_ENDPOINT = "see that the path in the agent's card is served at the host and port in url"


async def check_a2a(url: str, token: str | None) -> Finding:
    server, fix = Server(url, token), _NO_CARD
    try:
        with server.failures():
            connection = await server.connect()
            name, fix = server.shown(connection.card.name), _NO_ENDPOINT
            try:
                await connection.client.get_task(GetTaskRequest(id=str(uuid4())))
            except TaskNotFoundError:
                pass
            except (MethodNotFoundError, UnsupportedOperationError):
                detail = f"{name} has a card, but does not look up tasks"
                return Finding(
                    "warning", "connection", detail, "see that its card's version is right"
                )
        manner = "streams" if connection.card.capabilities.streaming else "does not stream"
        return Finding("ok", "connection", f"{name} speaks A2A and {manner}; no turn was sent")
    except (AgentError, BadOutput) as error:
        return _fault(error, fix)
    finally:
        await server.close()


def _fault(error: Exception, fix: str) -> Finding:
    for cause in causes(error):
        if isinstance(cause, aiohttp.ClientError):
            return unreachable(cause, "url")
        if isinstance(cause, httpx.HTTPStatusError) and (
            found := problem(cause.response.status_code, str(error), "url", "token")
        ):
            return Finding("fault", found.topic, found.detail, found.fix)
    return Finding("fault", "connection", str(error), fix)
