"""Review and hand-over from end to end: `threadwise run`, Dovecot, and Synapse for the reviewers."""

import json
import re

import pytest

from tests.email.front import plain_imap
from tests.email.office import ANN, BO, CY, attachments, text
from tests.email.program import Program
from tests.matrix.conftest import cast, synapse  # noqa: F401
from tests.matrix.people import bodies, relation
from tests.postgres.conftest import postgres  # noqa: F401
from tests.support.proxy import Proxy
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise.domain.conversation.drafts import HOW_TO_REVIEW

pytestmark = pytest.mark.usefixtures("dovecot")

STAFF = "sam@staff.example.org"
REPORT = {"report.txt": b"figures"}
AGENT = """
import json
from threadwise import File, HandOver

async def agent(turn):
    text = turn.message.text
    told = {
        "history": [[entry.role, entry.text] for entry in turn.history],
        "context": [line.text for line in turn.context],
    }
    with open("turns", "a") as turns:
        print(json.dumps([text, told]), file=turns)
    yield f"answer to {text}"
    if text == "file":
        yield File("report.txt", b"figures", "text/plain")
    if text == "refund":
        yield HandOver("wants a refund")
"""


class Desk:
    """A support mailbox. Leaving `running` is a SIGKILL."""

    def __init__(self, office, directory):
        self.office, self.directory, self.person = office, directory, Program(office)
        self.mails, self.tables, self.settings = office.outgoing.mails, {}, {"review": "drafts"}

    def running(self, **settings):
        usual = {"poll_seconds": 0.1, "staff": [STAFF]}
        email = self.office.table(**usual | self.settings | settings)
        write_config(self.directory, AGENT, email=email, **self.tables)
        return process(self.directory)

    async def write(self, *words, **headers):
        await self.office.deliver(self.office.write(*words, **headers))

    def turns(self):
        path = self.directory / "turns"
        return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    async def told_at(self, words, answering):
        await self.write(words, answering=answering)
        return await eventually(lambda: self.turns().get(words))

    async def logs(self, words, times=1):
        await eventually(lambda: (self.directory / "log").read_text().count(words) >= times)


class Reviewers:
    def __init__(self, people, room):
        self.people, self.room = people, room

    async def posts(self):
        events = await self.people.ann.from_bot(self.room)
        return [e for e in events if "body" in e["content"] and "m.new_content" not in e["content"]]

    async def threads(self, count):
        """The roots of the drafts, once so many have been shown in full."""

        async def shown():
            asking = [p for p in await self.posts() if p["content"]["body"] == HOW_TO_REVIEW]
            return len(asking) >= count and [relation(post)[0] for post in asking]

        return await eventually(shown)

    async def say(self, words, root):
        return await self.people.ann.say(self.room, words, thread=root)

    async def notifications(self, person):
        client = person.client
        async with client.client_session.get(
            f"{client.homeserver}/_matrix/client/v3/notifications?only=highlight",
            headers={"Authorization": f"Bearer {client.access_token}"},
        ) as response:
            return bodies(each["event"] for each in (await response.json())["notifications"])


@pytest.fixture
def desk(office, tmp_path):
    return Desk(office, tmp_path)


@pytest.fixture
async def reviewers(desk, cast):
    # There the bot may notify the whole room.
    room = await cast.ann.create_room(cast.bo, power_level_override={"notifications": {"room": 0}})
    await cast.bot.client.join(room)
    desk.tables["matrix"] = cast.table(rate_limit_per_second=0, max_message_length=1000)
    desk.settings = {"review": "chat", "review_account": "matrix", "review_channel": room}
    return Reviewers(cast, room)


@pytest.fixture
def on(request, desk):
    if request.param == "postgres":
        desk.tables["store"] = {"url": request.getfixturevalue("postgres").new_database()}


on_both_stores = pytest.mark.parametrize("on", ["sqlite", "postgres"], indirect=True)


async def test_a_draft_is_sent_by_hand_and_what_was_sent_is_the_history(desk):
    async with desk.running():
        await desk.write("file", cc=CY)
        (draft,) = await desk.person.drafts(1)
        assert (draft["To"], draft["Cc"], attachments(draft)) == (ANN, CY, REPORT)
        sent = await desk.person.send(draft, "In my own words")
        await desk.write("thanks", in_reply_to=sent["Message-ID"], subject="Another subject")
        told = await eventually(lambda: desk.turns().get("thanks"))
        assert told["history"] == [["user", "file"], ["assistant", "In my own words"]]
        (draft,) = await desk.person.drafts(1)
        await desk.write("!reset", answering=draft)
        await desk.person.drafts(0)
    assert desk.office.outgoing.recipients_asked == 0


