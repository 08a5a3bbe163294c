"""What an operator sees of drafts, and does about them."""

import asyncio

import pytest

from tests.email.office import ANN, BO, attachments, text
from tests.email.program import Program
from tests.operating.reviewing import Writer, reviewing
from tests.operating.site import Site
from tests.operating.test_forget_waiting import rows
from tests.released.a0df553.dict_store import DictStore
from tests.support.agents import echo
from tests.support.running import serving
from tests.support.waiting import eventually
from threadwise import ConfigError, Gateway, HandOver
from threadwise.adapters.store.settings import StoreSettings
from threadwise.app.cli.terminal import job_lines
from threadwise.app.operations.repairs import forget
from threadwise.app.operations.reports import why
from threadwise.ports.transport import AccountRefused
from threadwise.testing import MemoryAccount


async def decide(site, draft, decision):
    fields = {"draft": draft["id"], "decision": decision}
    async with site.client() as http, http.post("decide", data=fields) as response:
        return response.status


async def test_status_why_metrics_and_replay_follow_a_draft(site, office, cast):
    async with reviewing(site, office, cast) as desk:
        first = await desk.write(cc=BO)
        assert first["headers"] == {"To": ANN, "Cc": BO, "Subject": "Re: Plan"}
        mail = next(a for a in (await site.report("status"))["accounts"] if a["name"] == "email")
        backlog = ("waiting_deliveries", "lag_seconds", "open_questions", "timers")
        assert ([mail[name] for name in backlog], mail["waiting_drafts"]) == ([0] * 4, 1)
        assert f"{first['id']}  on email, for " in (await site.run("status")).out
        async with site.client() as http, http.get("metrics") as response:
            assert 'threadwise_waiting_drafts{account="email"} 1' in await response.text()
        await desk.reply(first, "shorter")
        second = await desk.shown()
        assert (await desk.job(second))["draft"]["state"] == "waiting"
        await desk.reply(second, "send")
        await office.sent(1)
        await desk.reply(second, f"{cast.at} thanks")
        await office.deliver(office.write("!help"))
        await eventually(lambda: _has_withheld(site), 30)
        told = (await site.run("why", ANN)).out
        for words in ("to be rewritten by bo", "after a correction: done", "was approved by bo"):
            assert words in told
        assert "nothing to say" not in told
        assert [each["changed"] for each in (await site.report("replay"))["accounts"]] == [[], []]


async def test_the_inspector_does_not_say_that_a_hand_overs_draft_waits(site, office):
    async def agent(turn):
        yield "A colleague will write."
        yield HandOver("wants a refund")

    async def page():
        async with site.client() as http, http.get("review") as response:
            return "A colleague will write." in (html := await response.text()) and html

    async with site.serving(agent, email=office.table(review="drafts"), http=True):
        await office.deliver(office.write())
        assert "only after a resume" not in await eventually(page, 30)


async def test_the_inspector_sends_a_draft_of_the_folder_once_and_takes_it_out(site, office):
    person = Program(office)
    async with site.serving(Writer(), email=office.table(review="drafts"), http=True):
        await office.deliver(office.write(cc=BO))
        (shown,) = await person.drafts(1)
        (draft,) = (await site.report("status"))["drafts"]
        assert [await decide(site, draft, "send") for _ in range(2)] == [200, 409]
        await person.drafts(0)
        (sent,) = await office.sent(1)
    assert (sent.recipients, text(sent)) == ([ANN, BO], text(shown))
    assert attachments(sent) == attachments(shown) == {"report.txt": b"figures"}


async def test_without_a_review_channel_a_failure_is_in_status_alone(site, office):
    agent = Writer()
    agent.is_broken = True
    async with site.serving(agent, email=office.table(review="drafts")):
        await office.deliver(office.write())
        await site.settled(ANN)
        assert "out of order" in (await site.run("status")).out
    assert (office.outgoing.mails, await Program(office).mails("Drafts")) == ([], [])


async def _has_withheld(site):
    return "a notice to the sender was withheld" in (await site.run("why", ANN)).out


