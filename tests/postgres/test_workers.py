"""Several `threadwise run` processes on one PostgreSQL, against the Mattermost stand-in."""

import asyncio
import signal
from contextlib import AsyncExitStack

import pytest

from tests.mattermost.people import messages
from tests.support.running import process, write_config
from tests.support.waiting import eventually
from threadwise import ConfigError, Gateway
from threadwise.app.cli import main

AGENT = """
import asyncio, os

async def agent(turn):
    open("started", "w").close()
    await asyncio.sleep(600 if turn.message.text == "slow" and turn.attempt == 1 else 0.05)
    return f"{turn.message.text} {len(turn.history)} {os.getpid()}"
"""


async def test_workers_share_the_work_and_keep_each_sessions_order(cast, url, tmp_path):
    write_config(
        tmp_path, AGENT, mattermost=cast.table(), store={"url": url}, limits={"concurrent_turns": 1}
    )
    channel = await cast.channel()
    async with AsyncExitStack() as stack:
        workers = [await stack.enter_async_context(process(tmp_path)) for _ in range(3)]
        roots = [await cast.ann.say(channel, f"{cast.at} 0") for _ in range(6)]
        for n in range(1, 5):
            for root in roots:
                await cast.ann.say(channel, str(n), root)
        posts = await cast.bot.has_posted(channel, 30)
    for root in roots:
        assert [p["message"].split()[:2] for p in posts if p["root_id"] == root] == [
            [str(n), str(2 * n)] for n in range(5)
        ]
    assert {int(text.split()[2]) for text in messages(posts)} == {worker.pid for worker in workers}
    assert (tmp_path / "log").read_text().count(" listening ") == 1


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
async def test_another_worker_takes_over_from_one_that_dies_or_stalls(cast, url, tmp_path, fate):
    write_config(tmp_path, AGENT, mattermost=cast.table(), store={"url": url})
    chat = await cast.ann.direct_chat_with(cast.bot)
    async with process(tmp_path) as first:
        await cast.ann.say(chat, "slow")
        await eventually((tmp_path / "started").exists)
        async with process(tmp_path) as second:
            first.send_signal(fate)
            await cast.ann.say(chat, "meanwhile")
            await cast.bot.has_posted(chat, 2)
            if fate == signal.SIGSTOP:
                first.send_signal(signal.SIGCONT)
                await eventually(lambda: "taken over account=" in (tmp_path / "log").read_text())
            await cast.ann.say(chat, "last")
            posts = messages(await cast.bot.has_posted(chat, 3))
    assert [text.rpartition(" ")[0] for text in posts] == ["slow 0", "meanwhile 2", "last 4"]
    assert posts[0].endswith(str(second.pid))


async def test_one_command_moves_a_sqlite_state_with_its_unfinished_turn(
    cast, url, tmp_path, capsys
):
    def command(*arguments):
        return asyncio.to_thread(main, [*arguments, "--config", str(tmp_path / "threadwise.toml")])

    write_config(tmp_path, AGENT, mattermost=cast.table())
    chat = await cast.ann.direct_chat_with(cast.bot)
    async with process(tmp_path):
        await cast.ann.say(chat, "one")
        await cast.bot.has_posted(chat, 1)
        (tmp_path / "started").unlink()
        await cast.ann.say(chat, "slow")
        await eventually((tmp_path / "started").exists)
        write_config(tmp_path, AGENT, mattermost=cast.table(), store={"url": url})
        assert await command("migrate") == 1
    assert await command("check", "--json") == 1
    assert '"fix": "run `threadwise migrate`' in capsys.readouterr().out
    with pytest.raises(ConfigError, match=r"names an empty database, but .* holds a state"):
        await Gateway.from_config(tmp_path / "threadwise.toml").serve()
    assert [await command("migrate"), await command("migrate")] == [0, 1]
    assert "already holds a state" in capsys.readouterr().err
    async with process(tmp_path):
        await cast.ann.say(chat, "last")
        posts = messages(await cast.bot.has_posted(chat, 3))
    assert [text.rpartition(" ")[0] for text in posts] == ["one 0", "slow 2", "last 4"]
    assert await command("forget", "--person", "ann") == 1
    assert "still holds the state from before `migrate`" in capsys.readouterr().err
