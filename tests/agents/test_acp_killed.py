"""A `threadwise run` process on Synapse, killed while its agent waits for an approval."""

import pytest

from tests.agents.kinds.acp import Program
from tests.agents.support import Log
from tests.matrix.conftest import cast, synapse  # noqa: F401
from tests.matrix.people import bodies
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise.adapters.agents.acp.turns import LAPSED


async def has_said(person, room, text):
    async def found():
        return any(text in body for body in bodies(await person.from_bot(room)))

    await eventually(found, seconds=120)


@pytest.mark.slow
async def test_the_agent_ends_with_the_gateway_and_a_late_yes_approves_nothing(cast, tmp_path):
    program, log, ann = Program(tmp_path), Log(tmp_path), cast.ann
    site = tmp_path / "site"
    site.mkdir()
    agent = {"kind": "acp", "argv": program.argv}
    write_config(site, "", agent=agent, matrix=cast.table(rate_limit_per_second=0))
    async with process(site) as gateway:
        room = await ann.room_with_bot(cast.bo)
        answered, ignored = [await ann.say(room, "deploy", mention=True) for _ in range(2)]

        async def count(text):
            return sum(text in body for body in bodies(await ann.from_bot(room)))

        async def twice(text):
            return await count(text) >= 2

        await eventually(lambda: twice("Approval needed: Deploy"))
        assert program.pids()
        gateway.kill()
        await eventually(lambda: not program.pids())
    await ann.say(room, "yes", thread=answered)
    async with process(site):
        await eventually(lambda: twice(LAPSED))
        assert await count("ithdrawn")
        await ann.say(room, "count", thread=ignored, mention=True)
        await has_said(ann, room, "turn 2")
        assert not await count("an old answer")
    assert not log.count("deployed")