async def test_retry_reviews_a_failed_turn_and_sends_what_was_approved(site, office, cast):
    async with reviewing(site, office, cast) as desk:
        desk.agent.is_broken = True
        await office.deliver(office.write())
        assert (await site.settled(ANN))["jobs"][0]["is_withheld"]
        desk.agent.is_broken = False
        await site.report("retry", "--all")
        draft = await desk.shown()
        assert desk.mails == []
        office.outgoing.data_replies.append("554 no")
        assert await decide(site, draft, "send") == 200
        assert (await site.settled(ANN))["jobs"][0]["state"] == "failed"
        await site.report("retry", "--all")
        (sent,), (refused,) = await office.sent(1), office.outgoing.refused_data
        assert (text(sent), attachments(sent)) == ("draft 2 <b>", {"report.txt": b"figures"})
        assert (sent["Message-ID"], len(desk.agent.turns)) == (refused["Message-ID"], 2)


@pytest.mark.slow
async def test_two_gateways_and_a_reviewer_decide_at_once(tmp_path, url, office, cast):
    (tmp_path / "other").mkdir()
    site, other = Site(tmp_path, url), Site(tmp_path / "other", url)
    async with reviewing(site, office, cast) as desk:
        where = {"review": "chat", "review_account": "mattermost", "review_channel": desk.channel}
        tables = {"email": office.table(**where), "mattermost": cast.table()}
        async with other.serving(desk.agent, **tables, http=True):
            approved = 0
            for number in range(8):
                draft = await desk.write(subject=f"Race {number}")

                async def after(seconds, *arguments):
                    await asyncio.sleep(seconds)
                    return await decide(*arguments)

                _, *statuses = await asyncio.gather(
                    desk.reply(draft, "send"),
                    after(number / 200, site, draft, "send"),
                    after(number / 200, other, draft, "discard" if number % 2 else "send"),
                )
                await site.settled(draft["id"])
                job = await desk.job(draft)
                assert statuses.count(200) == (job["draft"]["by"] == "operator")
                assert (job["state"] == "done") == (job["draft"]["state"] == "approved")
                approved += job["state"] == "done"
    assert len(desk.mails) == approved


@pytest.mark.parametrize(
    "whom",
    ["customer", *(pytest.param(each, marks=pytest.mark.slow) for each in ("session", "copied"))],
)
async def test_a_forgotten_draft_never_leaves_and_nothing_stays_of_it(any_site, office, cast, whom):
    site = any_site
    async with reviewing(site, office, cast) as desk:
        await desk.reply(await desk.write("zebra", cc=BO), "discard")
        await desk.reply(await desk.write("zebra", cc=BO), "giraffe")
        draft = await desk.shown()
        people = {"customer": ANN, "copied": BO}
        what = ("--person", people[whom]) if whom in people else ("--session", draft["session"])
        await site.report("forget", *what)
        assert (await desk.drafts(), await decide(site, draft, "send")) == ([], 409)
        assert "held" not in repr(rows(site, "jobs"))
        assert not site.holds(people.get(whom, "giraffe"))
        assert not site.holds("draft 3")
        await desk.reply(draft, "send")
    assert desk.mails == []


@pytest.mark.slow
async def test_a_forgotten_draft_leaves_the_drafts_folder(site, office):
    def count():
        return office.look("Drafts", lambda imap: len(imap.search(None, "UNDELETED")[1][0].split()))

    async def is_gone():
        return await count() == 0

    async with site.serving(Writer(), email=office.table(review="drafts")):
        await office.deliver(office.write("zebra"))
        await eventually(count, 30)
        await site.settled((await site.settled(ANN))["session"])
        await site.report("forget", "--person", ANN)
        await eventually(is_gone, 30)
        assert not site.holds(ANN)


