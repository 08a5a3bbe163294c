"""One A2A server: finding it by its card, what its errors mean, and what outlasts a turn."""

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import httpx
from a2a.client import A2AClientError, Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from a2a.utils.errors import A2AError, InternalError
from attrs import define, frozen
from google.protobuf.json_format import ParseError
from yarl import URL

from threadwise.adapters.agents.a2a.wire import Wire, failure_of
from threadwise.adapters.agents.checks import CARD_PATHS
from threadwise.adapters.agents.endpoint import session_for_turns
from threadwise.adapters.agents.failures import shown
from threadwise.domain.conversation.answer import BadOutput
from threadwise.ports.agent import AgentError, AgentRefused

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
_CLOSING_SECONDS = 2
_MAX_UNFINISHED = 1_000

logging.getLogger("a2a").addHandler(logging.NullHandler())  # its failures are raised as well


@frozen
class Connection:
    client: Client
    card: AgentCard


@define
class Unfinished:
    """A message that was sent, and whose end was not seen."""

    task_id: str = ""
    server_was_down: bool = False


class Server:
    def __init__(self, url: str, token: str | None) -> None:
        self._url, self._token = url, token
        self._session = session_for_turns()
        self._http = httpx.AsyncClient(transport=Wire(self._session, url, token), trust_env=False)
        self._chores: set[asyncio.Task[None]] = set()
        address = URL(url).with_user(None).with_query(None).with_fragment(None)
        is_card = address.path.endswith(".json")
        base = str(address.parent if is_card else address).rstrip("/")
        self._base = base.removesuffix("/.well-known")
        self._cards = [str(address)] if is_card else [f"{base}/{path}" for path in CARD_PATHS]
        self.key = sha256(self._base.encode()).hexdigest()[:16]
        """Marks the ids that this server gave."""
        self.unfinished: dict[str, Unfinished] = {}
        """By the message's id."""

    async def connect(self) -> Connection:
        """The card is read anew, since the agent may have been replaced."""
        card = await self._read_card()
        for interface in card.supported_interfaces:
            interface.url = self._at_home(interface.url)
            if interface.protocol_version.startswith("0."):  # the SDK takes 0.2 for 1.0 or nothing
                interface.protocol_version = "0.3"
        config = ClientConfig(httpx_client=self._http, supported_protocol_bindings=_BINDINGS)
        try:
            return Connection(ClientFactory(config).create(card), card)
        except ValueError:
            raise AgentRefused("the agent's card offers neither JSON-RPC nor HTTP+JSON") from None

    def sending(self, message_id: str) -> Unfinished:
        if len(self.unfinished) >= _MAX_UNFINISHED:
            del self.unfinished[next(iter(self.unfinished))]
        self.unfinished[message_id] = Unfinished()
        return self.unfinished[message_id]

    def see_to(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)

    async def close(self) -> None:
        try:
            if self._chores:
                await asyncio.wait(self._chores, timeout=_CLOSING_SECONDS)
        finally:
            for task in self._chores:
                task.cancel()
            await asyncio.gather(*self._chores, return_exceptions=True)
            await self._session.close()

    def shown(self, text: str) -> str:
        return shown(text, self._url, self._token)

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Raises the SDK's errors as the port's."""
        try:
            yield
        except BadOutput:
            raise
        except httpx.HTTPStatusError as error:
            raise failure_of(error.response) from error
        except A2AError as error:
            if isinstance(error.__cause__, httpx.HTTPStatusError):
                raise failure_of(error.__cause__.response) from error.__cause__
            may_pass = isinstance(error, InternalError | A2AClientError)
            message = f"the agent answered with an error: {self.shown(str(error))}"
            raise (AgentError if may_pass else AgentRefused)(message) from None
        except (ParseError, ValueError, TypeError, RecursionError) as error:
            raise BadOutput(f"the answer is not A2A: {self.shown(str(error))}") from None

    async def _read_card(self) -> AgentCard:
        for address in self._cards:
            response = await self._http.get(address)
            if response.status_code != 404:
                break
        response.raise_for_status()
        try:
            card = parse_agent_card(response.json())
        except (ParseError, ValueError, RecursionError) as error:
            raise AgentRefused(
                f"the agent's card cannot be read: {self.shown(str(error))}"
            ) from None
        if not card.supported_interfaces:
            raise AgentRefused("the agent's card names no address, so it is not one of A2A")
        return card

    def _at_home(self, named: str) -> str:
        """Many cards name the address that the server listens on, behind a proxy or a container."""
        base, url = URL(self._base), URL(named)
        prefix = base.raw_path.rstrip("/")
        is_here = (url.host, url.port) == (base.host, base.port)
        is_whole = is_here or f"{url.raw_path}/".startswith(f"{prefix}/")
        path = url.raw_path if is_whole else prefix + url.raw_path
        return str(base.with_path(path, encoded=True).with_query(url.query))
