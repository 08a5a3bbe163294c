"""A folder with a configuration, the gateway that runs on it, and an operator at the keyboard."""

import asyncio
import io
import json
import re
import sqlite3
from contextlib import (
    asynccontextmanager,
    closing,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
import psycopg

from tests.support.agents import echo
from tests.support.running import started, write_config
from tests.support.waiting import eventually
from threadwise import Gateway
from threadwise.adapters.store.schema import TABLES
from threadwise.app.cli import main
from threadwise.testing.servers.process import free_port

TOKEN = "a-token-for-the-http-side"
ECHO = "async def agent(turn): return f're: {turn.message.text}'"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Site:
    def __init__(self, directory, url=None):
        self.directory, self.url = directory, url
        self.config = directory / "threadwise.toml"

    def configure(self, *, http=False, **tables):
        tables = {"limits": {"agent_attempts": 1}, **tables}
        if self.url:
            tables["store"] = {"url": self.url}
        if http:
            tables["http"] = {"port": free_port(), "token": TOKEN}
            self.address = f"http://127.0.0.1:{tables['http']['port']}/"
        write_config(self.directory, ECHO, **tables)

    @asynccontextmanager
    async def serving(self, agent=echo, **tables):
        """Without tables, on the configuration as it is."""
        if tables:
            self.configure(**tables)
        async with started(Gateway.from_config(self.config, agent=agent)) as gateway:
            yield gateway

    def client(self, token=TOKEN):
        return aiohttp.ClientSession(
            self.address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # it is an IP address
        )

    async def found(self, words):
        """The titles of what the inspector's search finds."""
        async with self.client(token=None) as http:
            await http.post("login", data={"token": TOKEN})
            response = await http.get(f"?q={quote(words)}")
            assert response.status == 200
            return re.findall(r'<div class="head">\s*<bdi>(.*?)</bdi>', await response.text())

    async def run(self, command, *arguments):
        """On a thread, which spares each command the start of an interpreter."""

        def run():
            with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
                try:
                    code = main([command, "--config", str(self.config), *map(str, arguments)])
                except SystemExit as stop:
                    code = stop.code
            return Result(code, out.getvalue(), err.getvalue())

        return await asyncio.to_thread(run)

    async def report(self, *arguments):
        result = await self.run(*arguments, "--json")
        assert result.code == 0, result
        return result.json

    async def settled(self, reference):
        """What `why` says of a message or a send, once nothing more will come of it."""

        async def probe():
            found = (await self.run("why", reference, "--json")).json
            jobs = [*found["sends"], *(job for m in found["messages"] for job in m["jobs"])]
            if not any(job["state"] in ("waiting", "running") for job in jobs):
                return next(reversed([*found["messages"], *found["sends"]]), None)
            return None

        return await eventually(probe, 30)

    @contextmanager
    def database(self):
        path = self.directory / "threadwise-state/state.db"
        with closing(psycopg.connect(self.url) if self.url else sqlite3.connect(path)) as database:
            yield database
            database.commit()

    def holds(self, words):
        """In any byte of the state directory, or in any row of PostgreSQL."""
        if not self.url:
            files = (self.directory / "threadwise-state").iterdir()
            return any(words.encode() in file.read_bytes() for file in files)
        with psycopg.connect(self.url) as database:
            return any(
                words in repr(database.execute(f"SELECT * FROM {table}").fetchall())
                for table in TABLES
            )


class Flaky:
    """An agent that fails until it is mended."""

    def __init__(self):
        self.is_mended, self.turns = False, []

    async def __call__(self, turn):
        self.turns.append(turn)
        if not self.is_mended:
            raise RuntimeError("the model is away")
        return await echo(turn)
