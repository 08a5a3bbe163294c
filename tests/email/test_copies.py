"""How often a mail is sent when the server's reply to it is late or missing."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.email.office import ANN, attachments, recall, text
from tests.email.test_sending import errors
from tests.support.running import process, serving, write_config
from tests.support.waiting import eventually
from threadwise import File, Gateway, Limits
from threadwise.adapters.clock import SystemClock
from threadwise.adapters.store.settings import StoreSettings

NO_GRACE = Limits(shutdown_grace_seconds=0)


class Hurried(SystemClock):
    """One timeout is cut short."""

    def __init__(self, seconds):
        self._seconds = seconds

    def timeout(self, seconds):
        return super().timeout(0.2 if seconds == self._seconds else seconds)


async def test_a_late_reply_is_waited_for(office, tmp_path):
    office.outgoing.confirms.clear()
    account = office.account(timeout_seconds=0.4, session_keying="sender")
    async with serving(recall, account, store=tmp_path):
        await office.ask("one")
        await asyncio.sleep(2)
        office.outgoing.confirms.set()
        assert text(await office.ask("two")) == "one two"


async def test_after_three_waits_of_ten_minutes_it_fails_and_retry_sends_again(office, tmp_path):
    outgoing, clock = office.outgoing, Hurried(600)
    outgoing.confirms.clear()
    async with serving(recall, office.account(), store=tmp_path, clock=clock):
        await office.ask()
        (error,) = await eventually(lambda: errors(tmp_path))
    assert "sent 3 times without a confirmation" in error
    assert len(outgoing.mails) == 3

    outgoing.confirms.set()
    async with StoreSettings.at(tmp_path).open_records(clock) as records:
        assert [await records.retry(job.id) for job in await records.failed()] == [True]
    async with serving(recall, office.account(), store=tmp_path):
        assert len({mail["Message-ID"] for mail in await office.sent(4)}) == 1
    assert errors(tmp_path) == []


async def crash_when(condition, account, directory):
    gateway = Gateway(agent=recall, accounts=[account], store=directory)
    running = asyncio.create_task(gateway.serve())
    await eventually(condition)
    running.cancel()
    await asyncio.wait([running])


async def test_kills_count_as_copies_only_after_the_last_dot(office, tmp_path):
    outgoing, store = office.outgoing, tmp_path / "state"
    agent = "async def agent(turn):\n    return 'hi'\n"
    write_config(tmp_path, agent, email=office.table(), store={"directory": "state"})
    outgoing.is_open.clear()
    outgoing.confirms.clear()
    async with process(tmp_path):
        await office.deliver(office.write())
        await eventually(lambda: outgoing.recipients_asked == 1)
    for count in (2, 3):
        await crash_when(lambda n=count: outgoing.recipients_asked == n, office.account(), store)
    outgoing.is_open.set()
    async with process(tmp_path):
        await office.sent(1)
    for count in (2, 3):
        await crash_when(lambda n=count: len(outgoing.mails) == n, office.account(), store)
    async with serving(recall, office.account(), store=store):
        (error,) = await eventually(lambda: errors(store))
    assert ("sent 3 times" in error, len(outgoing.mails)) == (True, 3)


@asynccontextmanager
async def breaking_off(office, last_words):
    """A stand-in that ends a connection in mid-DATA for each of `last_words`."""

    async def serve(reader, writer):
        writer.write(b"220 ready\r\n")
        async for line in reader:
            if line == b"DATA\r\n":
                writer.write(b"354 go on\r\n")
                if last_words:
                    await reader.readline()
                    writer.write(last_words.pop())
                    writer.write_eof()
                    await reader.read()
                    break
                taken.append(await reader.readuntil(b"\r\n.\r\n"))
            writer.write(b"250 OK\r\n")
        writer.close()

    taken = []
    async with await asyncio.start_server(serve, "127.0.0.1", 0, limit=2**24) as server:
        url = f"smtp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield office.account(smtp_url=url, allow_cleartext=True, save_sent=False), taken


@pytest.mark.parametrize(
    ("last_words", "has_file"), [(b"", True), (b"552 5.3.4 that is enough\r\n", False)]
)
async def test_an_end_before_the_last_dot_is_no_copy(
    office, tmp_path, caplog, last_words, has_file
):
    async with breaking_off(office, [last_words]) as (account, taken):
        async with serving(recall, account, store=tmp_path) as gateway:
            await gateway.send("hi", files=[File("large", bytes(2**21))], to=ANN)
            (mail,) = await eventually(lambda: taken)
    assert (len(mail) > 2**21) is has_file
    assert "outcome=unknown" not in caplog.text


async def test_lines_that_begin_with_a_dot_arrive_as_they_are(office, tmp_path):
    async with serving(recall, office.account(), store=tmp_path) as gateway:
        await gateway.send("a\n.\n..b\r.\rc", files=[File("large", bytes(2**18))], to=ANN)
        (mail,) = await office.sent(1)
    assert text(mail).split() == ["a", ".", "..b", ".", "c"]
    assert attachments(mail) == {"large": bytes(2**18)}


async def test_a_shutdown_waits_for_the_reply_and_begins_no_other_mail(office, tmp_path):
    outgoing, account = office.outgoing, office.account(session_keying="sender")
    outgoing.confirms.clear()
    async with serving(recall, account, store=tmp_path, limits=NO_GRACE) as gateway:
        await office.ask("one")
        outgoing.is_open.clear()
        await gateway.send("other", to="bo@example.org")
        await eventually(lambda: outgoing.recipients_asked == 2)
        gateway.stop()
        await asyncio.sleep(0.3)
        outgoing.is_open.set()
        await asyncio.sleep(0.3)
        outgoing.confirms.set()
    assert len(outgoing.mails) == 1
    async with serving(recall, account, store=tmp_path):
        await office.deliver(office.write("two"))
        assert sorted(map(text, await office.sent(3))) == ["one", "one two", "other"]


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    ("silence", "clock"), [("is_open", SystemClock()), ("confirms", Hurried(45))]
)
async def test_a_shutdown_does_not_wait_before_the_data_nor_for_ever_after_it(
    office, tmp_path, silence, clock
):
    outgoing, account = office.outgoing, office.account(timeout_seconds=600)
    getattr(outgoing, silence).clear()
    async with serving(recall, account, store=tmp_path, limits=NO_GRACE, clock=clock):
        await office.deliver(office.write())
        await eventually(
            lambda: outgoing.mails if silence == "confirms" else outgoing.recipients_asked
        )
    before = len(outgoing.mails)
    getattr(outgoing, silence).set()
    async with serving(recall, account, store=tmp_path):
        assert text((await office.sent(before + 1))[-1]) == "hello"
