import asyncio
import signal

import pytest

from tests.matrix.people import PASSWORD, bodies
from tests.matrix.reader import ENCRYPTION
from tests.postgres.conftest import postgres, url  # noqa: F401
from tests.support.running import process, write_config
from tests.support.waiting import eventually

AGENT = """
import os

async def agent(turn):
    return str(os.getpid())
"""


async def test_an_encrypting_device_has_one_writer_and_the_next_goes_on_with_its_keys(
    e2ee, cast, readers, url, tmp_path
):
    ann = cast.ann
    write_config(
        tmp_path, AGENT, matrix=cast.table(password=PASSWORD, encryption=True), store={"url": url}
    )
    async with process(tmp_path) as first, process(tmp_path) as second:
        room = await ann.room_with_bot(initial_state=[ENCRYPTION])
        for _ in range(4):
            await ann.say(room, "hi")
        await ann.answers(room, 4)
        first.terminate()
        await first.wait()
        await ann.say(room, "again")
        assert bodies(await ann.answers(room, 5)) == [str(first.pid)] * 4 + [str(second.pid)]
    assert len({event["content"]["sender_key"] for event in await ann.on_the_wire(room)}) == 1


WAITING_AGENT = """
import asyncio, pathlib

async def agent(turn):
    pathlib.Path("began").touch()
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.02)
    return turn.message.text
"""


@pytest.mark.slow
async def test_a_reload_hands_an_encrypting_device_on_once_its_turn_has_ended(
    e2ee, cast, readers, url, tmp_path
):
    def configure(**more):
        table = cast.table(password=PASSWORD, encryption=True, **more)
        write_config(tmp_path, WAITING_AGENT, matrix=table, store={"url": url})

    ann, log = cast.ann, tmp_path / "log"
    configure()
    async with process(tmp_path) as first, process(tmp_path):
        room = await ann.room_with_bot(initial_state=[ENCRYPTION])
        await ann.say(room, "one")
        await eventually((tmp_path / "began").exists)
        configure(allow=["*"])
        first.send_signal(signal.SIGHUP)
        await eventually(lambda: "reloaded file=" in log.read_text())
        await ann.say(room, "two")
        await asyncio.sleep(13)  # longer than a seat lasts
        assert log.read_text().count(" listening ") == 1
        (tmp_path / "go").touch()
        assert bodies(await ann.answers(room, 2)) == ["one", "two"]
    assert len({event["content"]["sender_key"] for event in await ann.on_the_wire(room)}) == 1
