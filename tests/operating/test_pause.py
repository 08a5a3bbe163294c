"""`pause` and `resume`, and what the other commands make of a pause."""

import asyncio

import pytest

from tests.operating.asking import Asker, has_shown
from tests.operating.reviewing import reviewing
from tests.operating.test_review import decide
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise.adapters.store.settings import StoreSettings
from threadwise.app.cli.terminal import pause_line
from threadwise.domain.routing.keys import join_key
from threadwise.testing import MemoryAccount


async def test_a_pause_stops_the_turn_and_its_words_reach_the_next(cast, any_site):
    site, turns, stopped = any_site, [], asyncio.Event()

    async def agent(turn):
        turns.append(turn)
        if turn.message.text == "slow":
            try:
                await asyncio.Future()
            finally:
                stopped.set()
        return "back"

    chat = await cast.ann.direct_chat_with(cast.bot)
    async with site.serving(agent, mattermost=cast.table()):
        await cast.ann.say(chat, "slow")
        session = (await eventually(lambda: turns))[0].session
        made = await site.report("pause", session, "--note", "mine")
        await asyncio.wait_for(stopped.wait(), 30)
        said = await site.settled(await cast.ann.say(chat, "hello?"))
        (listed,) = (status := await site.report("status"))["paused"]
        assert (
            listed
            == said["paused"]
            == {"account": "mattermost", "session": session} | made["paused"]
        )
        assert (listed["by"], listed["note"]) == ("operator", "mine")
        assert status["accounts"][0]["paused_sessions"] == 1
        for command in (["status"], ["why", session], ["pause", session]):
            assert pause_line(listed) in (await site.run(*command)).out
        assert (await site.report("replay"))["accounts"][0]["changed"] == []
    assert [(await site.report("resume", session))["changed"] for _ in range(2)] == [True, False]
    for command in ("pause", "resume"):
        result = await site.run(command, f"{session}x", "--json")
        assert (result.code, result.out, "there is no session" in result.err) == (1, "", True)
    async with site.serving(agent):
        await site.settled(await cast.ann.say(chat, "and now?"))
    assert [line.text for line in (*turns[-1].history, *turns[-1].context)] == ["slow", "hello?"]


@pytest.mark.slow
async def test_a_resume_wakes_an_approved_draft_at_once(any_site, office, cast):
    site = any_site

    async def is_put_off():
        job = await desk.job(draft)
        return job["state"] == "waiting" and job["due_at"] > job["draft"]["closed_at"]

    async with reviewing(site, office, cast) as desk:
        draft = await desk.write()
        assert (await site.report("pause", draft["session"]))["account"] == "email"
        await decide(site, draft, "send")
        await eventually(is_put_off)
        accounts = (await site.report("status"))["accounts"]
        (mail,) = (each for each in accounts if each["name"] == "email")
        assert (mail["lag_seconds"], mail["waiting_deliveries"], desk.mails) == (0, 0, [])
        await site.report("resume", draft["session"])
        await office.sent(1)


@pytest.mark.slow
async def test_a_resume_wakes_a_timer_at_once(cast, any_site):
    site, chat = any_site, await cast.ann.direct_chat_with(cast.bot)

    async def is_overdue():
        return "timer due once it is resumed" in (await site.run("why", session)).out

    async with site.serving(Asker(), mattermost=cast.table()):
        session = (await site.settled(await cast.ann.say(chat, "later x")))["session"]
    await site.report("pause", session)
    with site.database() as database:
        database.execute("UPDATE timers SET due_at = 0")
    async with site.serving(Asker()):
        await eventually(is_overdue)
        await site.report("resume", session)
        await has_shown(cast.bot, chat, "timer done")


async def test_forgetting_who_paused_does_not_resume(cast, site):
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table()):
        root = await cast.ann.say(channel, f"{cast.at} hello")
        session = (await site.settled(root))["session"]
        await site.settled(await cast.bo.say(channel, f"{cast.at} !pause", root))
        await site.report("forget", "--person", cast.bo.id)
        assert not site.holds(cast.bo.id)
        said = await site.settled(await cast.ann.say(channel, f"{cast.at} zebra", root))
        assert (said["reason"], said["paused"]["by"]) == ("paused", "[forgotten]")
        await site.report("forget", "--session", session)
        assert ((await site.report("status"))["paused"], site.holds("zebra")) == ([], False)


async def test_a_session_with_a_very_long_key_is_listed_and_forgotten(tmp_path):
    session = "email" + "/" * 400
    assert len(join_key("paused", session)) > 1_000
    mailbox = MemoryAccount("email", session_key=lambda *_: session)
    async with (
        serving(echo, mailbox, store=tmp_path),
        StoreSettings.at(tmp_path).open_records() as records,
    ):
        mailbox.say("ann", "hello")
        await eventually(lambda: mailbox.sent)
        await records.pause(session, "")
        assert [each.session for each in await records.paused()] == [session]
        await records.erase(session, None, dry_run=False)
        assert await records.paused() == []
