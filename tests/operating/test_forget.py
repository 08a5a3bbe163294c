import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.email.office import ANN, BO, recall, text
from tests.mattermost.people import messages
from tests.operating.site import Flaky
from tests.support.waiting import eventually
from threadwise import File


async def test_a_session_goes_whole_and_starts_afresh(cast, any_site):
    site = any_site
    async with site.serving(recall, mattermost=cast.table()):
        anns, bos = [await person.direct_chat_with(cast.bot) for person in (cast.ann, cast.bo)]
        post = await cast.ann.say(anns, "zebra " * 2000)  # more than a page of the database
        session = (await site.settled(post))["session"]
        await site.settled(await cast.bo.say(bos, "giraffe"))

        rehearsed = await site.report("forget", "--session", session, "--dry-run")
        assert site.holds("zebra")
        assert await site.report("forget", "--session", session) == rehearsed
        assert (rehearsed["messages"], rehearsed["lines"], rehearsed["jobs"]) == (1, 2, 1)
        assert not site.holds("zebra")
        assert (await site.settled(post))["reason"] == "forgotten"

        await cast.ann.say(anns, "again")
        await cast.bo.say(bos, "again")
        assert messages(await cast.bot.has_posted(anns, 2))[1:] == ["again"]
        assert messages(await cast.bot.has_posted(bos, 2))[1:] == ["giraffe again"]


async def test_a_person_goes_from_shared_threads_and_from_what_was_overheard(cast, any_site):
    site, channel, turns = any_site, await cast.channel(), []

    async def agent(turn):
        turns.append(turn)
        return f"re: {turn.message.text}"

    async with site.serving(agent, mattermost=cast.table(ambient_channels=[channel])):
        await site.settled(await cast.ann.say(channel, "zebra overheard"))
        root = await cast.bo.say(channel, f"{cast.at} giraffe")
        await site.settled(await cast.ann.say(channel, "zebra in the thread", root))
        await site.settled(await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "zebra"))
        assert [line.text for line in turns[0].context] == ["zebra overheard"]

        code, out, _ = await site.run("forget", "--person", cast.ann.username)
        assert (code, out.split(",")[0]) == (0, "Erased 3 message records")
        assert not site.holds("zebra")
        assert not site.holds(cast.ann.id)
        await site.settled(await cast.bo.say(channel, "and now?", root))
    assert [(e.text, e.context) for e in turns[-1].history] == [
        ("giraffe", ()),
        ("re: giraffe", ()),
    ]
    async with site.serving(agent):  # the server repeats its latest posts
        await site.settled(await cast.bo.say(channel, "still there?", root))
    assert [turn.message.text for turn in turns[3:]] == ["and now?", "still there?"]


async def test_a_correspondent_goes_with_their_files_and_from_the_cc_of_others(office, any_site):
    site, agent = any_site, Flaky()
    async with site.serving(agent, email=office.table()):
        file = File("zebra.txt", b"zebra crossing", "text/plain")
        await office.ask("zebra", subject="Zebra", sender=f"Zebra <{BO}>", files=[file])
        asked = await site.settled(BO)  # a failed turn keeps its files
        agent.is_mended = True
        assert (await office.ask("giraffe", cc=BO)).recipients == [ANN, BO]
        session = (await site.settled(ANN))["session"]
        assert site.holds("zebra crossing")

        await site.report("forget", "--person", BO.upper())
        assert [words for words in ("zebra", "Zebra", BO) if site.holds(words)] == []
        assert (await site.settled(asked["id"]))["reason"] == "forgotten"
        await site.report("send", "news", "--session", session, "--wait", 30)
    assert (text(office.outgoing.mails[-1]), office.outgoing.mails[-1].recipients) == (
        "news",
        [ANN],
    )


async def test_a_turn_that_is_running_leaves_nothing_behind(cast, any_site):
    site, began, go_on = any_site, asyncio.Event(), asyncio.Event()

    async def agent(turn):
        began.set()
        await go_on.wait()
        return await recall(turn)

    async with site.serving(agent, mattermost=cast.table()):
        chat = await cast.ann.direct_chat_with(cast.bot)
        await cast.ann.say(chat, "zebra")
        await eventually(began.is_set)
        await site.report("forget", "--person", cast.ann.id)
        go_on.set()
        await site.settled(await cast.ann.say(chat, "giraffe"))
    assert messages(await cast.bot.posts(chat)) == ["giraffe"]
    assert not site.holds("zebra")


async def test_only_a_person_or_a_whole_key_names_anything(cast, site):
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table()):
        message = await site.settled(await cast.ann.say(channel, f"{cast.at} zebra"))
    for flag in ("--person", "--session"):
        for name in ("nobody", "%", "thread", "mattermost", "mattermost/thread", channel):
            code, out, err = await site.run("forget", flag, name)
            assert (code, out) == (1, ""), name
            assert f"the state holds nothing of {name}" in err
    assert await site.settled(message["id"]) == message
    assert (await site.report("send", "hi", "--session", message["session"]))["state"] == "waiting"
    assert (await site.run("forget")).code == 2


@pytest.mark.slow  # SQLite waits five seconds for the reader
async def test_copies_that_a_reader_pins_are_reported_and_go_at_the_next_try(cast, site):
    async with site.serving(mattermost=cast.table()):
        await site.settled(await cast.ann.say(await cast.channel(), f"{cast.at} zebra"))
        with closing(sqlite3.connect(site.directory / "threadwise-state/state.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM history").fetchall()
            code, _, err = await site.run("forget", "--person", cast.ann.id)
        assert code == 1
        assert "run this again" in err
        await site.run("forget", "--person", cast.ann.id)
        assert not site.holds("zebra")
