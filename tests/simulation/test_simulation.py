import asyncio
from uuid import uuid4

import pytest
from attrs import evolve

from tests.simulation.world import simulate
from threadwise.adapters.store import queue
from threadwise.adapters.store.sql import SqlStore
from threadwise.app.runtime.delivery import Delivery
from threadwise.domain.chat import context, sessions
from threadwise.domain.delivery.steps import Step
from threadwise.domain.jobs import queueing
from threadwise.domain.matrix import rules
from threadwise.domain.matrix.relations import ThreadRecord, relation
from threadwise.testing import MemoryAccount


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_the_promises_hold(first):
    assert sum(len(simulate(seed).turns) for seed in range(first, first + 50)) > 200


def test_a_seed_replays():
    first, second = ([str(account) for account in simulate(7).accounts] for _ in range(2))
    assert first == second


def keys_that_change(patch):
    patch.setattr(Step, "key", property(lambda step: uuid4().hex))


def no_look_before_a_resend(patch):
    perform = Delivery._perform
    patch.setattr(
        Delivery, "_perform", lambda delivery, step: perform(delivery, evolve(step, tries=0))
    )


def cursor_before_messages(patch):
    ingest = SqlStore.ingest

    async def in_two_steps(store, account, identity, routes, cursor):
        await ingest(store, account, identity, [], cursor)
        return await ingest(store, account, identity, routes, cursor)

    patch.setattr(SqlStore, "ingest", in_two_steps)


def no_fencing(patch):
    keep_lease = queue.keep_lease
    patch.setattr(queue, "keep_lease", lambda *arguments: keep_lease(*arguments) or True)


def a_lane_for_each_message(patch):
    patch.setattr(queueing, "turn_lane", lambda session: uuid4().hex)


def a_reply_as_the_root(patch):
    patch.setattr(
        sessions, "thread_root", lambda message, policy: None if message.is_direct else message.id
    )


def unvetted_context(patch):
    patch.setattr(context, "refuse_sender", lambda message, policy: None)


def every_chunk_quotes(patch):
    patch.setattr(
        rules,
        "relation",
        lambda address, record, **_: relation(address, ThreadRecord(), opens_response=True),
    )


@pytest.mark.parametrize(
    ("bug", "symptom"),
    [
        (keys_that_change, "twice|not one whole"),
        (no_look_before_a_resend, "twice|not one whole"),
        (cursor_before_messages, "lost"),
        (no_fencing, "twice|not one whole|out of order|silent|no progress"),
        (a_lane_for_each_message, "out of order"),
        (a_reply_as_the_root, "not answered|another thread|silent"),
        (unvetted_context, "stranger"),
        (every_chunk_quotes, "quoted twice|genuine reply"),
    ],
)
def test_a_plausible_bug_is_caught(monkeypatch, bug, symptom):
    bug(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        [simulate(seed) for seed in range(400)]


async def test_a_stalled_listener_does_not_take_the_news_from_another():
    account = MemoryAccount("matrix", allow=["ann"])
    stalled, working = (account._server.receive(None) for _ in range(2))
    await anext(stalled), await anext(working)
    account.say("ann", "hello")
    await anext(stalled)
    batch = await asyncio.wait_for(anext(working), 5)
    assert len(batch.events) == 1
