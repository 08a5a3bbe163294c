"""The outbox, the buttons, the error pages and the login, in headless Chromium."""

import asyncio
import re

import pytest
from selenium.webdriver import ActionChains

from tests.email.office import ANN, text
from tests.email.program import Program
from tests.mattermost.people import messages
from tests.operating.reviewing import reviewing
from tests.operating.site import TOKEN, Flaky, Site
from tests.operating.test_http import call
from tests.operating.test_inspector import MARKUP, browser, tab  # noqa: F401
from tests.support.waiting import eventually
from threadwise.app.web import outbox
from threadwise.domain.conversation.commands import FAILED

BOUNCE = (
    b"From: MAILER-DAEMON@example.org\r\nMessage-ID: <dsn@x>\r\nSubject: Undelivered Mail\r\n"
    b"Content-Type: multipart/report; report-type=delivery-status; boundary=b\r\n\r\n"
    b"--b\r\nContent-Type: text/rfc822-headers\r\n\r\nMessage-ID: %b\r\n--b--\r\n"
)
slow = pytest.mark.slow


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=slow)])
def site(request, tmp_path):
    return Site(tmp_path, request.getfixturevalue("url") if request.param == "postgres" else None)


def form_of(tab, button):
    """What a click sends, so that it can be sent again."""
    script = """const button = document.querySelector(arguments[0]);
                return Object.fromEntries(new FormData(button.form, button))"""
    return tab.browser.execute_script(script, button)


async def double_click(tab, selector):
    await tab._leave_by(selector, lambda it: ActionChains(tab.browser).double_click(it).perform())


@slow
async def test_every_failure_is_reached_and_retried_once_for_a_double_click(
    cast, site, tab, monkeypatch
):
    monkeypatch.setattr(outbox, "PAGE", 2)
    agent, chat = Flaky(), await cast.ann.direct_chat_with(cast.bot)
    async with site.serving(agent, mattermost=cast.table(), http=True):
        for words in (MARKUP, "two", "three"):
            await site.settled(await cast.ann.say(chat, words))
        await tab.open(f"{site.address}outbox?failed=0")
        await tab.enter("[name=token]", "wrong")
        await tab.enter("[name=token]", TOKEN)
        assert tab.texts(".asked p") == ["three", "two"]
        assert tab.texts(".asked bdi") == [cast.ann.username] * 2
        await tab.click("[rel=next]")
        assert (tab.texts(".asked p"), tab.texts("h1 small")) == ([MARKUP], ["3 to 3 of 3"])
        assert tab.texts("script, img, [rel=next]") == []

        job = form_of(tab, "[name=job]")["job"]
        await double_click(tab, "[name=job]")
        assert re.search("queued", *tab.texts("[role=status]"))
        await site.settled(job)
        assert len(agent.turns) == 4

        await tab.open(f"{site.address}outbox?failed=900")
        assert tab.texts(".asked p") == ["two"]
        await tab.click("[rel=prev]")
        await tab.click(".card [href^=conversation]")
        assert tab.texts(".tag.answer") == []
        assert tab.texts(".card:not(.ours) .tag.failed") == ["answer · direct · failed"] * 3
        await double_click(tab, "#hit [name=job]")
        assert re.search("queued", *tab.texts("[role=status]"))
        assert tab.texts("#hit:focus > .card .text") == [MARKUP]
        await site.settled(job)
    assert messages(await cast.bot.posts(chat)) == [FAILED] * 3


async def test_a_late_second_click_does_not_retry_what_has_failed_again(cast, site):
    agent = Flaky()
    async with site.serving(agent, mattermost=cast.table(), http=True), site.client() as client:
        post = await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "hello")
        await site.settled(post)
        _, page = await call(client, "GET", "outbox")
        form = dict(re.findall(r'name="(job|seen)" value="([^"]*)"', page))
        for words in ("queued for another try", "not queued twice"):
            async with client.post("retry", data=form) as response:
                assert (response.status, words in await response.text()) == (200, True)
            await site.settled(post)
    assert len(agent.turns) == 2


