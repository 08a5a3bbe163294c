"""Hearing from other gateways that they have left work."""

import asyncio
import logging
from typing import Any

import psycopg

from threadwise.adapters.store import postgres_connection as connections
from threadwise.ports.clock import Clock

logger = logging.getLogger(__name__)

POLL_SECONDS = 2
POLLING = (
    "LISTEN does not work through a pooler in transaction mode, "
    f"so gateways look for each other's work every {POLL_SECONDS} s"
)
_PROBES = 5

_Connection = psycopg.AsyncConnection[Any]


class Listener:
    def __init__(self, url: str, clock: Clock, own_name: str) -> None:
        self._url = url
        self._clock = clock
        self._own_name = own_name
        self._connection: _Connection | None = None
        self._only_polls = False

    async def changed(self) -> None:
        """On a notification, and every few seconds in case one was missed."""
        if not self._only_polls:
            try:
                return await (self._hear(self._connection) if self._connection else self._begin())
            except psycopg.Error:
                await self.close()
        return await self._clock.sleep(POLL_SECONDS)

    async def _begin(self) -> None:
        connection = self._connection = await _connect(self._url)
        self._only_polls = await _shares_backends(connection, self._url)
        if self._only_polls:  # LISTEN would stay on a backend, and reach that one's next client
            logger.info(POLLING)
            await self.close()
        else:
            await _ask(connection, "LISTEN threadwise")

    async def _hear(self, connection: _Connection) -> None:
        while notes := [n async for n in connection.notifies(timeout=POLL_SECONDS, stop_after=1)]:
            if {note.payload for note in notes} != {self._own_name}:
                return
        await _ask(connection, "LISTEN threadwise")  # quiet, or hung?

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()


async def is_pooled_by_transaction(url: str) -> bool:
    """False if it cannot be found out."""
    try:
        async with await _connect(url) as connection:
            return await _shares_backends(connection, url)
    except psycopg.Error:
        return False


async def _shares_backends(connection: _Connection, url: str) -> bool:
    """In session mode too the key is the pooler's own, but two clients keep a backend each."""
    own = await _backend(connection)
    if own == connection.info.backend_pid:
        return False
    async with await _connect(url) as other:
        for _ in range(_PROBES):
            if await _backend(connection) != own or await _backend(other) == own:
                return True
    return False


async def _connect(url: str) -> _Connection:
    return await _Connection.connect(url, prepare_threshold=None, **connections.OPTIONS)


async def _backend(connection: _Connection) -> int:
    ((pid,),) = await (await _ask(connection, "SELECT pg_backend_pid()")).fetchall()
    return int(pid)


async def _ask(connection: _Connection, sql: str) -> psycopg.AsyncCursor[Any]:
    """The socket is cut, since psycopg meets a cancellation by waiting for the backend."""
    asking = asyncio.create_task(connection.execute(sql))
    with connections.socket_of(connection) as line:
        try:
            seconds = connections.SILENCE_SECONDS * connections.SECOND
            if not (await asyncio.wait([asking], timeout=seconds))[0]:
                logger.warning("PostgreSQL has not answered the listener, so it connects anew")
        finally:
            if not asking.done():
                connections.cut(line)
            await asyncio.gather(asking, return_exceptions=True)
    return asking.result()
