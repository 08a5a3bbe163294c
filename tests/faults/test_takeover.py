"""How long an account goes unheard when the worker that listens to it is killed."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from tests.faults.platforms import Email, Matrix, Mattermost
from tests.support import dovecot
from tests.support.required import require
from tests.support.running import process, write_config
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ROUNDS = 8
PROMISED_SECONDS = 15
AGENT = """
async def agent(turn):
    return turn.message.text
"""


async def seconds_until_answered(platform, words, since):
    await platform.say(platform.lanes[0], words)
    while not any(seen.text.strip() == words for seen in await platform.seen()):
        await asyncio.sleep(0.2)
    return time.monotonic() - since


async def test_another_worker_answers_within_15_seconds_of_the_listeners_death(url, tmp_path):
    require(dovecot.is_installed(), "Dovecot 2.3")
    platforms = [Matrix(), Mattermost(), Email()]

    def standbys():
        return (tmp_path / "log").read_text().count(" standing by ") // len(platforms)

    async with AsyncExitStack() as stack:
        tables = {platform.name: await platform.start(stack, tmp_path) for platform in platforms}
        write_config(tmp_path, AGENT, store={"url": url}, **tables)
        listener = await stack.enter_async_context(process(tmp_path))
        for platform in platforms:
            await platform.gather()
        rounds = []
        for number in range(ROUNDS):
            heir = await stack.enter_async_context(process(tmp_path))
            await eventually(lambda number=number: standbys() > number)
            await asyncio.sleep(number * 0.25)  # each time at another point between two renewals
            listener.kill()
            listener, died = heir, time.monotonic()
            waits = [seconds_until_answered(p, f"round {number}", died) for p in platforms]
            rounds.append(await asyncio.wait_for(asyncio.gather(*waits), 60))

    print(
        f"\nFrom the listener's kill -9 to the answer to a message sent just after, {ROUNDS} times"
    )
    for platform, seconds in zip(platforms, zip(*rounds, strict=True), strict=True):
        print(f"{platform.name:<11} {min(seconds):.1f} to {max(seconds):.1f} s")
    assert max(map(max, rounds)) <= PROMISED_SECONDS
