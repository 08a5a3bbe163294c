"""Renaming an account or the configuration file."""

import asyncio
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.email.office import text
from tests.formats.saving import FOLDER
from tests.mattermost.people import messages
from tests.operating.site import Site
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import HandOver, Question, State
from threadwise.adapters.store.schema import MIGRATIONS, TABLES
from threadwise.adapters.store.settings import StoreSettings
from threadwise.domain.routing.pauses import quotes_of

COMMAND = "`threadwise rename mattermost work`"
AT_ONCE = {"shutdown_grace_seconds": 0}


async def counting(turn):
    if turn.message.text == "deploy":
        yield Question("Sure?")
    count = (turn.state or {}).get("count", 0) + 1
    yield State({"count": count})
    yield f"{turn.trigger} {turn.message.text.strip()}, number {count}"


async def warnings(site):
    """As `check` and `status` both give them."""
    findings = (await site.run("check", "--json")).json["findings"]
    found = [f"{f['detail']}; {f['fix']}" for f in findings if f["topic"].endswith(" name")]
    shown = await site.run("status")
    assert all(warning in shown.out + shown.err for warning in found)
    assert found or "was renamed" not in shown.out + shown.err
    return found


@pytest.mark.slow
async def test_what_waited_carries_on_under_the_new_name(cast, any_site):
    site, began = any_site, asyncio.Event()

    async def hanging(turn):
        if turn.message.text == "slow":
            began.set()
            await asyncio.Future()
        async for output in counting(turn):
            yield output

    ann, bo = [await each.direct_chat_with(cast.bot) for each in (cast.ann, cast.bo)]
    channel = await cast.channel()
    async with site.serving(hanging, mattermost=cast.table(), limits=AT_ONCE):
        root = await cast.ann.say(channel, f"{cast.at} one")
        await cast.ann.say(ann, "deploy")
        await asyncio.gather(cast.bot.has_posted(channel, 1), cast.bot.has_posted(ann, 1))
        await cast.bo.say(bo, "slow")
        await began.wait()
        site.configure(mattermost=cast.table(name="work"))
        refused = await site.run("rename", "mattermost", "work")
        assert (refused.code, "stop it first" in refused.err) == (1, True)
    await cast.ann.say(channel, "mattermost/thread/two", thread=root)
    await cast.bo.say(bo, "next")

    (warning,) = await warnings(site)
    assert COMMAND in warning
    assert "work that waits" in warning
    assert (await site.run("rename", "mattermost", "work")).code == 0
    assert await warnings(site) == []

    async with site.serving(counting):
        await cast.ann.say(ann, "yes")
        assert messages(await cast.bot.has_posted(ann, 2))[1] == "choice yes, number 1"
        follow_up = messages(await cast.bot.has_posted(channel, 2))[1]
        assert follow_up == "message mattermost/thread/two, number 2"
        queued = messages(await cast.bot.has_posted(bo, 2))
        assert queued == ["message slow, number 1", "message next, number 2"]


async def test_a_run_under_the_new_name_is_warned_of_and_made_good(cast, any_site, caplog):
    site, channel = any_site, await cast.channel()
    chat = await cast.ann.direct_chat_with(cast.bot)
    async with site.serving(counting, mattermost=cast.table()):
        root = await cast.ann.say(channel, f"{cast.at} one")
        await site.settled(root)
        await site.settled(await cast.ann.say(chat, "before"))
    await cast.ann.say(channel, "skipped", thread=root)
    async with site.serving(counting, mattermost=cast.table(name="work")):
        await site.settled(await cast.ann.say(chat, "under the new name"))
    assert COMMAND in caplog.text
    assert COMMAND in (await warnings(site))[0]

    assert "Both names" in (await site.run("rename", "mattermost", "work")).out
    async with site.serving(counting):
        await site.settled(await cast.ann.say(chat, "after"))
        assert messages(await cast.bot.has_posted(channel, 2))[1:] == ["message skipped, number 2"]
    said = [each.split(",")[0] for each in messages(await cast.bot.posts(chat))]
    assert said == ["message before", "message under the new name", "message after"]


