"""In headless Chromium. Its driver blocks, so it is steered from a thread."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from selenium.common import WebDriverException
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait

from tests.email.office import ANN, BO, text
from tests.operating.reviewing import reviewing
from tests.operating.site import TOKEN, Flaky
from tests.support.browser import chromium, prefer
from threadwise.app.web import inspector as pages

MARKUP = '<script>document.title = "ran"</script><img src=x onerror=alert(1)> "&amp; {{ 7 * 7 }}'


class Tab:
    def __init__(self, browser):
        self.browser = browser

    async def log_in(self, site):
        await self.open(site.address)
        await self.enter("[name=token]", TOKEN)

    async def open(self, address):
        await asyncio.to_thread(self.browser.get, address)

    async def click(self, selector):
        await self._leave_by(selector, lambda element: element.click())

    async def enter(self, selector, words):
        await self._leave_by(selector, lambda field: (field.clear(), field.send_keys(words + "\n")))

    async def _leave_by(self, selector, action):
        def leave():
            action(element := self.browser.find_element("css selector", selector))
            # Asked while the page is being replaced, chromedriver gives an "unknown error".
            WebDriverWait(self.browser, 30, 0.05, [WebDriverException]).until(staleness_of(element))

        await asyncio.to_thread(leave)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return self.browser.execute_script(script, selector)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    return Tab(browser)


async def test_a_thread_is_found_and_drawn_with_its_verdicts(cast, site, tab):
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table(), http=True):
        root = await cast.ann.say(channel, f"{cast.at} the release")
        await cast.cy.say(channel, "zebra", root)
        await site.settled(await cast.bo.say(channel, "which one?", root))
        await site.settled(await cast.bo.say(channel, f"{cast.at} lunch"))

        await tab.open(site.address)
        await tab.enter("[name=token]", "wrong")
        assert tab.texts("[role=alert]") == ["That is not the token."]
        await tab.enter("[name=token]", TOKEN)
        tab.browser.get_log("browser")
        assert tab.texts("a.card .head bdi") == ["lunch", "the release"]
        for query in ("WHICH", f"{cast.url}/team/pl/{root}", "sender not allowed"):
            await tab.enter("[name=q]", query)
            assert len(tab.texts("a.card")) == 1, query
        await tab.click("a.card")

        hit = tab.browser.find_element("id", "hit")  # it holds its replies too
        assert hit.value_of_css_property("outline-style") == "none"
        assert tab.texts(".tree > li > .card .tag") == ["answer · mention"]
        assert tab.texts(".tree > li > ul > li > .card .head bdi") == [
            "bot",
            cast.cy.username,
            cast.bo.username,
        ]
        assert tab.texts(".text") == [
            "the release",
            "re: the release",
            "which one?",
            "re: which one?",
        ]
        assert "ignore · sender not allowed" in tab.texts(".tag")
        assert f"mattermost/thread/{channel}/{root}" in tab.texts("dd")

        backgrounds = set()
        for scheme in ("light", "dark"):
            prefer(tab.browser, scheme)
            body = tab.browser.find_element("tag name", "body")
            backgrounds.add(body.value_of_css_property("background-color"))
        assert len(backgrounds) == 2
        log = tab.browser.get_log("browser")  # it would tell of a blocked style or request
        assert [line for line in log if line["level"] != "INFO"] == []

        await tab.click("[action=logout] button")
        await tab.open(f"{site.address}outbox")
        assert tab.texts("button") == ["Log in"]


async def test_markup_stays_text(office, site, tab):
    async with site.serving(email=office.table(), http=True):
        office.outgoing.data_replies = [f"554 {MARKUP}"]
        await office.deliver(office.write(MARKUP, subject=MARKUP))
        await site.settled(ANN)
        await tab.log_in(site)
        await tab.enter("[name=q]", MARKUP)
        assert (tab.texts("h1 bdi"), tab.texts("script, img")) == ([MARKUP], [])
        await tab.click("a.card")
        assert tab.texts(".text") == [MARKUP, f"re: {MARKUP}"]
        assert f"Re: {MARKUP}" in tab.texts("dd")
        assert tab.texts(".error") == [f"not delivered: SMTP 554 {MARKUP}"]
        assert tab.texts("script, img") == []


async def test_a_failed_send_has_a_retry_button(office, site, tab):
    office.outgoing.rcpt_replies = {BO: ["550 No such user"]}
    async with site.serving(email=office.table(), http=True) as gateway:
        await site.settled(send := await gateway.send("Disk full", to=BO))
        await tab.log_in(site)
        await tab.click("[href=outbox]")
        assert "550 No such user" in tab.texts(".error")[0]
        await tab.click("[action=retry] button")
        await site.settled(send)
        await tab.click("[href=outbox]")
        assert tab.texts(".card .tag") == ["send · done"]
    assert [text(mail) for mail in office.outgoing.mails] == ["Disk full"]


async def test_a_form_on_another_site_does_nothing_and_our_own_does(cast, site, tab):
    agent = Flaky()
    async with site.serving(agent, mattermost=cast.table(), http=True):
        post = await cast.ann.say(await cast.ann.direct_chat_with(cast.bot), "hello")
        (turn,) = (await site.settled(post))["jobs"]
        form = f"""<form method=post action={site.address}retry>
                   <button name=job value={turn["id"]}>Go</button></form>"""

        async def page(_):
            return web.Response(text=form, content_type="text/html")

        (other := web.Application()).router.add_get("/", page)
        await tab.log_in(site)
        async with Server(other) as server:
            # Another port gets the cookie sent along, and another host does not.
            for host, refusal in (("127.0.0.1", "not from here"), ("localhost", "Log in")):
                await tab.open(f"http://{host}:{server.port}/")
                await tab.click("button")
                assert refusal in tab.texts("body")[0]
        assert (await site.settled(post))["jobs"] == [turn]

        agent.is_mended = True
        await tab.open(site.address)
        await tab.click("a.card")
        await tab.click("[action^=retry] button")
        assert tab.texts(".text")[0] == "hello"  # it leads back to the conversation
        assert (await site.settled(post))["jobs"][0]["state"] == "done"


async def test_long_lists_go_on_over_pages(cast, site, tab, monkeypatch):
    monkeypatch.setattr(pages, "PAGE", 2)
    monkeypatch.setattr(pages, "MESSAGES_SHOWN", 2)
    channel = await cast.channel()
    async with site.serving(mattermost=cast.table(), http=True):
        root = await cast.ann.say(channel, f"{cast.at} one")
        for words, thread in (("two", root), ("three", root), ("four", ""), ("five", "")):
            await site.settled(await cast.ann.say(channel, f"{cast.at} {words}", thread))
        await tab.log_in(site)
        assert tab.texts("a.card .head bdi") == ["five", "four"]
        await tab.click("[href*=before]")
        assert tab.texts("a.card .head bdi") == ["one"]
        await tab.click("a.card")
        assert tab.texts(".card:not(.ours) .text") == ["two", "three"]
        await tab.click("[href*=until]")
        assert tab.texts(".card:not(.ours) .text") == ["one"]


async def test_drafts_are_shown_whole_and_decided_once_and_a_session_is_paused(
    site, office, cast, tab
):
    async with reviewing(site, office, cast) as desk, site.client(token=None) as http:
        first, second = await desk.write(MARKUP, cc=BO), await desk.write(subject="Other")
        await tab.log_in(site)
        await tab.click("nav [href=review]")
        assert tab.texts(".letter") == ["draft 1 <b>", "draft 2 <b>"]
        assert tab.texts(".draft dd")[:3] == [ANN, BO, "Re: Plan"]
        assert tab.texts(".draft a") == ["report.txt"] * 2

        await http.post("login", data={"token": TOKEN})
        download = await http.get(f"draft-file?draft={first['id']}&number=0")
        assert (await download.read(), download.content_disposition.type) == (
            b"figures",
            "attachment",
        )
        unsigned = {"draft": second["id"], "decision": "send", "session": second["session"]}
        for route in ("decide", "pause", "resume"):
            assert (await http.post(route, data=unsigned)).status == 403

        await tab.click("[value=send]")
        await tab.click("[value=discard]")
        assert [text(mail) for mail in await office.sent(1)] == ["draft 1 <b>"]
        assert (await desk.job(second))["draft"]["state"] == "discarded"
        await tab.enter("[name=session]", first["session"])
        assert tab.texts(".pause dd") == ["operator", first["session"]]
        await tab.click(".pause button")
        assert tab.texts(".absent") == ["No draft is waiting.", "No session is paused."]
