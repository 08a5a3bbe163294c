"""`threadwise init` and `threadwise check`, in this process or on a terminal."""

import asyncio
import json
import os
import pty
import sys
import tomllib
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from aiohttp import web

from tests.support.running import write_config
from tests.support.waiting import eventually
from threadwise.app.cli import main

ECHO = 'async def agent(turn): return f"re: {turn.message.text}"'


class Report(NamedTuple):
    code: int
    findings: list

    @property
    def problems(self):
        return [(f["status"], f["topic"]) for f in self.findings if f["status"] != "ok"]

    def about(self, topic):
        return "\n".join(f"{f['detail']} {f['fix']}" for f in self.findings if f["topic"] == topic)


class Commands:
    def __init__(self, folder, capsys, monkeypatch):
        self.folder, self._capsys, self._monkeypatch = folder, capsys, monkeypatch
        self.file = folder / "threadwise.toml"

    def export(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, value)

    async def run(self, *arguments):
        """The exit code, and all that it printed. In a thread, since the servers share our loop."""
        self._capsys.readouterr()
        code = await asyncio.to_thread(main, list(map(str, arguments)))
        return code, "".join(self._capsys.readouterr())

    def configure(self, **tables):
        write_config(self.folder, ECHO, **tables)

    async def check(self, **tables):
        if tables:
            self.configure(**tables)
        code, output = await self.run("check", "--json")
        report = json.loads(output)
        assert report["ok"] == (code == 0)
        assert all(f["fix"] for f in report["findings"] if f["status"] != "ok" and code != 2)
        return Report(code, report["findings"])

    def written(self):
        return tomllib.loads(self.file.read_text())


class Terminal:
    def __init__(self, descriptor, child):
        self._descriptor, self._child = descriptor, child
        self.screen, self._seen = "", 0

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._descriptor, 4096):
                self.screen += data.decode(errors="replace")
        return self.screen[self._seen :]

    async def answer(self, question, answer="", end="\n"):
        try:
            await eventually(lambda: question in (new := self._read()) and new.endswith(": "), 30)
        except TimeoutError:
            raise AssertionError(f"never asked {question!r}:\n{self.screen}") from None
        self._seen = len(self.screen)
        os.write(self._descriptor, f"{answer}{end}".encode())

    async def exit_code(self):
        await eventually(lambda: (self._read(), self._child.returncode)[1] is not None)
        self._read()
        return self._child.returncode


@asynccontextmanager
async def terminal(*arguments):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    # Tests that run in a shell's background would hand down an ignored Ctrl-C.
    launch = (
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); os.login_tty(0);"
        "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    )
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", launch, "-m", "threadwise", *map(str, arguments), stdin=theirs
    )
    try:
        yield Terminal(ours, child)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
        os.close(ours)
        os.close(theirs)


@asynccontextmanager
async def web_server(handler, tls=None):
    """Yields its URL."""
    runner = web.ServerRunner(web.Server(handler))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
