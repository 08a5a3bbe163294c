import asyncio
import re
from math import inf
from uuid import uuid4

import pytest
from attrs import evolve

from tests.simulation.people import burst, second_thoughts
from tests.simulation.troubles import (
    agent_away,
    answered_while_down,
    crashes_at_the_news,
    cut_off_after_a_choice,
    deadly_message,
    files_away,
    flood,
    login_refused,
    questions_asked,
    server_hangs,
    store_away,
    takeover,
)
from tests.simulation.world import simulate
from threadwise import Gateway, State
from threadwise.adapters.store import claims, edits, parts, progress, queue, transcripts
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.sql import SqlStore
from threadwise.app.runtime import delivery, intake, leadership, service
from threadwise.app.runtime.asking import AgentRun
from threadwise.app.runtime.capacity import Capacity, Share
from threadwise.app.runtime.delivery import Delivery
from threadwise.app.runtime.resources import Waits
from threadwise.domain.chat import context, responses, routing, sessions
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery import reconcile
from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Step
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.jobs import absence, bursts, lifecycle, queueing, sequels, sharing
from threadwise.domain.jobs.job import Postponed
from threadwise.domain.matrix import rules
from threadwise.domain.matrix.relations import ThreadRecord, relation
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.domain.routing import questions
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.questions import Ruling
from threadwise.ports import TransportError
from threadwise.testing import MemoryAccount

SEEDS = 84


@pytest.mark.parametrize("first", range(0, SEEDS, 28))
def test_the_promises_hold(first):
    assert sum(len(simulate(seed).runs) for seed in range(first, first + 28)) > 200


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
    advance, renew = SqlStore._advance, SqlStore.renew

    async def as_last_claimed(store, job):
        sql = "SELECT fence FROM jobs WHERE id = ?"
        return evolve(job, fence=await store._transact(lambda tx: tx.value(sql, job.id)))

    async def advance_anyway(store, job, *rest):
        return await advance(store, await as_last_claimed(store, job), *rest)

    async def renew_anyway(store, jobs):
        return await renew(store, [await as_last_claimed(store, job) for job in jobs])

    patch.setattr(SqlStore, "_advance", advance_anyway)
    patch.setattr(SqlStore, "renew", renew_anyway)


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
    patch.setattr(edits, "retract", lambda *_: None)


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


def being_away_uses_an_attempt(patch):
    wait = lifecycle._wait

    def unpardoned(state, away):
        state, commands = wait(state, away)
        return state, [
            evolve(each, pardon=False) if isinstance(each, Postponed) else each for each in commands
        ]

    patch.setattr(lifecycle, "_wait", unpardoned)


def no_patience(patch):
    wait = lifecycle._wait
    patch.setattr(
        lifecycle,
        "_wait",
        lambda state, away: wait(state, evolve(away, patience_seconds=10 - away.waited_seconds)),
    )


def retry_after_holds_only_for_its_turn(patch):
    patch.setattr(absence, "admit", lambda known, now: (known, True))


def a_delay_is_told_at_every_probe(patch):
    """As if the notice were not among the steps that a job is claimed with."""
    steps_of = queue.steps_of
    patch.setattr(
        queue,
        "steps_of",
        lambda *arguments: tuple(
            evolve(step, retired=step.settled and "meanwhile" in step.part.slot)
            for step in steps_of(*arguments)
        ),
    )


def a_delay_is_never_told(patch):
    patch.setattr(lifecycle, "EXCUSE", Answer())


def a_delay_is_told_by_mail(patch):
    lay_out = reconcile.lay_out

    def with_excuse(answer, layout):
        excuse = Part(slot="excuse", kind=PartKind.NOTICE, text=answer.meanwhile)
        return lay_out(answer, layout) or [excuse] * bool(answer.meanwhile)

    patch.setattr(reconcile, "lay_out", with_excuse)


def no_wait_for_files(patch):
    patch.setattr(Waits, "seconds", lambda *_: inf)


def a_passing_refusal_turns_the_account_off(patch):
    for module in (intake, leadership, service):
        patch.setattr(module, "AccountRefused", TransportError)


def delivery_keeps_the_place_with_the_agent(patch):
    leave_agent, end = Share.leave_agent, Share.end
    patch.setattr(Share, "leave_agent", lambda share: None)
    patch.setattr(Share, "end", lambda share: leave_agent(share) or end(share))


