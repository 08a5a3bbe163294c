import asyncio
import json
import signal
from urllib.parse import urlsplit

import pytest

from tests.matrix.people import PASSWORD, Cast, bodies
from tests.support.agents import echo
from tests.support.proxy import Proxy
from tests.support.running import process, serving, write_config
from tests.support.waiting import eventually
from threadwise import Gateway
from threadwise.ports.transport import AccountRefused
from threadwise.testing.servers.process import free_port
from threadwise.testing.servers.synapse import Synapse

AGENT = """
import asyncio

async def agent(turn):
    with open("runs", "a") as runs:
        print(turn.message.text, turn.attempt, file=runs)
    if turn.message.text == "slow" and turn.attempt == 1:
        await asyncio.sleep(600)
    return f"re: {turn.message.text}"
"""


async def test_100_messages_at_once_are_each_answered_once(cast, tmp_path):
    async with serving(echo, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot(cast.bo)
        await asyncio.gather(*(cast.ann.say(room, str(n), mention=True) for n in range(100)))
        await cast.ann.answers(room, 100)
    assert sorted(bodies(await cast.ann.from_bot(room))) == sorted(f"re: {n}" for n in range(100))


async def test_60_messages_sent_while_stopped_are_answered_in_order_from_behind_a_gap(
    cast, tmp_path
):
    async with serving(echo, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot()
    for n in range(60):
        await cast.ann.say(room, str(n))
    for _ in range(160):  # more than one sync and one page hold
        await cast.ann.say(room, "filler", msgtype="m.notice")
    async with serving(echo, cast.account(), store=tmp_path):
        await cast.ann.answers(room, 60)
    assert bodies(await cast.ann.from_bot(room)) == [f"re: {n}" for n in range(60)]


@pytest.mark.parametrize(("ending", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 0)])
async def test_a_turn_cut_off_by_a_signal_is_resumed_and_no_other_is_repeated(
    cast, tmp_path, ending, exit_code
):
    ann = cast.ann
    table = cast.table(password=PASSWORD, user_id=cast.bot_id.replace("bot", "Bot"))
    write_config(tmp_path, AGENT, matrix=table, limits={"shutdown_grace_seconds": 0.2})
    async with process(tmp_path, "--json-logs") as gateway:
        room = await ann.room_with_bot()
        await ann.say(room, "quick")
        await ann.answers(room, 1)
        await ann.say(room, "slow")
        await eventually(lambda: "slow" in (tmp_path / "runs").read_text())
        gateway.send_signal(ending)
        assert await gateway.wait() == exit_code
    async with process(tmp_path, "--json-logs"):
        await ann.say(room, "last")
        assert bodies(await ann.answers(room, 3)) == ["re: quick", "re: slow", "re: last"]
    assert (tmp_path / "runs").read_text() == "quick 1\nslow 1\nslow 2\nlast 1\n"
    devices = (await cast.bot.client.devices()).devices
    assert [device.display_name for device in devices].count("threadwise") == 1
    log = (tmp_path / "log").read_text()
    assert [json.loads(line)["event"] for line in log.splitlines()].count("answer") == 3
    assert PASSWORD not in log


async def test_an_answer_waits_out_a_homeserver_restart(cast, synapse, tmp_path, caplog):
    asked, server_is_down = asyncio.Event(), asyncio.Event()

    async def agent(turn):
        asked.set()
        await server_is_down.wait()
        return f"attempt {turn.attempt}"

    async with serving(agent, cast.account(), store=tmp_path):
        room = await cast.ann.room_with_bot()
        await cast.ann.say(room, "one")
        await asked.wait()
        await asyncio.to_thread(synapse.stop)
        try:
            server_is_down.set()
            await eventually(lambda: "outcome=notsent" in caplog.text)
        finally:
            await asyncio.to_thread(synapse.start)
        await cast.ann.say(room, "two")
        assert bodies(await cast.ann.answers(room, 2)) == ["attempt 1", "attempt 1"]


async def test_a_lost_response_doubles_nothing_even_from_a_new_device(cast, tmp_path, caplog):
    async with Proxy(urlsplit(cast.url).port) as proxy:
        async with serving(
            echo, cast.account(homeserver=f"http://127.0.0.1:{proxy.port}"), store=tmp_path
        ):
            room = await cast.ann.room_with_bot()
            proxy.lose_response_to = b"/send/m.room.message/"
            await cast.ann.say(room, "one")
            await eventually(lambda: proxy.lost)
    async with serving(echo, cast.account(password=PASSWORD), store=tmp_path):
        await cast.ann.say(room, "two")
        assert bodies(await cast.ann.answers(room, 2)) == ["re: one", "re: two"]


async def test_a_long_answer_arrives_whole_under_a_rate_limit(tmp_path, caplog):
    words = [f"**語{n}**" for n in range(12_000)]

    async def agent(turn):
        return " ".join(words)

    async def whole():
        return " ".join(bodies(await cast.ann.from_bot(room))).split() == words

    with Synapse(tmp_path / "synapse", rc_message={"per_second": 2, "burst_count": 3}) as synapse:
        async with (
            Cast(synapse.url) as cast,
            serving(agent, cast.account(), store=tmp_path / "state"),
        ):
            room = await cast.ann.room_with_bot()
            await cast.ann.say(room, "go")
            await eventually(whole)
    assert "M_LIMIT_EXCEEDED" in caplog.text


async def test_accounts_that_are_down_or_refused_do_not_stop_another(cast, tmp_path):
    accounts = [
        cast.account(name="down", homeserver=f"http://127.0.0.1:{free_port()}"),
        cast.account(name="refused", access_token="wrong"),
        cast.account(),
    ]
    gateway = Gateway(agent=echo, accounts=accounts, store=tmp_path)
    async with asyncio.TaskGroup() as group:
        group.create_task(gateway.serve())
        with pytest.raises(AccountRefused, match="refused the access_token"):
            await gateway.ready()
        room = await cast.ann.room_with_bot()
        await cast.ann.say(room, "hi")
        assert bodies(await cast.ann.answers(room, 1)) == ["re: hi"]
        gateway.stop()


async def test_a_wrong_token_exits_1_with_the_cause(cast, tmp_path):
    write_config(tmp_path, AGENT, matrix=cast.table(access_token="syt_wrong"))
    async with process(tmp_path, ready=False) as gateway:
        assert await gateway.wait() == 1
    log = (tmp_path / "log").read_text()
    assert "matrix: the homeserver refused the access_token" in log
    assert "Traceback" not in log
    assert "syt_wrong" not in log


STUCK_AGENT = """
import asyncio, logging, time

logging.info("this sets up logging by accident")

async def agent(turn):
    if turn.message.text == "hang":
        await asyncio.to_thread(time.sleep, 600)
    return await asyncio.to_thread(str, "fine")
"""


async def test_agents_stuck_in_threads_block_neither_others_nor_the_exit(cast, tmp_path):
    write_config(tmp_path, STUCK_AGENT, matrix=cast.table(), limits={"agent_timeout_seconds": 0.1})
    async with process(tmp_path) as gateway:
        room = await cast.ann.room_with_bot()
        for text in ["hang"] * 10 + ["hello"]:
            await cast.ann.say(room, text)
        assert bodies(await cast.ann.answers(room, 11))[-1] == "fine"
        gateway.terminate()
        assert await asyncio.wait_for(gateway.wait(), 30) == 0
    assert "answer reason=direct" in (tmp_path / "log").read_text()
