"""A `threadwise run` process whose database cannot grow, against the Mattermost stand-in."""

import resource
import sqlite3
from contextlib import closing

import pytest

from tests.mattermost.conftest import cast  # noqa: F401
from tests.mattermost.people import messages
from tests.support.running import process, write_config
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")

AGENT = """
async def agent(turn):
    return f"{turn.message.text} {len(turn.history)}"
"""


def limit_files(child, size):
    resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def stored(state):
    with closing(sqlite3.connect(state / "state.db")) as connection:
        return connection.execute(
            """SELECT cursor, (SELECT COUNT(*) FROM messages),
                      (SELECT COUNT(*) FROM jobs WHERE state = 'done') FROM accounts"""
        ).fetchone()


@pytest.mark.parametrize("is_killed_meanwhile", [False, True])
async def test_a_full_disk_stops_intake_and_work_resumes_by_itself(
    cast, tmp_path, is_killed_meanwhile
):
    write_config(tmp_path, AGENT, mattermost=cast.table(), store={"directory": "state"})
    state, chat = tmp_path / "state", await cast.ann.direct_chat_with(cast.bot)
    async with process(tmp_path) as child:
        await cast.ann.say(chat, "before")
        await eventually(lambda: stored(state)[1:] == (2, 1))  # the answer's echo is the second
        before = stored(state)
        # Commits append to this file. The log is far smaller, so it can still be written.
        limit_files(child, (state / "state.db-wal").stat().st_size)
        for text in ("one", "two"):
            await cast.ann.say(chat, text)
        await eventually(lambda: "the store cannot be used" in (tmp_path / "log").read_text())
        assert stored(state) == before
        assert messages(await cast.bot.posts(chat)) == ["before 0"]
        if not is_killed_meanwhile:
            limit_files(child, resource.RLIM_INFINITY)
            posts = await cast.bot.has_posted(chat, 3)
    if is_killed_meanwhile:
        async with process(tmp_path):
            posts = await cast.bot.has_posted(chat, 3)
    assert messages(posts) == ["before 0", "one 2", "two 4"]