@slow
async def test_a_bounce_is_in_the_badge_and_names_its_question(office, site, tab):
    async with site.serving(email=office.table(), http=True):
        answer = await office.ask("where is it?")
        await office.deliver(BOUNCE % answer["Message-ID"].encode())
        await site.settled("<dsn@x>")
        await tab.log_in(site)
        assert tab.texts("nav .tag") == ["1"]
        await tab.click("nav [href=outbox]")
        assert tab.texts(".asked bdi, .asked p, .tag.bounced") == [
            *("turn · bounced", ANN, "where is it?")
        ]


@slow
async def test_a_draft_is_decided_once_for_a_double_click(site, office, cast, tab):
    async with reviewing(site, office, cast) as desk, site.client() as client:
        await desk.write(), await desk.write(subject="Other")
        await tab.log_in(site)
        await tab.click("nav [href=review]")
        for decision, other, fate in (
            ("send", "discard", "approved"),
            ("discard", "send", "discarded"),
        ):
            form = form_of(tab, f"[value={decision}]")
            await double_click(tab, f"[value={decision}]")
            assert fate in tab.texts("[role=status]")[0]
            assert (await call(client, "POST", "decide", data=form))[0] == 303
            refusal = f"That draft no longer waits ({fate}). Nothing was changed."
            contrary = form | {"decision": other}
            assert await call(client, "POST", "decide", data=contrary) == (409, refusal)
        await office.sent(1)
    assert [text(mail) for mail in desk.mails] == ["draft 1 <b>"]


@slow
@pytest.mark.parametrize("vanishes_first", [False, True])
async def test_a_draft_is_placed_and_then_sent_by_hand(office, site, tab, vanishes_first):
    person = Program(office)

    async def says(words, reference=ANN):
        async def probe():
            return words in (out := (await site.run("why", reference)).out) and out

        return await eventually(probe, 20)

    async with site.serving(email=office.table(review="drafts", poll_seconds=0.1), http=True):
        await office.deliver(office.write())
        (draft,) = await person.drafts(1)
        await tab.log_in(site)
        await tab.click("nav [href=outbox]")
        assert tab.texts(".card .tag") == ["draft · done"]
        assert "placed in the drafts folder" in tab.texts("dt")
        assert "delivered" not in await says("placed in the drafts folder", tab.texts("dd")[-1])

        if vanishes_first:
            await person.delete(draft)
            await says("was discarded")
        await person.save("Sent", person.edited(draft, "In my own words"))
        out = await says("its draft was sent by hand")
        assert (": sent by hand" in out, "cancelled" in out) == (True, False)
        await tab.open(site.address)
        await tab.click("a.card")
        assert "turn · sent by hand" in tab.texts(".tag")


@slow
async def test_an_error_page_leads_on(cast, site, tab):
    async with site.serving(mattermost=cast.table(), http=True):
        await tab.log_in(site)
        for link, words in [
            ("conversation?of=999", "no such conversation"),
            ("outbox?failed=x", "must be a whole number"),
            ("retry", "no page at this address"),
            ("some/where/else", "no page at this address"),
        ]:
            await tab.open(site.address + link)
            assert words in tab.texts("[role=alert]")[0]
            await tab.click("nav [href$=outbox]")
            assert tab.browser.current_url == f"{site.address}outbox"


async def test_a_login_leads_back_to_its_link_and_nowhere_else(cast, tmp_path):
    site = Site(tmp_path)
    async with site.serving(mattermost=cast.table(), http=True), site.client(None) as client:
        assert 'name="next" value="?q=a%26b"' in (await call(client, "GET", "?q=a%26b"))[1]
        status, page = await call(client, "GET", "nowhere", headers={"Accept": "text/html"})
        assert (status, "<nav>" in page, "mattermost" in page) == (404, True, False)

        async def after(link):
            form = {"token": TOKEN, "next": link}
            async with client.post("login", data=form, allow_redirects=False) as response:
                return response.headers["Location"]

        for link in ("", "outbox", "conversation?of=7&at=9", "?q=a%26b"):
            assert await after(link) == f"./{link}"
        elsewhere = ("//x.invalid", "/x.invalid", "https://x.invalid", "\\\\x.invalid", "../other")
        odd = ("%2e%2e/other", "javascript:1", "outbox\n", "?\r\nSet-Cookie: a=b", "?é")
        assert set(await asyncio.gather(*map(after, elsewhere + odd))) == {"./"}
