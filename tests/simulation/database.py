"""One machine's way to the database: the real group commit, over a line that is slow and breaks."""

import asyncio

from threadwise.adapters.store.database import Outage, Transaction
from threadwise.adapters.store.group_commit import GroupCommit

SLOW_COMMIT_SECONDS = 6


class FlakyDatabase:
    def __init__(self, machine):
        self._machine, self._world = machine, machine.world
        self.is_shared = self._world.setting.is_shared
        self._was_cut_off = False
        self._commits = GroupCommit(self._transact, self._world.clock, patient=True)
        self._commits.run = self._in_virtual_time  # in place of its thread

    async def open(self):
        pass

    async def transact(self, work, mode="alone"):
        self._machine.require_alive()
        return await self._commits.transact(work, mode)

    read = transact

    async def _in_virtual_time(self, call):
        machine, random = self._machine, self._world.random
        seconds = SLOW_COMMIT_SECONDS if machine.is_slow else random.uniform(0, 0.2)
        before = random.uniform(0, seconds)
        await machine.sleep(before)
        try:
            return call()
        finally:
            await machine.sleep(seconds - before)

    def _transact(self, work, modes):
        world, connection = self._world, self._world.connection
        if world.store_away.left(world.clock.now()):
            self._was_cut_off = self.is_shared
            raise Outage("the store is away")
        world.journal.writer = self._machine.number
        connection.execute("BEGIN")
        with connection:
            result = work(Transaction(connection.execute, world.clock.now(), self._was_cut_off))
            if world.happens(world.setting.outage_chance):
                self._break("the commit was rolled back")
        if self.is_shared and world.happens(world.setting.outage_chance * 3):
            self._machine.lost_receipts.add(world.clock.now())
            self._break("the commit's receipt was lost")
        self._was_cut_off = False
        return result

    def _break(self, how):
        self._was_cut_off = self.is_shared
        raise Outage(how)

    async def changed(self):
        await asyncio.sleep(2 if self.is_shared else 10**6)

    async def close(self):
        self._commits.end()
