"""What was parsed, carried on through the rules and the store to the steps that answer it.

A value that the store refuses would fail its whole batch, and stop the account for good.
"""

import asyncio
from functools import partial

from attrs import evolve

from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.history import merge_context
from threadwise.domain.delivery.reconcile import next_step
from threadwise.ports.store import Stepped


class StrictDatabase(SqliteMemory):
    """Refuses NUL in text, as PostgreSQL does."""

    async def transact(self, work, mode="alone"):
        def checked(tx):
            def execute(sql, values, execute=tx.execute):
                assert not any(isinstance(value, str) and "\0" in value for value in values), sql
                return execute(sql, values)

            tx.execute = execute
            return work(tx)

        return await super().transact(checked)


def first_steps(rules, events):
    return asyncio.run(_first_steps(rules, events))


async def _first_steps(rules, events):
    store = SqlStore(StrictDatabase(SystemClock()), history_length=10)
    await store.open()
    await store.take_seat("fuzz")
    routes = [partial(rules.route, event, now=0) for event in events]
    await store.ingest("fuzz", rules.identity, routes, {})
    steps = []
    for job in (await store.claim(["fuzz"], 10)).jobs:
        if job.request:
            merge_context(job.observed, job.request.context, history=job.history, message_id="")
        step = next_step(job.id, job.answer or Answer(text="ok"), rules.layout, [], complete=True)
        stepped = Stepped(partial(_addressed, rules, step, job.address))
        steps.append(await store.advance(job, stepped))
    return steps


def _addressed(rules, step, address, memory):
    envelope = rules.envelope(step, address, memory)
    return evolve(step, envelope=envelope.fields), envelope.remember