def all_accounts_share_the_workers(patch):
    def free_workers(capacity, accounts):
        free = capacity.shares.workers - len(capacity.held)
        return dict.fromkeys(accounts, free) if free > 0 else {}

    patch.setattr(Capacity, "free_workers", free_workers)


def leases_run_out_in_an_outage(patch):
    patch.setattr(claims, "extend_leases", lambda *_: None)


def suspects_run_together(patch):
    holding = sharing.holding
    patch.setattr(sharing, "holding", lambda *a: evolve(holding(*a), alone_until=None))


def the_oldest_goes_first(patch):
    patch.setattr(sharing, "_in_fair_order", lambda offers, served: offers)


def a_decided_question_stays_open(patch):
    decide = sequels.decide
    patch.setattr(sequels, "decide", lambda *arguments: decide(*arguments)[-1:])


def anyone_may_decide(patch):
    patch.setattr(questions, "Ruling", lambda question, option, _: Ruling(question, option, True))


def an_answer_counts_by_when_it_is_read(patch):
    route = responses.route_answer
    patch.setattr(
        responses, "route_answer", lambda said, *rest: route(evolve(said, sent_at=None), *rest)
    )


def questions_expire_before_the_news_is_read(patch):
    cursor = SqlStore.cursor

    async def after_the_timers(store, account):
        await store.fire_timers(account)
        return await cursor(store, account)

    patch.setattr(SqlStore, "cursor", after_the_timers)


def nothing_is_withdrawn(patch):
    patch.setattr(sequels, "withdraw_all", lambda *_: [])


def a_questions_post_is_not_revised(patch):
    patch.setattr(sequels, "close", lambda timer, closing, now: [closing])


def a_turn_after_a_choice_is_like_any_other(patch):
    patch.setattr(lifecycle, "_follows_choice", lambda job: False)


def a_timer_ends_only_after_a_second_turn(patch):
    fire, fired = sequels.fire, set()

    def twice(timer, now, lanes):
        writes = fire(timer, now, lanes)
        if timer.request.choice or (timer.id, timer.request) in fired:
            return writes
        fired.add((timer.id, timer.request))
        return [evolve(writes[-1], id=digest(timer.id, "first"))]

    patch.setattr(sequels, "fire", twice)


def state_is_stored_as_it_is_yielded(patch):
    take = AgentRun._take

    def take_and_store(run, output):
        if isinstance(output, State):
            world = run._resources.store._database._world
            tx = Transaction(world.connection.execute, world.clock.now(), False)
            with world.connection:
                job = run._job
                transcripts.save_state(tx, job.account, job.session, job.agent, output.value)
        take(run, output)

    patch.setattr(AgentRun, "_take", take_and_store)


def anyones_lines_are_gathered(patch):
    patch.setattr(bursts, "joins", lambda request, last: bool(last.request.gather_seconds))


def a_command_in_a_burst_is_one_of_its_lines(patch):
    command_or = routing.command_or
    patch.setattr(
        routing,
        "command_or",
        lambda ask, **options: ask if ask.request.gather_seconds else command_or(ask, **options),
    )


def a_burst_keeps_only_its_last_line(patch):
    patch.setattr(parts, "parts_of", lambda *_: [])


def a_burst_goes_with_its_last_line(patch):
    patch.setattr(parts, "pass_on", lambda *_: None)


def calm(*troubles, **more):
    """No machine fails, and so nothing else is blamed."""
    gathers = {"gather_seconds": 1.5 if burst in troubles else 0}
    return {"troubles": troubles, "machine_faults": 0, "slow_chance": 0} | gathers | more


SEVERAL = {"is_shared": True, "gateways": 2}
ALONE = {"is_shared": False}
LOSSY = {"is_shared": True, "gateways": 1, "outage_chance": 0.1}

