"""The accounts that a gateway serves, each connected by a task of its own, and changing them.

A connection that is replaced stops listening at once, and its successor reads on from the cursor.
It stays open for the turns that it has begun, as on a gateway that stands by. Only the successor
of a single writer waits for those.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager

from threadwise.app.logs import log
from threadwise.app.runtime.connection import Connection, is_single_writer
from threadwise.app.runtime.leadership import OnChange, lead_or_follow
from threadwise.app.runtime.metrics import AccountMetrics
from threadwise.app.runtime.tasks import Start, cancel
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import AccountRefused

LOOK_SECONDS = 0.2


class Accounts:
    def __init__(
        self,
        connections: Sequence[Connection],
        store: Store,
        clock: Clock,
        on_change: OnChange,
        on_refusal: Callable[[str], None],
    ) -> None:
        self.connections = {each.name: each for each in connections}
        self.refusals: dict[str, str] = {}
        self._store, self._clock = store, clock
        self._on_change, self._on_refusal = on_change, on_refusal
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._retired: list[Connection] = []
        self._senders: Counter[Connection] = Counter()
        self._metrics: Callable[[str], AccountMetrics] = lambda _: AccountMetrics()

    @property
    def are_all_refused(self) -> bool:
        return self.connections.keys() <= self.refusals.keys()

    def count_with(self, metrics: Callable[[str], AccountMetrics]) -> None:
        self._metrics = metrics
        for name, connection in self.connections.items():
            connection.metrics = metrics(name)

    @contextmanager
    def sending(self, name: str) -> Iterator[Connection]:
        """It stays open meanwhile."""
        connection = self.connections[name]
        self._senders[connection] += 1
        try:
            yield connection
        finally:
            self._senders -= Counter([connection])

    def connect(self, start: Start) -> None:
        """Those that no task connects yet."""
        for name, connection in self.connections.items():
            if name not in self._tasks:
                self._tasks[name] = start(self._keep_connected(connection))

    async def replace(
        self, wanted: Sequence[Connection], start: Start, is_at_work: Callable[[Connection], bool]
    ) -> None:
        """`wanted` holds today's connection for an account that stays as it is."""
        leaving = [each for each in self.connections.values() if each not in wanted]
        for each in wanted:
            if (before := self.connections.get(each.name)) is not each:
                each.metrics = self._metrics(each.name)
                self.refusals.pop(each.name, None)
                each.succeed(before)
        self._retired += leaving
        self.connections.clear()  # in place, since others hold it
        self.connections |= {each.name: each for each in wanted}
        await cancel([self._tasks.pop(each.name) for each in leaving])
        for each in leaving:
            start(self._retire(each, is_at_work))
        self.connect(start)

    def open_connections(self) -> Collection[Connection]:
        return [*self.connections.values(), *self._retired]

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            for connection in self.open_connections():
                stack.push_async_callback(connection.transport.close)

    async def _keep_connected(self, connection: Connection) -> None:
        while any(_would_clash(old, connection) for old in self._retired):
            await self._clock.sleep(LOOK_SECONDS)
        try:
            await lead_or_follow(connection, self._store, self._clock, self._on_change)
        except AccountRefused as refusal:
            log(logging.ERROR, "refused", account=connection.name, error=refusal)
            await self._store.report(connection.name, connection.go_down(str(refusal)))
            self.refusals[connection.name] = f"{connection.name}: {connection.problem}"
            self._on_refusal(self.refusals[connection.name])

    async def _retire(self, old: Connection, is_at_work: Callable[[Connection], bool]) -> None:
        while is_at_work(old) or self._senders[old]:
            if old.has_single_writer and self._store.is_shared:
                await self._store.take_seat(old.name)  # without it, its turns could save nothing
            await self._clock.sleep(LOOK_SECONDS)
        try:
            await old.transport.close()
        except Exception as error:  # a plug-in's must not end the gateway
            log(logging.WARNING, "cannot close", account=old.name, trace=error)
        self._retired.remove(old)


def _would_clash(old: Connection, new: Connection) -> bool:
    return old.name == new.name and (is_single_writer(old.account) or is_single_writer(new.account))
