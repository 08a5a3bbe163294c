"""The inspector's list, search and threads, in headless Chromium and on both databases."""

import asyncio
import re
import shutil

import pytest

from tests.email.office import ANN, BO
from tests.formats.saving import FOLDER
from tests.operating.site import TOKEN, Site
from tests.operating.test_inspector import browser, tab  # noqa: F401
from tests.support.waiting import eventually
from threadwise import File
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.migrate import move
from threadwise.adapters.store.records import index
from threadwise.adapters.store.settings import StoreSettings
from threadwise.app.web import indexing, inspector

TITLES = "a.card .head bdi"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def site(request, tmp_path):
    return Site(tmp_path, request.getfixturevalue("url") if request.param == "postgres" else None)


async def agent(turn):
    if "fails" in turn.message.text:
        raise RuntimeError("the model is away")
    if "hangs" in turn.message.text:
        await asyncio.Future()
    return "noted"


def is_indexed(site, term):
    """Without asking the inspector, which would bring the index up to date."""
    with site.database() as database:
        if site.url:
            return term in repr(database.execute("SELECT * FROM search_documents").fetchall())
        database.execute("INSERT INTO search_index (search_index) VALUES ('integrity-check')")
        return bool(database.execute("SELECT rowid FROM search_index(?)", [term]).fetchall())


def is_in_view(tab, selector):
    script = """const {top} = document.querySelector(arguments[0]).getBoundingClientRect();
                return scrollY > 0 && top >= 0 && top <= innerHeight + 1"""
    return tab.browser.execute_script(script, selector)


@pytest.mark.slow
async def test_a_long_thread_is_one_row_and_a_hit_lands_on_its_message(
    cast, site, tab, monkeypatch
):
    monkeypatch.setattr(inspector, "PAGE", 1)
    monkeypatch.setattr(inspector, "MESSAGES_SHOWN", 6)
    channel = await cast.channel()
    async with site.serving(
        agent, mattermost=cast.table(), http=True, limits={"history_length": 2}
    ):
        root = await cast.ann.say(channel, f"{cast.at} Привет, Zebra")
        await site.settled(await cast.bo.say(channel, f"{cast.at} another zebra"))
        for number in range(11):
            last = await cast.bo.say(channel, "it fails" if number == 2 else "more", root)
        await site.settled(last)
        await tab.log_in(site)
        for query in ("", "zebr"):
            await tab.enter("[name=q]", query)
            assert tab.texts(TITLES) == ["Привет, Zebra"]
            assert "12 messages in a thread" in tab.texts(".about")[0]
            await tab.click("[href*=before]")
            assert (tab.texts(TITLES), tab.texts("[href*=before]")) == (["another zebra"], [])

        await tab.enter("[name=q]", "FAILS")
        await tab.click("a.card")
        assert tab.texts(".hit > .card .text") == ["it fails"]
        assert is_in_view(tab, "#hit")
        await tab.click("[href*=since]")
        assert tab.texts("[href*=since]") == []

        await tab.enter("[name=q]", "")
        await tab.click("a.card")
        assert is_in_view(tab, "#end")
        await tab.click("[href*=until]")
        assert (len(tab.texts(".card:not(.ours)")), tab.texts("[href*=until]")) == (6, [])


@pytest.mark.slow
async def test_a_mail_is_shown_whole_and_its_copied_reader_can_be_forgotten(office, site, tab):
    words = "word " * 1000 + "finale"
    async with site.serving(agent, email=office.table(), http=True) as gateway:
        files = [File("budget.csv", b"1", "text/csv")]
        await office.ask(words, subject="Quarterly plan", cc=BO, files=files)
        await office.deliver(office.write("spam", sender="eve@example.net", subject="Lottery"))
        await site.settled("eve@example.net")
        await site.settled(ANN)
        for query in ("QUARTERLY", BO, "xample.org ann", "finale", "budget.csv", "noted"):
            assert await site.found(query) == ["Quarterly plan"], query
        assert not site.holds("Lottery")
        await office.ask("untitled words", subject="")
        assert await site.found("untitled") == ["untitled words"]
        await tab.log_in(site)
        await tab.enter("[name=q]", "finale")
        await tab.click("a.card")
        assert tab.texts(".heading dd") == [ANN, office.bot, BO, "Quarterly plan", "budget.csv"]
        assert tab.texts(".text")[0].startswith(words)

        await site.report("forget", "--person", BO)
        assert not site.holds(BO)
        assert (await site.found(BO), await site.found("plan")) == ([], ["Quarterly plan"])

        await site.settled(send := await gateway.send("Disk full", to=ANN))
        for query in (send, "disk"):
            await tab.enter("[name=q]", query)
            assert tab.texts(".ours .text") == ["Disk full"]


