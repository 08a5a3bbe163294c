"""Nothing slow holds up anyone else."""

import asyncio
import gc
import weakref
from collections import Counter

import pytest

from tests.released.a0df553.dict_store import DictStore
from tests.support.agents import echo, texts
from tests.support.running import serving
from threadwise import AgentAway, File, Limits
from threadwise.domain.conversation.commands import FAILED
from threadwise.testing import FakeClock, MemoryAccount, MemoryStore, Sandbox


def taking(seconds):
    async def agent(turn):
        await asyncio.sleep(seconds)
        return await echo(turn)

    return agent


async def hang(*_):
    await asyncio.Future()


@pytest.mark.parametrize("new_store", [MemoryStore, lambda clock: DictStore(clock.now)])
@pytest.mark.parametrize(
    ("hanging", "method"), [("email", "perform"), ("matrix", "perform"), ("matrix", "download")]
)
def test_an_account_that_hangs_delays_no_other(new_store, hanging, method):
    clock, stuck, well = FakeClock(), MemoryAccount(hanging), MemoryAccount("mattermost")
    setattr(stuck._server, method, hang)

    async def main():
        limits = Limits(concurrent_turns=4)
        async with serving(echo, stuck, well, store=new_store(clock), clock=clock, limits=limits):
            for number in range(20):
                stuck.say(f"person{number}", "hi", mention=True, files=[File("a", b"a")])
            await asyncio.sleep(1)
            well.say("ann", "hello", mention=True)
            await asyncio.sleep(0.001)
            return texts(well.sent)

    assert clock.run(main()) == ["re: hello"]


@pytest.mark.parametrize("concurrent_turns", [1, 32])
def test_one_senders_flood_costs_another_about_one_turn(concurrent_turns):
    limits = Limits(concurrent_turns=concurrent_turns)
    with Sandbox(taking(2), "mattermost", limits=limits) as bot:
        for number in range(500):
            bot._account.say("eve", f"flood {number}", mention=True)
        bot.wait(0.5)
        post = bot.say("ann", "hi", mention=True, wait=False)
        bot.wait(3.6)
        assert texts(post.answers) == ["re: hi"]
        flood = [turn.message.text for turn in bot.turns if turn.message.text != "hi"]
        assert flood == [f"flood {number}" for number in range(len(flood))]


def test_two_floods_get_equal_shares():
    with Sandbox(taking(2), "mattermost") as bot:
        for sender in ("eve", "mal"):
            for _ in range(200):
                bot._account.say(sender, sender, mention=True)
        bot.wait(9)
        assert Counter(turn.message.text for turn in bot.turns) == {"eve": 80, "mal": 80}


def test_no_more_turns_are_with_the_agent_than_allowed(platform):
    at_once = [0]

    async def agent(turn):
        at_once.append(at_once[-1] + 1)
        await asyncio.sleep(1)
        at_once.append(at_once[-1] - 1)
        return "done"

    with Sandbox(agent, platform, limits=Limits(concurrent_turns=2)) as bot:
        for number in range(20):
            bot._account.say(
                f"p{number}", "hi", mention=True, files=[File("a", b"a")] * (number % 2)
            )
        bot.wait()
        assert (max(at_once), len(bot.sent)) == (2, 20)