# Each with a world in which many seeds catch it.
BUGS = [
    (keys_that_change, "twice|shows something else", calm()),
    (no_look_before_a_resend, "twice|shows something else", calm(server_hangs)),
    (cursor_before_messages, "a message was lost", calm(crashes_at_the_news, **ALONE)),
    (
        no_fencing,
        "twice|something else|out of order|ending|whole answer",
        calm(takeover, **SEVERAL),
    ),
    (a_lane_for_each_message, "out of order", calm(second_thoughts)),
    (a_reply_as_the_root, "another thread|wrong context", calm(busiest="mattermost")),
    (unvetted_context, "stranger", calm(second_thoughts)),
    (every_chunk_quotes, "wrong genuine reply", calm(busiest="matrix")),
    (never_a_genuine_reply, "wrong genuine reply", calm(busiest="matrix")),
    (a_step_is_decided_again, "wrong genuine reply", calm(busiest="matrix", **LOSSY)),
    (a_step_is_decided_again, "wrong headers", calm(busiest="email", **LOSSY)),
    (a_slow_commit_is_repeated_for_ever, "no progress", calm(slow_chance=1, **SEVERAL)),
    (a_stopped_turn_remembers_all_it_said, "never shown|wrong history", calm(second_thoughts)),
    (a_key_covers_only_the_same_text, "one key gave two ids", calm()),
    (mails_never_fold, "folded", calm(busiest="email")),
    (a_reset_forgets_nothing, "wrong history", calm(second_thoughts)),
    (a_stop_leaves_the_agent_running, "ignored !stop", calm(second_thoughts)),
    (edits_change_nothing, "wrong (history|context)", calm(second_thoughts)),
    (a_deleted_message_is_answered, "was withdrawn", calm(second_thoughts)),
    (attachments_are_not_fetched, "wrong files", calm(busiest="mattermost")),
    (a_file_is_mailed_again, "on email shows something else", calm(busiest="email")),
    (one_fault_fails_its_whole_group, "was not found|a gateway ended|without cause", calm()),
    (being_away_uses_an_attempt, "failed without cause", calm(agent_away)),
    (no_patience, "failed without cause", calm(agent_away)),
    (retry_after_holds_only_for_its_turn, "Retry-After", calm(agent_away, names_retry_after=True)),
    (a_delay_is_told_at_every_probe, "told of its delay twice", calm(agent_away)),
    (a_delay_is_never_told, "did not tell", calm(agent_away)),
    (a_delay_is_told_by_mail, "on email", calm(agent_away)),
    (no_wait_for_files, "wrong files", calm(files_away)),
    (a_passing_refusal_turns_the_account_off, "held up|no progress", calm(login_refused)),
    (delivery_keeps_the_place_with_the_agent, "held up", calm(server_hangs, **ALONE)),
    (all_accounts_share_the_workers, "held up", calm(server_hangs, **ALONE)),
    (leases_run_out_in_an_outage, "was taken from", calm(store_away, **SEVERAL)),
    (suspects_run_together, "another's message", calm(deadly_message, **ALONE)),
    (the_oldest_goes_first, "overtaken", calm(flood, **ALONE)),
    (a_decided_question_stays_open, "decided twice", calm(questions_asked)),
    (anyone_may_decide, "turn was queued that nothing", calm(questions_asked)),
    (
        an_answer_counts_by_when_it_is_read,
        "wrong choice|unread|never queued|something else|nothing called",
        calm(answered_while_down),
    ),
    (questions_expire_before_the_news_is_read, "answer unread", calm(answered_while_down)),
    (nothing_is_withdrawn, "went off after it was closed", calm(questions_asked)),
    (a_questions_post_is_not_revised, "shows something else", calm(questions_asked)),
    (a_turn_after_a_choice_is_like_any_other, "choice ran twice", calm(cut_off_after_a_choice)),
    (a_timer_ends_only_after_a_second_turn, "fired twice", calm(questions_asked)),
    (state_is_stored_as_it_is_yielded, "wrong state", calm(takeover, **SEVERAL)),
    (anyones_lines_are_gathered, "merged with another person", calm(burst)),
    (a_command_in_a_burst_is_one_of_its_lines, "was queued that nothing", calm(burst)),
    (a_burst_keeps_only_its_last_line, "wrong message", calm(burst)),
    (a_burst_goes_with_its_last_line, "out of order|never ended", calm(burst)),
]


@pytest.mark.parametrize(("bug", "symptom", "setting"), BUGS, ids=[b.__name__ for b, *_ in BUGS])
def test_a_plausible_bug_is_caught(monkeypatch, bug, symptom, setting):
    """No seed is named: a change to the gateway's timing changes what each one plays."""
    bug(monkeypatch)
    assert any(re.search(symptom, complaint(seed, setting)) for seed in range(100))


def complaint(seed, setting):
    try:
        simulate(seed, **setting)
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