async def test_search_takes_names_parts_other_cases_and_unanswered_words(cast, site):
    channel = await cast.channel()
    name = (await cast.ann.call("GET", f"channels/{channel}"))["display_name"]
    async with site.serving(agent, mattermost=cast.table(), http=True):
        root = await cast.ann.say(channel, f"{cast.at} Привет 東京都庁")
        await site.settled(await cast.bo.say(channel, "this fails", root))
        await cast.bo.say(channel, "that hangs", root)
        await site.settled(await cast.cy.say(channel, "stranger", root))
        for query in ("пРИВ", "京都", cast.ann.username[1:], name, "fails", "model away", "hangs"):
            assert await site.found(query) == ["Привет 東京都庁"], query
        for query in ("stranger", "привет nothing", "'\":* & ! (", "\0%", "NEAR(x OR", "я" * 500):
            assert await site.found(query) == [], query
        assert not is_indexed(site, "hangs")
        await site.settled(await cast.bo.say(channel, "!stop", root))


async def test_an_edit_that_adds_the_mention_is_not_counted_as_a_message(cast, site):
    channel = await cast.channel()
    async with site.serving(agent, mattermost=cast.table(), http=True), site.client() as http:
        root = await cast.ann.say(channel, "forgot")
        await cast.ann.call("PUT", f"posts/{root}/patch", {"message": f"{cast.at} forgot"})
        await cast.bot.has_posted(channel, 1)
        page = await (await http.get("")).text()
    assert re.findall(r"(\d+) messages?\s+in a thread", page) == ["1"]


async def test_words_leave_the_index_with_the_store(cast, site):
    channel = await cast.channel()
    table = cast.table(ambient_channels=[channel])
    limits = {"history_length": 2, "agent_attempts": 1}
    async with site.serving(agent, mattermost=table, http=True, limits=limits):
        posts = {}
        for word in ("deleted", "reworded", "cleared", "deletedfails", "erased"):
            posts[word] = await cast.ann.say(channel, f"{cast.at} xq{word}")
        posts["overheard"] = await cast.bo.say(channel, "xqoverheard")
        await site.settled(await cast.ann.say(channel, "xqtrimmed", posts["erased"]))
        for post in posts.values():
            await site.settled(post)
        words = [f"xq{word}" for word in (*posts, "trimmed")]
        await site.found("xq")
        assert all(is_indexed(site, word) for word in words)

        await cast.ann.call("DELETE", f"posts/{posts['deleted']}")
        await cast.ann.call("DELETE", f"posts/{posts['deletedfails']}")
        await cast.ann.call("PUT", f"posts/{posts['reworded']}/patch", {"message": "new title"})
        await cast.bo.call("PUT", f"posts/{posts['overheard']}/patch", {"message": "amended"})
        await site.settled(await cast.ann.say(channel, "!reset", posts["cleared"]))
        await site.settled(await cast.ann.say(channel, "next", posts["erased"]))
        assert [word for word in words if is_indexed(site, word)] == ["xqerased"]
        # The history keeps what the agent was given, and an edit does not change that.
        assert await site.found("xq") == ["xqerased", "new title"]
        assert len(await site.found("amended")) == 1

        await site.report("forget", "--person", cast.ann.id)
        assert not any(site.holds(word[2:]) for word in ("xqerased", "xqreworded", "xqtrimmed"))
        assert await site.found("xq") == []


@pytest.mark.slow
async def test_edits_and_deletions_are_marks_and_not_messages(cast, site, tab):
    channel = await cast.channel()
    name = (await cast.ann.call("GET", f"channels/{channel}"))["display_name"]
    async with site.serving(agent, mattermost=cast.table(), http=True):
        root = await cast.ann.say(channel, "unheard")
        edited = await cast.ann.say(channel, f"{cast.at} one", root)
        await site.settled(deleted := await cast.ann.say(channel, "two", root))
        await cast.ann.call("PUT", f"posts/{edited}/patch", {"message": "uno"})
        await cast.ann.call("DELETE", f"posts/{deleted}")
        await site.settled(await cast.ann.say(channel, "three", root))
        await tab.log_in(site)
        assert tab.texts(TITLES) == ["uno", name]
        await tab.click("a.card")
        assert "4 messages" in tab.texts(".about")[0]
        assert (tab.texts(".change"), tab.texts(".about bdi")[0]) == (["edited", "deleted"], name)


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2])
async def test_an_older_state_is_indexed_in_pages(cast, site, tmp_path, number, monkeypatch):
    monkeypatch.setattr(index, "PAGE_DOCUMENTS", 1)
    monkeypatch.setattr(indexing, "PAGES_BEFORE_A_SEARCH", 1)
    (folder := tmp_path / ("old" if site.url else "threadwise-state")).mkdir()
    shutil.copy(FOLDER / f"{number}.db", folder / "state.db")
    if site.url:
        await move(folder, StoreSettings.at(site.url).database(clock := SystemClock()), clock)
    async with (
        site.serving(mattermost=cast.table(name="other"), http=True),
        site.client(None) as http,
    ):
        await http.post("login", data={"token": TOKEN})

        async def is_complete():
            return "catching up" not in await (await http.get("?q=ann")).text()

        assert not await is_complete()
        await eventually(is_complete, 30)
        assert len(await site.found("out of order")) == 3
