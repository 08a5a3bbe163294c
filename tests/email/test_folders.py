"""The transport by itself, on the drafts and sent folders of a real Dovecot."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress
from email.utils import formatdate

import pytest
from attrs import evolve

from tests.email.front import moody_imap, plain_imap
from tests.email.office import ANN, PASSWORD, attachments, text
from tests.email.program import Program
from tests.support.dovecot import Dovecot
from tests.support.waiting import eventually
from threadwise import File
from threadwise.adapters.clock import SystemClock
from threadwise.app.operations.check import ScratchVault
from threadwise.domain.delivery.layout import Part, PartKind
from threadwise.domain.delivery.steps import Action, Delivered, NotSent, Rejected, Step, Unknown

pytestmark = pytest.mark.usefixtures("dovecot")

LONG_AGO = time.time() - 3600
SPECIAL_USE = """
namespace inbox {
  inbox = yes
  mailbox "[Gmail]/Entwürfe" {
    special_use = \\Drafts
    auto = create
  }
  mailbox "Gesendete Elemente" {
    special_use = \\Sent
    auto = create
  }
  separator = /
}
"""


def draft(name="one", files=(), **changes):
    envelope = {
        "to": [ANN],
        "cc": [],
        "subject": "Re: Plan",
        "in_reply_to": f"<asked-{name}@example.org>",
        "references": [f"<asked-{name}@example.org>"],
        "message_id": f"<{name}@example.org>",
        "auto_submitted": "auto-replied",
        "attach": list(range(len(files))),
        "postscript": "",
        "is_draft": True,
    }
    part = Part(slot="letter", kind=PartKind.CONTENT, text=name, files=files)
    step = Step(job_id=name, number=0, action=Action.POST, part=part, started_at=time.time())
    return evolve(step, envelope=envelope | changes)


def removal(step):
    return evolve(step, action=Action.DELETE, message_id=step.envelope["message_id"])


class Bench:
    def __init__(self, office):
        self.office, self.person, self.vault = office, Program(office), ScratchVault()
        self.cursor, self.mails = None, []

    def transport(self, **settings):
        settings = {"review": "drafts", "poll_seconds": 0.1, "recheck_seconds": 600, **settings}
        return self.office.account(**settings).transport(self.vault, SystemClock())

    async def perform(self, step, **settings):
        return await self.transport(**settings).perform_announced(step, announce=None)

    @asynccontextmanager
    async def listening(self, **settings):
        transport = self.transport(**settings)
        await transport.connect()
        batches = transport.receive(self.cursor)
        self.cursor = (await anext(batches)).cursor

        async def listen():
            async for batch in batches:
                self.cursor = batch.cursor
                self.mails += batch.events

        task = asyncio.create_task(listen())
        try:
            yield transport
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
            await transport.close()

    @property
    def seen(self):
        return [
            mail.vanished_draft or f"{'sent ' * mail.is_from_sent_folder}{mail.text}"
            for mail in self.mails
        ]

    async def seen_up_to(self, word):
        """The word goes into the inbox."""
        await self.office.deliver(self.office.write(word))
        await eventually(lambda: word in self.seen, seconds=20)
        return self.seen

    async def sends(self, words, folder="Sent", arrived_at=None, **headers):
        mail = self.office.write(words, sender=self.office.bot, to=ANN, **headers)
        await self.person.save(folder, mail, arrived_at=arrived_at)


@pytest.fixture
def bench(office):
    return Bench(office)


@pytest.fixture
def own_dovecot(office, certificates):
    @asynccontextmanager
    async def start(settings):
        with Dovecot(certificates, PASSWORD, settings) as server:
            office.imap_port = server.tls_port
            yield server

    return start


async def test_a_draft_is_put_once_as_a_person_would_write_it_and_is_not_sent(bench):
    step = draft(files=(File("report.txt", b"figures", "text/plain"),))
    for tries in (1, 2):
        assert await bench.perform(evolve(step, tries=tries)) == Delivered("<one@example.org>")
    (mail,) = await bench.person.mails("Drafts", "DRAFT")
    assert (text(mail), attachments(mail)) == ("one", {"report.txt": b"figures"})
    assert (mail["To"], mail["In-Reply-To"]) == (ANN, "<asked-one@example.org>")
    assert not [name for name in mail if "auto" in name.lower()]
    assert bench.office.outgoing.recipients_asked == 0
    assert b"Drafts" in (await bench.person.do(lambda imap: imap.lsub()[1]))[0]


@pytest.mark.parametrize("meanwhile", ["nothing", "deleted", "sent"])
async def test_a_draft_whose_receipt_was_lost_is_not_put_again(bench, dovecot, meanwhile):
    await bench.person.save("Drafts", bench.office.write("a person's"))
    async with plain_imap(dovecot) as (proxy, through):
        proxy.lose_response_to = b"Message-ID: <one@"
        assert isinstance(await bench.perform(draft(), **through), Unknown)
    _, ours = await bench.person.drafts(2)
    if meanwhile != "nothing":
        await (bench.person.send(ours, "new") if meanwhile == "sent" else bench.person.delete(ours))
    assert isinstance(await bench.perform(evolve(draft(), tries=1)), Delivered)
    assert len(await bench.person.mails("Drafts")) == 1 + (meanwhile == "nothing")


@pytest.mark.parametrize(
    ("reply", "outcome", "is_other_kept"),
    [
        ("TAG NO [OVERQUOTA] full", NotSent, False),
        ("TAG NO [NOPERM] not here", Rejected, False),
        ("WRONG OK a reply to no command", Unknown, True),
    ],
)
@pytest.mark.slow
async def test_a_draft_that_did_not_arrive_is_put_by_the_next_try(
    bench, dovecot, reply, outcome, is_other_kept
):
    async with moody_imap(dovecot, lambda line: line.startswith("APPEND") and reply) as moody:
        assert isinstance(await bench.perform(draft(), **moody), outcome)
    await bench.perform(draft("other"))
    if not is_other_kept:
        await bench.perform(removal(draft("other")))
    await bench.perform(evolve(draft(), tries=1))
    assert [text(m) for m in await bench.person.mails("Drafts")] == ["other"] * is_other_kept + [
        "one"
    ]


@pytest.mark.parametrize("has_uidplus", [True, False])
async def test_a_removal_takes_that_draft_alone(bench, own_dovecot, has_uidplus):
    async with own_dovecot("imap_capability = IMAP4rev1" + " UIDPLUS" * has_uidplus):
        assert isinstance(await bench.perform(removal(draft())), Delivered)
        await bench.person.save("Drafts", bench.office.write("flagged"), flags="\\Deleted")
        for step in (draft(), draft("other"), removal(draft()), removal(draft())):
            assert isinstance(await bench.perform(step), Delivered)
        left = [text(mail) for mail in await bench.person.mails("Drafts")]
        assert left == ["flagged", *["one"] * (not has_uidplus), "other"]
        assert [text(mail) for mail in await bench.person.mails("Drafts", "UNDELETED")] == ["other"]


@pytest.mark.slow
async def test_folders_are_found_by_special_use_or_by_a_setting(bench, own_dovecot):
    async with own_dovecot(SPECIAL_USE), bench.listening():
        await bench.person.save("Drafts", bench.office.write("a decoy"))
        await bench.perform(draft())
        await bench.perform(draft("two"), drafts_mailbox="Prüfen")
        assert len(await bench.person.mails('"[Gmail]/Entw&APw-rfe"')) == 1
        assert len(await bench.person.mails("Pr&APw-fen")) == 1
        await bench.sends("a decoy")
        await bench.sends("by hand", '"Gesendete Elemente"')
        await eventually(lambda: "sent by hand" in bench.seen, seconds=20)
        assert "sent a decoy" not in bench.seen


async def test_sent_mail_comes_once_from_now_on_and_before_the_inboxs(bench):
    await bench.sends("backlog")
    async with bench.listening(review="off"):
        await bench.sends("moved here", arrived_at=LONG_AGO)
        await bench.sends("imported", date=formatdate(LONG_AGO))
        await bench.sends("one")
        await bench.seen_up_to("two")
    await bench.office.deliver(bench.office.write("four"))
    await bench.sends("three")
    async with bench.listening(review="off"):
        assert await bench.seen_up_to("five") == ["sent one", "two", "sent three", "four", "five"]
    await bench.sends("before the upgrade")
    del bench.cursor["sent"]
    async with bench.listening():
        assert (await bench.seen_up_to("six"))[5:] == ["six"]


@pytest.mark.slow
async def test_own_copies_are_not_downloaded_and_an_idle_gateway_is_silent(bench, dovecot):
    commands = []
    async with moody_imap(dovecot, commands.append) as watched:
        await bench.sends("backlog")
        async with bench.listening(**watched | {"review": "off", "save_sent": True}) as transport:
            await transport.perform(draft(is_draft=False))
            await eventually(lambda: bench.person.mails("Sent", "SEEN"))
            await bench.seen_up_to("one")
            assert 'EXAMINE "Sent"\r\n' not in commands
            await bench.sends("by another gateway", auto_submitted="auto-replied")
            assert await bench.seen_up_to("two") == ["one", "two"]
            await eventually(lambda: commands[-1].startswith("IDLE"))
            commands.append("IDLE all this time")
            await asyncio.sleep(0.7)
            assert not any("STATUS" in c for c in commands[commands.index("IDLE all this time") :])
    assert sum("BODY.PEEK[]" in command for command in commands) == 2
    assert sum(command.startswith(("LOGIN", "SELECT")) for command in commands) == 1


@pytest.mark.slow
async def test_a_sent_folder_that_appears_or_is_rebuilt_replays_nothing(bench, dovecot):
    async with bench.listening():
        await bench.sends("imported", arrived_at=LONG_AGO)
        await bench.sends("one")
        await bench.seen_up_to("two")
    await asyncio.sleep(1.1)  # UIDVALIDITY and arrivals go by seconds
    await bench.sends("three")
    dovecot.rebuild(bench.office.bot, ".Sent")
    before = bench.cursor["sent"]["validity"]
    async with bench.listening():
        assert await bench.seen_up_to("four") == ["sent one", "two", "sent three", "four"]
    assert bench.cursor["sent"]["validity"] != before


@pytest.mark.slow
async def test_unfetchable_sent_mail_holds_nothing_up_and_comes_once_mended(bench, dovecot):
    office = bench.office
    await bench.sends("backlog")
    async with bench.listening():
        dovecot.drop(office.bot, office.write("damaged"), mode=0, folder=".Sent")
        await bench.sends("one")
        assert await bench.seen_up_to("two") == ["sent one", "two"]
    dovecot.mend(office.bot, ".Sent")
    async with bench.listening():
        assert (await bench.seen_up_to("three"))[2:] == ["sent damaged", "three"]


@pytest.mark.parametrize("command", ["LIST", 'STATUS "Sent"', 'EXAMINE "Sent"'])
@pytest.mark.parametrize("reply", ["TAG NO [UNAVAILABLE] later", "TAG BAD what?", "WRONG OK"])
@pytest.mark.slow
async def test_a_failing_sent_folder_holds_nothing_up(bench, dovecot, command, reply):
    async with moody_imap(dovecot, lambda line: line.startswith(command) and reply) as moody:
        async with bench.listening(**moody):
            await bench.sends("one")
            await bench.office.deliver(bench.office.write("two"))
            await eventually(lambda: bench.seen, seconds=20)
    async with bench.listening():
        await eventually(lambda: len(bench.seen) > 1, seconds=20)
    assert bench.seen == ["two", "sent one"]


@pytest.mark.slow
async def test_an_inbox_that_is_named_as_the_sent_folder_is_only_an_inbox(bench):
    async with bench.listening(sent_mailbox="inbox"):
        assert await bench.seen_up_to("one") == ["one"]


@pytest.mark.slow
async def test_a_draft_vanishes_once_no_copy_is_left_and_after_the_sent_mail(bench):
    person = bench.person
    async with bench.listening():
        pass
    for name in ("edited", "sent", "withdrawn", "waiting"):
        await bench.perform(draft(name))
    await bench.perform(draft("twin", in_reply_to="<asked-waiting@example.org>"))
    edited, sent, _, _, twin = await person.drafts(5)
    await person.save("Drafts", person.edited(edited, "better"))
    await person.delete(edited)
    await person.send(sent, "by hand")
    await person.do(lambda imap: imap.uid("STORE", twin.uid, "+FLAGS", "\\Deleted"), "Drafts")
    await bench.perform(removal(draft("withdrawn")))
    async with bench.listening():
        await eventually(lambda: len(bench.seen) >= 3, seconds=20)
        assert bench.seen == ["sent by hand", "<sent@example.org>", "<twin@example.org>"]
        await person.delete((await person.mails("Drafts"))[-1])
        await eventually(lambda: len(bench.seen) >= 4, seconds=20)
    assert bench.seen[3:] == ["<edited@example.org>"]


@pytest.mark.slow
async def test_a_draft_that_two_processes_lost_from_the_list_is_watched_all_the_same(
    bench, dovecot
):
    await bench.perform(draft("lost"))
    await bench.vault.save("drafts", {})
    await bench.perform(draft())
    commands = []
    async with moody_imap(dovecot, commands.append) as watched:
        async with bench.listening(**watched):
            await eventually(lambda: sum("UNDELETED" in command for command in commands) > 1)
        await bench.person.delete((await bench.person.drafts(2))[0])
        commands.clear()
        async with bench.listening(**watched):
            assert await eventually(lambda: bench.seen, seconds=20) == ["<lost@example.org>"]
    assert sum("UNDELETED" in command for command in commands) >= 4
