"""A real gateway on the real clock, for agents that are real processes."""

import asyncio
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import eventually
from threadwise import Gateway, Limits
from threadwise.adapters.clock import SystemClock
from threadwise.testing import MemoryAccount
from threadwise.testing.store import Record, WatchedDatabase, WatchedStore

ROOT = Path(__file__).parents[2]


class DyingStore(WatchedStore):
    is_dead = staticmethod(lambda: False)

    async def _transact(self, *arguments, **options):
        if self.is_dead():
            await asyncio.Future()  # until the gateway is killed
        return await super()._transact(*arguments, **options)


class Bot:
    """On a platform in memory. `make_agent` is called at each start, as in a new process."""

    def __init__(self, make_agent, platform="mattermost", *, limits=None, **settings):
        self.account = MemoryAccount(platform, **settings)
        self._make_agent, self._limits = make_agent, limits or Limits()
        self._database, self._record = WatchedDatabase(SystemClock()), Record()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, _, error, __):
        if error:
            error.add_note(str(self.account))
        await self.kill()

    async def start(self):
        self._store = DyingStore(self._database, self._record, history_length=100)
        self._gateway = gateway = Gateway(
            agent=self._make_agent(),
            accounts=[self.account],
            store=self._store,
            limits=self._limits,
        )
        self._serving = asyncio.create_task(gateway.serve())
        await gateway.ready()

    async def kill(self):
        """Nothing more is stored."""
        self.lose_commits_when(lambda: False)
        self._store.crash()
        self._serving.cancel()
        await asyncio.wait([self._serving])

    async def shut_down(self):
        self._gateway.stop()
        await self._serving

    def lose_commits_when(self, condition):
        """So that the next `kill` counts from the very moment when it came true."""
        self._store.is_dead = condition

    async def restart(self):
        await self.kill()
        await self.start()

    def thread(self):
        return Thread(self)

    async def settle(self, post):
        """Until the post has been read, and every turn has ended and been delivered."""
        routed = self._record.routed
        await eventually(
            lambda: any(post.id in (each.id, each.facts.get("id")) for each in routed.values())
        )
        unfinished = "SELECT 1 FROM jobs WHERE state IN ('queued', 'ready', 'running')"
        await eventually(lambda: not self._database._connection.execute(unfinished).fetchall())


class Thread:
    """One session."""

    def __init__(self, bot):
        self._bot, self.root = bot, None

    @property
    def posts(self):
        """The bot's, oldest first."""
        return [post for post in self._bot.account.sent if post.thread == self.root.id]

    def post(self, text, sender="ann", *, mention=True, **options):
        post = self._bot.account.say(sender, text, mention=mention, thread=self.root, **options)
        self.root = self.root or post
        return post

    async def say(self, text, sender="ann", **options):
        """The text of what the bot then posts, but for notices and edits of earlier posts."""
        before = set(self._bot.account.sent)
        await self._bot.settle(self.post(text, sender, **options))
        new = [post for post in self.posts if post not in before]
        answers = [post for post in new if not post.is_notice] or new
        return "\n".join(post.text for post in answers)

    async def shows(self, text):
        """The first of the bot's posts that holds the text, once there is one."""
        try:
            return await eventually(lambda: next((p for p in self.posts if text in p.text), None))
        except TimeoutError:
            raise AssertionError(f"{text!r} is not in {self.posts}") from None


class Server:
    """`python -m module PORT arguments`, on the same port at each start."""

    def __init__(self, module, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._argv = [sys.executable, "-m", module, str(self.port), *map(str, arguments)]
        self._process = None

    async def start(self):
        if not self._process or self._process.poll() is not None:
            self._process = subprocess.Popen(self._argv, cwd=ROOT)
        await eventually(self._listens)

    async def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, "the agent has exited"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


class Log:
    """What a scripted agent has logged since this was made."""

    def __init__(self, directory):
        self._path = directory / "log"
        self._path.touch()
        self._start = len(self._path.read_text().splitlines())

    def count(self, line):
        return self._path.read_text().splitlines()[self._start :].count(line)