async def test_a_customers_draft_leaves_a_session_that_others_share(tmp_path):
    chat = MemoryAccount("mattermost")
    where = {"review_account": chat.name, "review_channel": chat._server.dialect.channel("desk")}
    mailbox = MemoryAccount("email", review="chat", session_key=lambda *_: "everyone", **where)
    site = Site(tmp_path)
    state = tmp_path / "threadwise-state"
    async with (
        serving(echo, mailbox, chat, store=state),
        StoreSettings.at(state).open_records() as records,
    ):
        mailbox.say("ann", "zebra")
        mailbox.say("bo", "giraffe")
        await eventually(lambda: len(chat.sent) == 4)
        await forget(records, None, ANN, dry_run=False)
        assert [draft.sender for draft in await records.waiting_drafts(9)] == [BO]
        assert not site.holds(ANN)
        assert "zebra" not in repr([rows(site, table) for table in ("jobs", "steps", "timers")])


async def test_why_tells_of_a_draft_that_was_sent_by_hand(tmp_path):
    mailbox = MemoryAccount("email", review="drafts")

    async def told():
        (message,) = (await why(records, ANN, 1))["messages"]
        return "\n".join(job_lines(message["jobs"][0]))

    async def is_told():
        return "its draft was sent by hand" in await told()

    async with (
        serving(echo, mailbox, store=tmp_path),
        StoreSettings.at(tmp_path).open_records() as records,
    ):
        mailbox.say("ann", "hello")
        (draft,) = await eventually(lambda: mailbox.drafts)
        assert "for review, since" in await told()
        mailbox.send_draft(draft)
        await eventually(is_told)


@pytest.mark.slow
async def test_a_forgotten_reviewer_takes_no_draft_along(any_site, office, cast):
    site, bo, ann = any_site, cast.bo, cast.ann
    async with reviewing(site, office, cast, reviewers=[bo.id, ann.id]) as desk:
        await desk.reply(await desk.write(), "giraffe")
        await desk.reply(await desk.shown(), "okapi", by=ann)
        await desk.reply(await desk.shown(), "giraffe again")
        draft = await desk.shown()
        await site.report("forget", "--person", bo.id)
        assert (site.holds(bo.id), site.holds("giraffe"), site.holds("okapi")) == (0, 0, 1)
        await desk.reply(draft, "send", by=ann)
        assert [text(mail) for mail in await office.sent(1)] == ["draft 4 <b>"]


async def test_a_review_channel_that_nobody_serves_is_refused(site, office, cast):
    channel, without_bot = await cast.channel(), await cast.ann.channel_with(cast.bo)
    good = {"review": "chat", "review_account": "mattermost", "review_channel": channel}
    for mail, chat, cause in [
        ({"review_account": "email"}, {}, "not the name of a chat account; choose mattermost"),
        ({"review_channel": "town-square"}, {}, "email.review_channel: 'town-square' is not"),
        ({"reviewers": [ANN]}, {}, "email.reviewers"),
        ({}, {"allow_channels": [without_bot]}, "mattermost does not serve it"),
    ]:
        site.configure(email=office.table(**good | mail), mattermost=cast.table(**chat))
        result = await site.run("check")
        assert (result.code, cause in result.err) == (2, True), result
        with pytest.raises(ConfigError):
            Gateway(agent=echo, accounts=[office.account(**good | mail), cast.account(**chat)])
    for where, statuses in ((channel, []), (without_bot, ["fault"])):
        email = office.table(**good | {"review_channel": where})
        site.configure(email=email, mattermost=cast.table())
        findings = (await site.run("check", "--json")).json["findings"]
        assert [
            each["status"] for each in findings if each["topic"] == "review_channel"
        ] == statuses


async def test_review_on_a_users_own_store_is_refused_by_name(office):
    with pytest.raises(ConfigError, match=r"email\.review.*holds no drafts"):
        Gateway(agent=echo, accounts=[office.account(review="drafts")], store=DictStore())
    account = MemoryAccount("email", review="drafts")
    with pytest.raises(AccountRefused, match="email: review needs"):
        await asyncio.wait_for(
            Gateway(agent=echo, accounts=[account], store=DictStore()).serve(), 30
        )
