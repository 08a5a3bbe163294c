"""Forgetting what a conversation keeps and waits for."""

import pytest

from tests.email.office import ANN, BO
from tests.operating.asking import Asker, has_shown
from threadwise.domain.audit.erasure import mentions
from threadwise.domain.conversation.commands import WITHDRAWN

NEW = ("states", "timers", "questions")


def rows(site, table):
    with site.database() as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


def counts(site):
    return [len(rows(site, table)) for table in NEW]


@pytest.mark.parametrize("flag", ["--session", "--person"])
async def test_state_timers_and_questions_go_and_the_post_says_so(cast, any_site, flag):
    site, agent = any_site, Asker()
    anns, bos = [await person.direct_chat_with(cast.bot) for person in (cast.ann, cast.bo)]
    async with site.serving(agent, mattermost=cast.table()):
        for person, chat, word in ((cast.bo, bos, "giraffe"), (cast.ann, anns, "zebra")):
            for verb in ("later", "ask"):
                session = (await site.settled(await person.say(chat, f"{verb} {word}")))["session"]
        what = (flag, session if flag == "--session" else cast.ann.username)
        rehearsed = await site.report("forget", *what, "--dry-run")
        assert "1 state, 1 timer, 1 question." in (await site.run("forget", *what, "--dry-run")).out
        assert counts(site) == [2, 4, 2]
        assert await site.report("forget", *what) == rehearsed
        assert counts(site) == [1, 2, 1]
        await has_shown(cast.bot, anns, WITHDRAWN)
        assert not site.holds("zebra")
        assert cast.ann.id not in repr([rows(site, table) for table in NEW])
        for person, chat in ((cast.ann, anns), (cast.bo, bos)):
            await site.settled(await person.say(chat, "yes"))
    assert [(turn.trigger, turn.state) for turn in agent.turns[-2:]] == [
        ("message", None),
        ("choice", {"about": "giraffe"}),
    ]


@pytest.mark.parametrize(
    ("role", "is_decided"), [("asker", False), ("asker", True), ("named", False), ("named", True)]
)
async def test_a_person_leaves_the_questions_of_a_shared_thread(cast, any_site, role, is_decided):
    site, channel, agent = any_site, await cast.channel(), Asker(who=[cast.bo.id])
    person = cast.ann if role == "asker" else cast.bo
    async with site.serving(agent, mattermost=cast.table()):
        root = await cast.ann.say(channel, f"{cast.at} ask zebra")
        await site.settled(root)
        if is_decided:
            await site.settled(await cast.bo.say(channel, "yes", root))
            await has_shown(cast.bot, channel, "**yes**.")
        assert (await site.report("forget", "--person", person.id))["questions"] == 1
        is_state_theirs = role == "asker" or is_decided
        assert counts(site) == [0 if is_state_theirs else 1, 0, 0]
        assert not site.holds("**yes**")
        assert site.holds("zebra") == (role != "asker")
        if not is_decided:
            await has_shown(cast.bot, channel, WITHDRAWN)
        await site.settled(await cast.bo.say(channel, f"{cast.at} yes", root))
    assert agent.choices == ["yes"] * is_decided


async def test_anothers_timer_stays_without_them_unless_it_is_about_them(office, any_site):
    site = any_site
    async with site.serving(Asker(), email=office.table()):
        for text in (f"later call jim{BO}", f"later call {BO}", "ask deploy"):
            await office.ask(text, subject=text[:5], cc=BO)
        await site.settled(ANN)
        assert (await site.report("forget", "--person", BO))["timers"] == 1
        assert counts(site) == [1, 2, 1]
        assert BO not in repr([rows(site, table) for table in NEW]).replace(f"jim{BO}", "")
        await site.report("forget", "--person", ANN)
        assert not site.holds(ANN)


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        *((text, True) for text in ("@bo", "ask @Bo.", "x\n@bo, then", {"@bo": 1}, [["(@bo)"]])),
        *((text, False) for text in ("@bob", "@bo.b", "@bo-b", "@bo:example.org", "a@bo", 7, None)),
    ],
)
def test_a_name_counts_only_as_a_word_of_its_own(text, is_named):
    assert mentions({"@bo"}, text) == is_named
