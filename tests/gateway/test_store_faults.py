"""A store may do its work twice, after a lost receipt, and it may be slow."""

import asyncio

import pytest

from tests.support.agents import echo, texts
from tests.support.running import serving
from threadwise import HandOver
from threadwise.adapters.store.sql import SqlStore
from threadwise.adapters.store.sqlite import SqliteMemory
from threadwise.testing import FakeClock, MemoryAccount, MemoryStore


class Repeating(MemoryStore):
    async def advance(self, job, *changes):
        await super().advance(job, *changes)
        return await super().advance(job, *changes)


class SlowAndShared(SqliteMemory):
    def __init__(self, clock, before, after):
        super().__init__(clock)
        self.is_shared, self.delays = True, (before, after)

    async def transact(self, work, mode="alone"):
        await asyncio.sleep(self.delays[0])
        result = await super().transact(work)
        await asyncio.sleep(self.delays[1])
        return result


def play(new_store, account, moves, agent=echo):
    clock = FakeClock()

    async def main():
        async with serving(agent, account, store=new_store(clock), clock=clock) as gateway:
            await moves(gateway)
            await asyncio.sleep(300)

    clock.run(main())
    return account.sent


def test_a_repeated_step_keeps_its_genuine_reply(caplog):
    account = MemoryAccount("matrix")

    async def moves(gateway):
        root = account.say("ann", "chatter")
        account.say("ann", "hi", mention=True, thread=root)

    (answer,) = play(Repeating, account, moves)
    assert account._server.posts[answer.reply_to].text == "hi"
    assert "taken over" not in caplog.text


def test_a_repeated_step_does_not_reply_to_itself():
    async def moves(gateway):
        await gateway.send("news", to="ann@example.org", subject="Disk")

    (mail,) = play(Repeating, MemoryAccount("email"), moves)
    assert (mail.subject, mail.envelope["in_reply_to"]) == ("Disk", None)


@pytest.mark.parametrize("delays", [(6, 0), (0, 6), (3, 3), (0, 12)])
def test_slow_commits_still_get_an_answer_out(delays, caplog):
    account = MemoryAccount("mattermost")

    async def thinks(turn):
        await asyncio.sleep(40)
        return f"attempt {turn.attempt}"

    async def moves(gateway):
        account.say("ann", "hi", direct=True)

    sent = play(
        lambda clock: SqlStore(SlowAndShared(clock, *delays), history_length=9),
        account,
        moves,
        thinks,
    )
    assert texts(sent) == ["attempt 1"]
    assert "slow commit" in caplog.text


def test_a_repeated_hand_over_does_not_undo_a_resume():
    class RepeatingLater(MemoryStore):
        async def advance(self, job, *changes):
            step = await super().advance(job, *changes)
            if any(getattr(change, "pause", None) for change in changes):
                await asyncio.sleep(10)
                return await super().advance(job, *changes)
            return step

    async def agent(turn):
        yield f"re: {turn.message.text}"
        if turn.message.text == "a person, please":
            yield HandOver("asked for")

    account = MemoryAccount("mattermost")

    async def moves(gateway):
        for text, seconds in [("a person, please", 5), ("!resume", 30), ("thanks", 0)]:
            account.say("ann", text, direct=True)
            await asyncio.sleep(seconds)

    assert texts(play(RepeatingLater, account, moves, agent))[-1] == "re: thanks"
