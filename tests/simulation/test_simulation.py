import asyncio
import re
from uuid import uuid4

import pytest
from attrs import evolve

from tests.simulation.world import simulate
from threadwise import Gateway
from threadwise.adapters.store import progress, queue, transcripts
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.sql import SqlStore
from threadwise.app.runtime import delivery
from threadwise.app.runtime.asking import AgentRun
from threadwise.app.runtime.delivery import Delivery
from threadwise.domain.chat import context, sessions
from threadwise.domain.delivery.steps import Step
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.jobs import lifecycle, queueing
from threadwise.domain.matrix import rules
from threadwise.domain.matrix.relations import ThreadRecord, relation
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.testing import MemoryAccount

SEEDS = 200


@pytest.mark.parametrize("first", range(0, SEEDS, 50))
def test_the_promises_hold(first):
    assert sum(len(simulate(seed).runs) for seed in range(first, first + 50)) > 200


def test_a_seed_replays():
    first, second = ([str(account) for account in simulate(7).accounts] for _ in range(2))
    assert first == second


def keys_that_change(patch):
    patch.setattr(Step, "key", property(lambda step: uuid4().hex))


def no_look_before_a_resend(patch):
    perform = Delivery._perform
    patch.setattr(Delivery, "_perform", lambda self, step: perform(self, evolve(step, tries=0)))


def cursor_before_messages(patch):
    ingest = SqlStore.ingest

    async def in_two_steps(store, account, identity, routes, cursor):
        await ingest(store, account, identity, [], cursor)
        return await ingest(store, account, identity, routes, cursor)

    patch.setattr(SqlStore, "ingest", in_two_steps)


def no_fencing(patch):
    advance = SqlStore._advance

    async def as_the_latest_holder(store, job, *rest):
        sql = "SELECT fence FROM jobs WHERE id = ?"
        fence = await store._transact(lambda tx: tx.value(sql, job.id))
        return await advance(store, evolve(job, fence=fence), *rest)

    patch.setattr(SqlStore, "_advance", as_the_latest_holder)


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


def never_a_genuine_reply(patch):
    patch.setattr(
        rules,
        "relation",
        lambda address, record, **_: relation(address, record, opens_response=False),
    )


def a_step_is_decided_again(patch):
    patch.setattr(progress, "repeats", lambda step, stored: False)


def a_slow_commit_is_repeated_for_ever(patch):
    patch.setattr(delivery, "proves_lease", lambda seconds, previous_seconds: seconds < 5)


def a_stopped_turn_remembers_all_it_said(patch):
    listen = AgentRun.listen

    async def listen_and_keep(run, seconds):
        event = await listen(run, seconds)
        patch.setattr(lifecycle, "shown_text", lambda steps: run._answer.text)
        return event

    patch.setattr(AgentRun, "listen", listen_and_keep)


def a_key_covers_only_the_same_text(patch):
    send = Gateway.send
    patch.setattr(
        Gateway, "send", lambda self, text, key, **rest: send(self, text, key=key + text, **rest)
    )


def mails_never_fold(patch):
    resolve = EmailRules.resolve
    patch.setattr(EmailRules, "resolve", lambda *a, **k: evolve(resolve(*a, **k), fold=None))


def a_reset_forgets_nothing(patch):
    patch.setattr(transcripts, "clear", lambda *_: None)


def a_stop_leaves_the_agent_running(patch):
    patch.setattr(AgentRun, "stop", lambda run: None)


def edits_change_nothing(patch):
    patch.setattr(transcripts, "amend", lambda *_: None)


def a_deleted_message_is_answered(patch):
    patch.setattr(queue, "cancel_unstarted", lambda *_: None)


def attachments_are_not_fetched(patch):
    read = MattermostRules._read
    patch.setattr(MattermostRules, "_read", lambda *a: evolve(read(*a), files=()))


def a_file_is_mailed_again(patch):
    patch.setattr(EmailRules, "settle", lambda *_: {})


def one_fault_fails_its_whole_group(patch):
    commit = GroupCommit._commit

    async def as_one(commits, group):
        together = asyncio.get_running_loop().create_future()
        both = (lambda tx: [work(tx) for work, _ in group.values()]), "durable"
        await commit(commits, {together: both})
        for number, result in enumerate(group):
            if result.cancelled():
                continue
            if error := together.exception():
                result.set_exception(error)
            else:
                result.set_result(together.result()[number])

    patch.setattr(GroupCommit, "_commit", as_one)


BUGS = [
    (keys_that_change, "twice|shows something else", 0),
    (no_look_before_a_resend, "twice|shows something else", 13),
    (cursor_before_messages, "a message was lost", 8),
    (no_fencing, "twice|shows something else|out of order|ending|whole answer", 41),
    (a_lane_for_each_message, "out of order", 0),
    (a_reply_as_the_root, "another thread|wrong context", 1),
    (unvetted_context, "stranger", 6),
    (every_chunk_quotes, "wrong genuine reply", 3),
    (never_a_genuine_reply, "wrong genuine reply", 0),
    (a_step_is_decided_again, "wrong genuine reply", 61),
    (a_step_is_decided_again, "wrong headers", 33),
    (a_slow_commit_is_repeated_for_ever, "no progress", 7),
    (a_stopped_turn_remembers_all_it_said, "never shown", 19),
    (a_key_covers_only_the_same_text, "one key gave two ids", 0),
    (mails_never_fold, "folded", 0),
    (a_reset_forgets_nothing, "wrong history", 3),
    (a_stop_leaves_the_agent_running, "ignored !stop", 16),
    (edits_change_nothing, "wrong (history|context)", 0),
    (a_deleted_message_is_answered, "was withdrawn", 6),
    (attachments_are_not_fetched, "wrong files", 0),
    (a_file_is_mailed_again, "on email shows something else", 12),
    (one_fault_fails_its_whole_group, "was not found|a gateway ended|failed without cause", 6),
]


@pytest.mark.parametrize(("bug", "symptom", "likely_seed"), BUGS)
def test_a_plausible_bug_is_caught(monkeypatch, bug, symptom, likely_seed):
    """A change to the gateway's timing changes what a seed plays, so the others are tried too."""
    bug(monkeypatch)
    assert any(re.search(symptom, complaint(seed)) for seed in [likely_seed, *range(2 * SEEDS)])


def complaint(seed):
    try:
        simulate(seed)
    except AssertionError as error:
        return str(error)
    return ""


async def test_a_stalled_listener_does_not_take_the_news_from_another():
    account = MemoryAccount("matrix", allow=["ann"])
    stalled, working = (account._server.receive(None) for _ in range(2))
    await anext(stalled), await anext(working)
    account.say("ann", "hello")
    await anext(stalled)
    batch = await asyncio.wait_for(anext(working), 5)
    assert len(batch.events) == 1
