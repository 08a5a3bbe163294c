"""A `threadwise run` process whose database cannot grow, against the Mattermost stand-in."""

import asyncio
import json
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.mattermost.people import messages
from tests.operating.site import Site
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


async def status_when(directory, code):
    async def probe():
        result = await Site(directory).run("status")
        return result.code == code and result

    return await eventually(probe, 20)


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
        limit_files(child, 4000)  # less than a page of the database, and enough for the log
        for text in ("one", "two"):
            await cast.ann.say(chat, text)
        await eventually(lambda: "the store cannot be used" in (tmp_path / "log").read_text())
        assert stored(state) == before
        assert messages(await cast.bot.posts(chat)) == ["before 0"]
        _, out, _ = await status_when(tmp_path, 1)
        assert out.startswith("mattermost: down\n  problem: the gateway cannot write to the state")
        if not is_killed_meanwhile:
            limit_files(child, resource.RLIM_INFINITY)
            posts = await cast.bot.has_posted(chat, 3)
            await status_when(tmp_path, 0)
    if is_killed_meanwhile:
        async with process(tmp_path):
            posts = await cast.bot.has_posted(chat, 3)
    assert messages(posts) == ["before 0", "one 2", "two 4"]


UNTIL_FULL = """
import asyncio, json, os, sys
from tests.support.agents import echo
from threadwise import Gateway
from threadwise.testing import MemoryAccount

async def main(state):
    account = MemoryAccount("matrix")
    gateway = Gateway(agent=echo, accounts=[account], store=state)
    serving = asyncio.create_task(gateway.serve())
    await gateway.ready()
    asked = 0
    while not gateway._database.outage:
        if len(account.sent) == asked:
            asked += 1
            account.say(f"person{asked}", "word " * 400, direct=True)
        await asyncio.sleep(0.001)
    print(json.dumps(os.path.getsize(f"{state}/state.db")), flush=True)
    os._exit(0)

asyncio.run(main(sys.argv[1]))
"""


def on_a_small_disk(directory, *command):
    """In a mount namespace of its own, where `directory` has 2 MiB."""
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && exec "$@"']
    if subprocess.run([*mounting, directory, "true"], check=False).returncode:
        pytest.skip("needs user namespaces")
    return subprocess.check_output([*mounting, directory, *command], timeout=120)


def test_work_goes_on_until_the_data_itself_fills_the_disk(tmp_path):
    size = json.loads(on_a_small_disk(tmp_path, sys.executable, "-c", UNTIL_FULL, tmp_path))
    assert size > 0.85 * 2 * 2**20


def test_work_goes_on_until_the_data_itself_meets_a_limit_on_files(tmp_path):
    command = ["prlimit", f"--fsize={2**20}", sys.executable, "-c", UNTIL_FULL, tmp_path]
    assert json.loads(subprocess.check_output(command, timeout=120)) > 0.85 * 2**20


IDLE_ON_A_FULL_DISK = """
threadwise() { "$0" -m threadwise "$@" --config "$folder/threadwise.toml"; }
folder=$1
"$0" -m threadwise run --config "$folder/threadwise.toml" > "$folder/log" 2>&1 &
trap "kill -9 $!" EXIT
until threadwise status > /dev/null 2>&1; do sleep 0.2; done
for _ in 1 2 3; do  # the gateway may make room, by emptying its log
    cat /dev/zero >> "$folder/state/filler" 2> /dev/null
    threadwise status > /dev/null || break
done
threadwise status
echo "exit $?"
"""


async def test_status_tells_of_a_full_disk_before_any_message_meets_it(cast, tmp_path):
    write_config(tmp_path, AGENT, mattermost=cast.table(), store={"directory": "state"})
    (tmp_path / "state").mkdir()
    command = ("sh", "-c", IDLE_ON_A_FULL_DISK, sys.executable, tmp_path)
    out = (await asyncio.to_thread(on_a_small_disk, tmp_path / "state", *command)).decode()
    assert out.startswith("mattermost: down\n")
    assert "No space left on device" in out
    assert out.endswith("exit 1\n")