@pytest.mark.parametrize("where", ["matrix", "email"])
def test_large_files_share_a_budget_and_small_ones_pass_them(where):
    size, held = 2 * 2**20, [0]

    async def agent(turn):
        (file,) = turn.message.files
        held.append(held[-1] + len(file.data))
        await asyncio.sleep(50 if len(file.data) > 1 else 0)
        held.append(held[-1] - len(file.data))
        return str(len(file.data))

    limits = Limits(
        inbound_file_bytes=size, file_bytes_in_flight=2 * size, agent_timeout_seconds=60
    )
    with Sandbox(agent, where, limits=limits) as bot:
        for number in range(8):
            bot._account.say(f"p{number}", "hi", mention=True, files=[File("a", bytes(size))])
        small = bot.say("ann", "hi", mention=True, files=[File("a", b"a")], wait=False)
        assert small.answer.text == "1"
        bot.wait()
        assert (texts(bot.sent).count(str(size)), max(held) // size) == (8, 2)


@pytest.mark.parametrize("kills_after", [0.5, 20])
@pytest.mark.parametrize("position", [0, 2, 4])
def test_a_message_that_kills_the_process_takes_no_other_with_it(platform, kills_after, position):
    kills = []

    async def agent(turn):
        await asyncio.sleep(kills_after if turn.message.text == "poison" else 30)
        if turn.message.text == "poison":
            kills.append(turn)
            await asyncio.Future()
        return await echo(turn)

    said = ["one", "two", "three", "four"]
    said.insert(position, "poison")
    with Sandbox(agent, platform) as bot:
        posts = [bot.say(f"p{text}", text, direct=True, wait=False) for text in said]
        crashes = 0
        for _ in range(1200):
            bot.wait(0.25)
            if len(kills) > crashes:
                crashes += 1
                bot.crash()
                bot.start()
        assert crashes == 3
        assert [post.answer.text for post in posts] == [
            FAILED if text == "poison" else f"re: {text}" for text in said
        ]


def test_suspects_stay_apart_although_they_had_to_wait_for_the_agent(platform):
    kills = []

    async def agent(turn):
        now = asyncio.get_running_loop().time
        if kills and now() < kills[-1] + 90:
            raise AgentAway("it starts more slowly than the gateway")
        await asyncio.sleep(15 if turn.message.text == "poison" else 30)
        if turn.message.text == "poison":
            kills.append(now())
            await asyncio.Future()
        return await echo(turn)

    with Sandbox(agent, platform) as bot:
        posts = [bot.say(text, text, direct=True, wait=False) for text in ("one", "poison")]
        for _ in range(400):
            crashes = len(kills)
            bot.wait(1)
            if len(kills) > crashes:
                bot.crash()
                bot.start()
        assert [post.answers[-1].text for post in posts] == ["re: one", FAILED]


def test_suspects_hold_up_no_new_turn_and_each_other_only_briefly(platform):
    with Sandbox(taking(60), platform) as bot:
        for number in range(4):
            bot.say(f"p{number}", "cut off", direct=True, wait=False)
        bot.crash()
        bot.start()
        bot.say("ann", "new", direct=True, wait=False)
        assert [turn.message.text for turn in bot.turns[4:]] == ["cut off", "new"]
        bot.wait(80)
        assert len(bot.sent) == 5


def test_a_run_of_crashes_costs_no_answer_to_turns_that_ran_beside_others(platform):
    with Sandbox(taking(3), platform) as bot:
        posts = [bot.say(f"p{n}", str(n), direct=True, wait=False) for n in range(3)]
        for _ in range(20):
            bot.wait(2)
            bot.crash()
            bot.start()
        new = bot.say("ann", "new", direct=True, wait=False)
        bot.wait(59)
        assert texts(bot.sent) == [new.answer.text] == ["re: new"]
        bot.wait(15)
        assert [(post.answer.text, post.turn.attempt) for post in posts] == [
            (f"re: {n}", 3) for n in range(3)
        ]


def test_a_suspect_is_alone_until_its_answer_is_stored(platform):
    kills = []

    async def agent(turn):
        if turn.message.text == "poison":
            kills.append(turn)
            await asyncio.Future()
        yield "streamed"
        await asyncio.sleep(2)

    with Sandbox(agent, platform, limits=Limits(agent_attempts=2)) as bot:
        perform = bot._server.perform

        async def slowly(step):
            await asyncio.sleep(5)
            return await perform(step)

        bot._server.perform = slowly
        posts = [bot.say(text, text, direct=True, wait=False) for text in ("ann", "poison")]
        for crashes in range(2):
            while len(kills) == crashes:
                bot.wait(0.25)
            bot.crash()
            bot.start()
        bot.wait()
        assert [texts(post.answers) for post in posts] == [["streamed"], [FAILED]]


def test_a_turn_is_freed_without_the_garbage_collector(platform):
    """That counts objects and not bytes, so large files would pile up before it runs."""
    clock, account, turns = FakeClock(), MemoryAccount(platform), []

    async def agent(turn):
        turns.append(weakref.ref(turn))
        return "seen"

    async def main():
        async with serving(agent, account, store=MemoryStore(clock), clock=clock):
            for _ in range(3):
                account.say("ann", "look", mention=True, files=[File("a", b"a")])
                await asyncio.sleep(10)
            return [turn() for turn in turns]

    gc.disable()
    try:
        assert clock.run(main()) == [None] * 3
    finally:
        gc.enable()
