"""In a `threadwise run` process, a server that hangs, a flood or large files hold up nobody else."""

import asyncio
import random
import resource
import signal
import time
from base64 import b64decode
from zlib import crc32

import pytest

from tests.email.office import text
from tests.faults.endpoint import Endpoint
from tests.faults.memory import peak_bytes
from tests.faults.platforms import Matrix
from tests.matrix.people import bodies
from tests.mattermost.people import messages
from tests.support.proxy import Proxy
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise import File

slow = pytest.mark.slow

WAITING = 40
# No hanging request times out in the course of a test, so one that passes has not waited for that.
UNDELAYED_SECONDS = 10
ECHO = """
async def agent(turn):
    return f"re: {turn.message.text}"
"""


async def seconds_to_answer(cast):
    channel, began = await cast.channel(), time.monotonic()
    await cast.bo.say(channel, f"{cast.at} hello")
    assert messages(await cast.bot.has_posted(channel, 1)) == ["re: hello"]
    return time.monotonic() - began


async def test_a_silent_smtp_server_delays_no_chat_and_loses_no_mail(cast, office, stack, tmp_path):
    smtp = await stack.enter_async_context(Proxy(office.smtp_port))
    email = office.table(smtp_url=f"smtps://127.0.0.1:{smtp.port}")
    write_config(tmp_path, ECHO, email=email, mattermost=cast.table())
    mails = [office.write(str(n), sender=f"person{n}@example.org") for n in range(WAITING)]
    async with process(tmp_path):
        with smtp.hanging():
            await office.deliver(*mails)
            await eventually(
                lambda: smtp.held and (tmp_path / "log").read_text().count(" answer ") == WAITING
            )
            waited = await seconds_to_answer(cast)
            assert office.outgoing.mails == []
        answers = await office.sent(WAITING)
    print(f"\nBeside {WAITING} mails for a silent server, a mention took {waited:.2f} s")
    assert waited < UNDELAYED_SECONDS
    assert sorted(map(text, answers)) == sorted(f"re: {n}" for n in range(WAITING))


@pytest.mark.parametrize(("waiting", "turns"), [(3, 2), pytest.param(WAITING, 32, marks=slow)])
async def test_a_chat_account_that_hangs_delays_no_other(cast, stack, tmp_path, waiting, turns):
    matrix = Matrix()
    tables = {"matrix": await matrix.start(stack, tmp_path), "mattermost": cast.table()}
    write_config(tmp_path, ECHO, **tables, limits={"concurrent_turns": turns})
    ann = matrix.cast.ann
    async with process(tmp_path):
        room = await ann.room_with_bot(matrix.cast.bo)
        with matrix.proxy.hanging(at=b"/send/m.room.message/"):
            for number in range(waiting):
                await ann.say(room, str(number), mention=True)
            await eventually(lambda: matrix.proxy.held >= turns)
            waited = await seconds_to_answer(cast)
            assert await ann.from_bot(room) == []
        answers = await ann.answers(room, waiting)
    print(f"\nBeside {waiting} answers for a hanging Synapse, a mention took {waited:.2f} s")
    assert waited < UNDELAYED_SECONDS
    assert sorted(bodies(answers)) == sorted(f"re: {n}" for n in range(waiting))


@pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize(
    ("flood", "turns", "seconds"), [(60, 4, 0.05), pytest.param(500, 32, 2, marks=slow)]
)
async def test_one_senders_flood_costs_another_about_one_turn(
    cast, stack, tmp_path, store, flood, turns, seconds
):
    asked, all_are_stored = [], asyncio.Event()

    async def agent(turn):
        asked.append(turn["message"]["text"])
        await all_are_stored.wait()
        await asyncio.sleep(seconds)
        yield f"re: {turn['message']['text']}"

    endpoint = await stack.enter_async_context(Endpoint(agent))
    tables = {"agent": endpoint.table, "store": store, "limits": {"concurrent_turns": turns}}
    write_config(tmp_path, "", mattermost=cast.table(), **tables)
    channel = await cast.channel()
    async with process(tmp_path):
        for number in range(flood):
            await cast.ann.say(channel, f"{cast.at} {number}")
        other = asyncio.create_task(seconds_to_answer(cast))
        await eventually(lambda: (tmp_path / "log").read_text().count(" answer ") > flood)
        all_are_stored.set()
        waited = await other
        # Pages that are read while posts arrive would overlap.
        await eventually(lambda: (tmp_path / "log").read_text().count("=delivered") > flood, 120)
        answers = await cast.bot.posts(channel)
    place = asked.index("hello")
    print(f"\nAfter {flood} mentions, another's was turn {place + 1} and took {waited:.1f} s")
    assert place < 2 * turns  # among the first to start after those that were running
    assert sorted(messages(answers)) == sorted(f"re: {n}" for n in range(flood))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("way", ["chat", "mail"])
@pytest.mark.parametrize(
    ("count", "size", "limits"),
    [
        (6, 2**21, {"inbound_file_bytes": 2**21, "file_bytes_in_flight": 2**22}),
        pytest.param(16, 25 * 10**6, {}, marks=slow),
    ],
)
async def test_large_files_go_two_at_a_time_and_fit_in_1_gib(
    cast, office, stack, tmp_path, way, count, size, limits
):
    at_once, all_are_stored = [0], asyncio.Event()

    async def agent(turn):
        at_once.append(at_once[-1] + 1)
        await all_are_stored.wait()
        await asyncio.sleep(0.2)
        at_once.append(at_once[-1] - 1)
        yield " ".join(str(crc32(b64decode(file["data"]))) for file in turn["message"]["files"])

    file = File("a.bin", random.Random(1).randbytes(size), "application/octet-stream")
    endpoint = await stack.enter_async_context(Endpoint(agent))
    accounts = {"mattermost": cast.table(), "email": office.table()}
    write_config(tmp_path, "", agent=endpoint.table, limits=limits, **accounts)
    channel = await cast.channel()
    async with process(tmp_path) as child:
        resource.prlimit(child.pid, resource.RLIMIT_AS, (2**30, 2**30))
        child.send_signal(signal.SIGSTOP)  # so that it finds them all at once
        for _ in range(count):
            if way == "chat":
                await cast.ann.say(channel, f"{cast.at} look", files=[file])
            else:
                await office.deliver(office.write(files=[file]))
        child.send_signal(signal.SIGCONT)
        await eventually(lambda: (tmp_path / "log").read_text().count(" answer ") == count)
        all_are_stored.set()

        async def answers():
            said = messages(await cast.bot.posts(channel)) + list(map(text, office.outgoing.mails))
            return len(said) >= count and said

        assert await eventually(answers) == [str(crc32(file.data))] * count
        print(f"\n{count} files of {size:,} bytes by {way}: peak RSS {peak_bytes(child) >> 20} MiB")
    assert max(at_once) == 2
    assert "MemoryError" not in (tmp_path / "log").read_text()