async def test_a_draft_is_one_thread_that_notifies_nobody_and_leaves_as_shown(desk, reviewers):
    people = reviewers.people
    shout = f"@room {people.bo.id} Bo [pill](https://matrix.to/#/{people.bo.id}) SHOUT"
    words = "\n".join([shout, "```", "````"] * 12)
    async with desk.running(session_keying="sender"):  # where a later mail would narrow Cc
        await desk.write("file", cc=CY, message_id="<first@example.org>")
        await reviewers.threads(1)
        await desk.write(words, subject="@room", cc=BO, in_reply_to="<first@example.org>")
        first, second = await reviewers.threads(2)
        assert desk.mails == []
        await reviewers.say("send", first)
        (mail,) = await desk.office.sent(1)
    assert (text(mail), attachments(mail)) == ("answer to file", REPORT)
    assert (mail.recipients, mail["In-Reply-To"]) == ([ANN, CY], "<first@example.org>")

    posts = await reviewers.posts()
    assert {relation(post)[0] or post["event_id"] for post in posts} == {first, second}
    assert [relation(p)[0] for p in posts if p["content"]["body"] == "report.txt"] == [first]
    pages = [post["content"].get("formatted_body", post["content"]["body"]) for post in posts]
    assert sum("SHOUT" in page for page in pages) > 2
    assert "".join(pages).count("SHOUT") == 24
    assert "SHOUT" not in "".join(re.sub(r"(?s)<pre><code.*?</code></pre>", "", p) for p in pages)

    await people.bot.say(reviewers.room, "a real one", **{"m.mentions": {"room": True}})
    for person in (people.ann, people.bo):
        assert await eventually(lambda p=person: reviewers.notifications(p)) == ["a real one"]


async def test_a_colleague_takes_over_and_gives_back(desk):
    async with desk.running(review="off"):
        answer = await desk.office.ask("hello", cc=STAFF)
        await desk.write("I'll take this one", sender=STAFF, to=ANN, answering=answer)
        await desk.write("good", answering=answer)
        await desk.logs("reason=paused")
        await desk.write("!resume", sender=STAFF, answering=answer)
        told = await desk.told_at("more", answer)
        await desk.office.sent(3)
    assert told["context"] == ["I'll take this one", "good"]
    assert [text(m) for m in desk.mails if ANN in m.recipients] == [
        "answer to hello",
        "answer to more",
    ]


@pytest.mark.slow
@on_both_stores
async def test_kills_around_a_draft_in_the_folder(desk, dovecot, on):
    person = desk.person
    async with plain_imap(dovecot) as (proxy, through):
        with proxy.hanging(at=b'APPEND "Drafts"'):
            async with desk.running(**through):  # before it is shown
                await desk.write("file", cc=CY)
                await eventually(lambda: proxy.held)
            proxy.cut()
        assert await person.mails("Drafts") == []
        with proxy.hanging(at=b"APPENDUID"):
            async with desk.running(**through):  # it is there, and the gateway has not heard so
                await eventually(lambda: proxy.held)
    async with desk.running():  # while it waits
        await desk.logs("outcome=delivered")
    (draft,) = await person.mails("Drafts")
    assert (draft["Cc"], attachments(draft)) == (CY, REPORT)

    sent = await person.send(draft, "In my own words")
    await desk.write("thanks", answering=sent)
    async with desk.running():  # it was sent while the gateway was down
        (draft,) = await person.drafts(1)
        assert text(draft) == "answer to thanks"
    history = [["user", "file"], ["assistant", "In my own words"], ["user", "thanks"]]
    assert desk.turns()["thanks"]["history"] == history[:2]

    await person.delete(draft)
    async with desk.running():  # and this one was deleted
        await desk.logs("reason=draft_vanished")
        told = await desk.told_at("well?", sent)
        assert (told["history"], "discarded" in str(told["context"])) == (history, True)
        assert [text(draft) for draft in await person.drafts(1)] == ["answer to well?"]
    assert desk.office.outgoing.recipients_asked == 0