@pytest.mark.slow
async def test_a_mail_thread_and_its_pause_carry_on(office, any_site):
    site, turns = any_site, []

    async def agent(turn):
        turns.append(turn)
        yield HandOver("email/thread is hard") if len(turns) == 1 else "back"

    first = office.write("help")
    async with site.serving(agent, email=office.table()):
        await office.deliver(first)
        await eventually(lambda: turns)
        await site.settled(turns[0].message.id)
    site.configure(email=office.table(name="desk"))
    assert (await site.run("rename", "email", "desk")).code == 0
    (pause,) = (await site.run("status", "--json")).json["paused"]
    assert pause["session"] == "desk" + turns[0].session.removeprefix("email")
    assert pause["note"] == "email/thread is hard"
    async with site.serving(agent):
        await site.report("resume", pause["session"])
        await office.deliver(office.write("again", references=turns[0].message.id))
        await eventually(lambda: any("back" in text(m) for m in office.outgoing.mails))
    assert [turn.session for turn in turns[1:]] == [pause["session"]]
    assert turns[1].history[0].text == "help"


async def test_every_trace_of_the_old_names_goes_and_nothing_else_changes(tmp_path):
    def rows():
        with closing(sqlite3.connect(tmp_path / "state.db")) as state:
            return {t: sorted(map(repr, state.execute(f"SELECT * FROM {t}"))) for t in TABLES}

    shutil.copy(FOLDER / f"{len(MIGRATIONS)}.db", tmp_path / "state.db")
    store, before = StoreSettings.at(tmp_path), rows()
    names = [account.name for account in await store.stored_accounts()]
    for name in names:
        await store.rename(name, f"{name}_2", 30)
    renamed = repr(rows())
    assert not re.findall(rf""".{{30}}['"/ ](?:{"|".join(names)})(?:['"/]|%2F| {{)""", renamed)
    assert quotes_of("email_2/thread/ann@example.org/<1@example.org>") in renamed
    for name in names:
        await store.rename(f"{name}_2", name, 30)
    assert rows() == before


@pytest.mark.slow
async def test_what_cannot_be_carried_over_is_refused(cast, site):
    async def refusal(old, new):
        result = await site.run("rename", old, new)
        assert result.code
        return result.err

    site.configure(mattermost=cast.table())
    assert "has not run yet" in await refusal("old", "mattermost")
    async with site.serving():
        assert "still configured" in await refusal("mattermost", "work")
        assert "none is named 'work'" in await refusal("old", "work")
    assert "no account 'old', only: mattermost" in await refusal("old", "mattermost")

    began = asyncio.Event()

    async def hanging(turn):
        began.set()
        await asyncio.Future()

    async with site.serving(hanging, mattermost=cast.table(name="work"), limits=AT_ONCE):
        await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "hi")
        await began.wait()
    assert "not finished (1)" in await refusal("mattermost", "work")
    with site.database() as state:
        state.execute("UPDATE accounts SET heard_at = 1 WHERE name = 'mattermost'")
    assert "answered twice" in await refusal("mattermost", "work")


@pytest.mark.slow
async def test_an_account_that_was_removed_on_purpose_is_left_in_peace(cast, any_site):
    site, other = any_site, cast.table(name="other", token=cast.cy.token, allow=["bo"])
    site.configure(**{"[mattermost]": cast.table(), "[mattermost ]": other})
    async with site.serving():
        pass
    async with site.serving(mattermost=cast.table()):
        await site.settled(await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "hi"))
        assert await warnings(site) == []
    assert "at the same time" in (await site.run("rename", "other", "mattermost")).err


async def test_a_renamed_file_is_noticed_but_a_second_one_is_not(cast, site, caplog):
    async with site.serving(mattermost=cast.table()):
        first = site.config
    site.config = shutil.copy(first, site.directory / "bot.toml")
    assert await warnings(site) == []
    first.unlink()
    fix = 'set directory = "threadwise-state" under [store]'
    assert fix in (await warnings(site))[0]
    async with site.serving():
        assert fix in caplog.text
        assert fix in (await warnings(site))[0]
    site.config.write_text(f'{site.config.read_text()}\n[store]\ndirectory = "threadwise-state"')
    assert await warnings(site) == []


@pytest.mark.slow
async def test_a_gateway_of_other_accounts_is_neither_suspected_nor_in_the_way(cast, url, tmp_path):
    site = Site(tmp_path, url)
    async with serving(echo, cast.account(name="other", token=cast.cy.token), store=url):
        site.configure(mattermost=cast.table())
        assert await warnings(site) == []
        async with site.serving():
            pass
        site.configure(mattermost=cast.table(name="work"))
        assert (await site.run("rename", "mattermost", "work")).code == 0
