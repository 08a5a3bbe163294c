"""PostgreSQL, for several gateways. Each has a few connections, whose transactions run side by side."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import psycopg

from threadwise.adapters.store.database import Mode, Role, T, Transaction
from threadwise.adapters.store.postgres_listener import Listener
from threadwise.adapters.store.postgres_session import NoRoom, Pool, Session, words
from threadwise.adapters.store.schema import migrate
from threadwise.ports.clock import Clock
from threadwise.ports.store import StoreError

_TYPES = {
    "serial": "BIGSERIAL PRIMARY KEY",
    "time": "DOUBLE PRECISION",
    "bytes": "BYTEA",
    "clustered": "",
}
_CONNECTIONS = 4
_RESTING_SECONDS = 60


class Postgres:
    is_shared = True

    def __init__(self, url: str, clock: Clock, role: Role = "gateway") -> None:
        self._role = role
        self._pool = Pool(url, clock, role)
        self._boarding: Session | None = None
        self._listener = Listener(url, clock, self._pool.name)

    @property
    def outage(self) -> str | None:
        outages = (each.commits.outage or each.connection.silence for each in self._pool.sessions)
        return next(filter(None, outages), None)

    async def open(self) -> None:
        self._idle = asyncio.Semaphore(_CONNECTIONS if self._role == "gateway" else 1)
        self._pool.sessions = []
        self._pool.sessions.append(first := Session(self._pool))
        if self._role == "pages":  # its gateway has seen to the format
            return
        try:
            await first.commits.run_patiently(partial(self._migrate, first))
        except BaseException as error:
            await self.close()
            if isinstance(error, psycopg.Error):
                raise StoreError(f"cannot open the store: {words(error)}") from None
            raise

    def _migrate(self, session: Session) -> None:
        def work(tx: Transaction) -> None:
            tx.rows("SELECT 1")  # the wait for the lock is watched as any other
            session.connection.may_take_long = True
            migrate(tx, _TYPES, as_operator=is_command)

        def has_tables(tx: Transaction) -> bool:
            return bool(tx.value("SELECT to_regclass('schema_version')"))

        is_command = self._role == "command"
        try:
            only_looks = is_command and session.transact(has_tables, "unlocked")
            session.transact(work, "unlocked" if only_looks else "alone")
        finally:
            session.connection.may_take_long = False

    async def transact(self, work: Callable[[Transaction], T], mode: Mode = "alone") -> T:
        # Nothing lingers here, and unrelated work never shares a transaction: it could deadlock.
        at_once: Mode = "unflushed" if mode == "lazy" else mode
        return await self._use(
            lambda it: it.commits.transact(work, at_once), rides=mode == "riding"
        )

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._use(
            lambda it: it.commits.run_patiently(partial(it.transact, work, "snapshot"))
        )

    async def _use(self, call: Callable[[Session], Awaitable[T]], *, rides: bool = False) -> T:
        session = self._boarding
        if not (rides and session and session.users and session.commits.has_waiting_work):
            session = self._boarding = await self._idle_session()
        session.users += 1
        try:
            return await call(session)
        except NoRoom:
            session.users += 1  # it rests, and the others do its work
            asyncio.get_running_loop().call_later(_RESTING_SECONDS, self._leave, session)
        finally:
            self._leave(session)
        return await self._use(call)

    async def _idle_session(self) -> Session:
        await self._idle.acquire()
        sessions = self._pool.sessions
        if all(each.users for each in sessions):
            sessions.append(Session(self._pool))
        return next(each for each in sessions if not each.users)

    def _leave(self, session: Session) -> None:
        session.users -= 1
        if not session.users:
            self._idle.release()

    async def has_gateway(self) -> bool:
        return True  # only its leases tell

    async def write_fault(self) -> str | None:
        return None  # its leases run out

    async def scrub(self) -> bool:
        return True  # the server's vacuum does

    async def changed(self) -> None:
        await self._listener.changed()

    async def close(self) -> None:
        await asyncio.gather(
            self._listener.close(), *(each.close() for each in self._pool.sessions)
        )