@pytest.mark.slow
async def test_a_draft_that_was_sent_before_the_gateway_knew_it_was_there(desk, dovecot):
    async with plain_imap(dovecot) as (proxy, through):
        with proxy.hanging(at=b"APPENDUID"):
            async with desk.running(**through):
                await desk.write("hello")
                await eventually(lambda: proxy.held)
    sent = await desk.person.send(*await desk.person.drafts(1), "In my own words")
    async with desk.running():
        await desk.logs("post outcome=delivered")
        told = await desk.told_at("thanks", sent)
        await desk.logs("post outcome=delivered", times=2)
    assert told["history"] == [["user", "hello"], ["assistant", "In my own words"]]
    (draft,) = await desk.person.mails("Drafts")
    assert (text(draft), draft.uid) == ("answer to thanks", b"2")


@pytest.mark.slow
@on_both_stores
async def test_kills_around_a_draft_in_a_chat(desk, reviewers, on):
    outgoing, matrix = desk.office.outgoing, desk.tables["matrix"]
    async with Proxy(int(matrix["homeserver"].rpartition(":")[2])) as proxy:
        matrix["homeserver"] = f"http://127.0.0.1:{proxy.port}"
        with proxy.hanging(at=b"/send/"):
            async with desk.running():  # before it is shown
                await desk.write("file", cc=CY, message_id="<first@example.org>")
                await eventually(lambda: proxy.held)
            proxy.cut()
        with proxy.hanging(at=b"/upload"):
            async with desk.running():  # when half of it is
                await eventually(lambda: proxy.held)
            proxy.cut()
        async with desk.running():  # while it waits
            await reviewers.threads(1)
            await desk.write("later", cc=BO, in_reply_to="<first@example.org>")
            first, second = await reviewers.threads(2)
        assert (len(await reviewers.posts()), outgoing.recipients_asked) == (5, 0)

        outgoing.is_open.clear()
        async with desk.running():  # right after "send"
            await desk.logs(await reviewers.say("send", first))
        asked = outgoing.recipients_asked
        async with desk.running():  # during SMTP
            await eventually(lambda: outgoing.recipients_asked > asked)
        outgoing.is_open.set()
        async with desk.running():
            (mail,) = await desk.office.sent(1)
            await eventually(lambda: desk.person.mails("Sent"))
            await reviewers.say("send", first)
            await reviewers.say("discard", second)
            told = await desk.told_at("thanks", mail)
            await reviewers.threads(3)
    assert (desk.mails, mail.recipients, attachments(mail)) == ([mail], [ANN, CY], REPORT)
    assert [said for role, said in told["history"] if role == "assistant"] == [
        "answer to file\n(file: report.txt)"
    ]


@pytest.mark.slow
async def test_a_kill_after_the_last_dot_repeats_the_very_same_mail(desk, reviewers):
    desk.office.outgoing.confirms.clear()
    async with desk.running():
        await desk.write("hello", cc=CY, message_id="<first@example.org>")
        await reviewers.say("send", *await reviewers.threads(1))
        await desk.office.sent(1)
    await desk.write("later", cc=BO, in_reply_to="<first@example.org>")
    desk.office.outgoing.confirms.set()
    async with desk.running():
        mails = await desk.office.sent(2)
    assert len({(m["Message-ID"], text(m), *m.recipients) for m in mails}) == 1


@pytest.mark.slow
async def test_kills_around_a_hand_over(desk, reviewers):
    async def is_told():
        return [body for body in bodies(await reviewers.posts()) if "wants a refund" in body]

    async with desk.running(review="off"):
        answer = await desk.office.ask("refund")
        await eventually(lambda: desk.person.mails("Sent"))
    async with desk.running(review="off"):
        await desk.write("hello?", answering=answer)
        await desk.logs("reason=paused")
        await eventually(is_told)
    await desk.write("!resume", sender=STAFF, answering=answer)
    async with desk.running(review="off"):
        assert (await desk.told_at("more", answer))["context"] == ["hello?"]
        await eventually(lambda: desk.person.mails("Sent", 'BODY "answer to more"'))

    # While the gateway is down, the customer writes, and a person answers from the mailbox.
    await desk.write("anyone?", answering=answer)
    await desk.person.save("Sent", desk.person.edited(answer, "I am here"))
    async with desk.running(review="off"):
        await desk.logs("reason=paused", times=2)
    assert (list(desk.turns()), len(await is_told())) == (["refund", "more"], 1)
    assert {text(m) for m in desk.mails if ANN in m.recipients} == {
        "answer to refund",
        "answer to more",
    }
