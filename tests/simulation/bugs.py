"""Plausible mistakes, each as a patch of the gateway."""

import asyncio
from math import inf
from uuid import uuid4

from attrs import evolve

from threadwise import Gateway, State
from threadwise.adapters.store import claims, edits, parts, progress, queue, transcripts
from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.group_commit import GroupCommit
from threadwise.adapters.store.sql import SqlStore
from threadwise.app.runtime import accounts, delivery, intake, leadership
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
    for module in (accounts, intake, leadership):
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
