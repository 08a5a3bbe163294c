from tests.matrix.people import PASSWORD, bodies
from tests.matrix.reader import ENCRYPTION
from tests.postgres.conftest import postgres, url  # noqa: F401
from tests.support.running import process, write_config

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
