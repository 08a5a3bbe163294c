"""Talk to the agent in the terminal, through the real gateway. It needs no account and keeps no state.

  !attach FILE...   sends files with the next message; quote a name that has spaces
  !stop, !reset     as in any conversation, and so are !pause and !resume
  Ctrl-C            stops the agent if it is at work, and otherwise leaves
  Ctrl-D            leaves once the agent has answered

Piped, it takes a message a line, and prints each answer before it reads on.
"""

import asyncio
import logging
import os
import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TextIO

from attrs import evolve

from threadwise.adapters.store.throwaway import ThrowawayStore
from threadwise.adapters.terminal.files import read_file
from threadwise.adapters.terminal.transport import Terminal
from threadwise.app.cli.screen import Screen, Troubles
from threadwise.app.cli.terminal import complain, counted
from threadwise.app.config.environment import DEFAULT_CONFIG
from threadwise.app.config.file import load_agents, load_limits
from threadwise.app.config.limits import Limits
from threadwise.app.config.registry import PythonAgent, SystemClock
from threadwise.app.config.tables import TableReader, unknown
from threadwise.app.gateway import Gateway
from threadwise.app.runtime.tasks import background_tasks
from threadwise.app.runtime.threads import DaemonThreads
from threadwise.domain.conversation.turn import File
from threadwise.domain.inputs.settings import ConfigError, redacted, secrets_of
from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.effects import DEFAULT_AGENT, command_in
from threadwise.ports.agent import Agent

_PIPED_AWAY_WAIT_SECONDS = 10  # nobody is there to stop the wait
_STOP_SECONDS = 1
_WELCOME = "!attach FILE sends a file, !stop stops the agent, !reset starts afresh, Ctrl-D leaves"


def add_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "target", nargs="?", metavar="MODULE:FUNCTION", help="a Python agent, in place of [agent]"
    )
    which.add_argument("--agent", metavar="NAME", help="the one of [agents.NAME]")
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help=f"default: {DEFAULT_CONFIG}, and none with MODULE:FUNCTION",
    )


def run(options: Namespace) -> int:
    if not (sys.stdin and sys.stdout):
        complain("chat needs standard input and output, and one is closed")
        return 2
    out = sys.stdout
    with redirect_stdout(sys.stderr):  # what an agent prints is no answer
        agent, limits = _chosen(options)
        # Not sys.stdin: Python cannot end while a thread waits on that.
        keyboard = open(0, encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
        return asyncio.run(Chat(agent, limits, keyboard, out).run())


def _chosen(options: Namespace) -> tuple[Agent, Limits]:
    if options.target is not None:
        reader = TableReader(Path.cwd(), os.environ, [])
        if not (named := reader.read(PythonAgent, {"target": options.target}, "agent")):
            raise ConfigError([("MODULE:FUNCTION", problem) for _, problem in reader.faults])
        if not options.config:
            return named.target, Limits()
        return named.target, load_limits(options.config)
    agents, limits = load_agents(options.config or Path(DEFAULT_CONFIG))
    name = options.agent or DEFAULT_AGENT
    if not options.agent and name not in agents:
        raise ConfigError([("agent", f"is missing; choose {' or '.join(agents)} with --agent")])
    if name not in agents:
        raise ConfigError([("--agent", unknown("agent", name, agents))])
    return agents[name], limits


class Chat:
    def __init__(self, agent: Agent, limits: Limits, keyboard: TextIO, out: TextIO) -> None:
        self._keyboard = keyboard
        self._is_live = keyboard.isatty() and out.isatty()
        self._limits = limits = evolve(limits, shutdown_grace_seconds=0)
        if not self._is_live:
            patience = min(limits.away_wait_seconds, _PIPED_AWAY_WAIT_SECONDS)
            limits = evolve(limits, away_wait_seconds=patience)
        clock = SystemClock()
        self._secrets = secrets_of(agent)
        self._screen = Screen(out, sys.stderr)
        self._terminal = Terminal(self._screen, clock, streaming=self._is_live)
        self._store = ThrowawayStore(clock, history_length=limits.history_length)
        self._gateway = Gateway(
            agent=agent, accounts=[self._terminal], store=self._store, limits=limits, clock=clock
        )
        self._attached: list[File] = []

    async def run(self) -> int:
        asyncio.get_running_loop().set_default_executor(DaemonThreads())
        logging.root.handlers[:] = [Troubles(self._screen, self._secrets)]
        serving = asyncio.create_task(self._gateway.serve())
        talking = asyncio.create_task(self._talk())
        try:
            await asyncio.wait([serving, talking], return_when=asyncio.FIRST_COMPLETED)
        finally:
            talking.cancel()
            self._gateway.stop()
            await asyncio.gather(serving, talking, return_exceptions=True)
            self._screen.finish()
        if error := serving.exception():
            complain(
                redacted(f"the agent cannot run: {type(error).__name__}: {error}", self._secrets)
            )
            return 1
        if self._store.timers:
            self._screen.note(f"dropped {counted(self._store.timers, 'timer')} that had not fired")
        if self._attached:
            self._screen.note(
                f"no message followed {counted(len(self._attached), 'attached file')}"
            )
        return talking.result()

    async def _talk(self) -> int:
        await self._gateway.ready()
        return await (self._talk_live() if self._is_live else self._talk_piped())

    async def _talk_piped(self) -> int:
        async with background_tasks(self._end_answers()):
            while line := await asyncio.to_thread(self._keyboard.readline):
                if line.strip():
                    writes = self._screen.writes
                    await self._take(line)
                    await self._store.wait_until(is_busy=False)
                    self._screen.finish()
                    if self._screen.writes == writes:
                        self._screen.say("")  # a program may be waiting for a line
                    self._tell_of_pause()
                if self._screen.failure:
                    raise self._screen.failure
            await self._store.wait_until(is_busy=False)
        return 0

    async def _talk_live(self) -> int:
        self._screen.note(_WELCOME)
        keys: asyncio.Queue[str | None] = asyncio.Queue()  # None is Ctrl-C, and "" is Ctrl-D
        _catch_interrupt(keys)
        async with background_tasks(self._read_into(keys)):
            while True:
                async with background_tasks(self._end_answers(keys)):
                    line = await keys.get()
                if line is None and self._store.is_busy:
                    self._screen.end_line()
                    await self._terminal.enter("!stop")
                elif line is None:
                    return 130
                elif line:
                    self._screen.end_line(is_echoed=line.endswith("\n"))
                    await self._take(line)
                else:
                    return await self._leave(keys)

    async def _read_into(self, keys: asyncio.Queue[str | None]) -> None:
        while True:
            keys.put_nowait(await asyncio.to_thread(self._keyboard.readline))

    async def _end_answers(self, keys: asyncio.Queue[str | None] | None = None) -> None:
        """Timers too begin answers. With `keys`, each is followed by a prompt."""
        while True:
            await self._store.wait_until(is_busy=False)
            if keys is None:
                self._screen.finish()
            else:
                _catch_interrupt(keys)
                self._tell_of_pause()
                self._screen.prompt()
            await self._store.wait_until(is_busy=True)

    def _tell_of_pause(self) -> None:
        if paused := self._store.paused:
            note = paused.note and f": {one_line(paused.note, 200)}"
            self._screen.note(f"paused by {paused.by}{note}; !resume goes on")

    async def _leave(self, keys: asyncio.Queue[str | None]) -> int:
        async def end_when_answered() -> None:
            await self._store.wait_until(is_busy=False)
            keys.put_nowait("")

        if self._store.is_busy:
            self._screen.note("leaving after this answer; Ctrl-D again leaves now")
        async with background_tasks(end_when_answered()):
            while line := await keys.get():
                pass
        if self._store.is_busy:  # at a shutdown, an A2A task would be left for a next start
            await self._terminal.enter("!stop")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._store.wait_until(is_busy=False), _STOP_SECONDS)
        return 130 if line is None else 0

    async def _take(self, line: str) -> None:
        text = line.rstrip("\n")
        match text.split(maxsplit=1):
            case []:
                pass
            case [word, *names] if word.lower() == "!attach":
                self._screen.say(self._attach("".join(names)))
            case _ if command_in(text):
                await self._terminal.enter(text)
            case _:
                files, self._attached = self._attached, []
                await self._terminal.enter(text, files)

    def _attach(self, names: str) -> str:
        """All of them, or none. Returns what to tell the person."""
        files, name = list(self._attached), names
        try:
            for name in shlex.split(names):
                room = self._limits.inbound_file_bytes - sum(len(file.data) for file in files)
                files.append(read_file(name, room))
        except ValueError as error:
            return f"Cannot attach {name}: {error}."
        if not names:
            return "Name a file, as in: !attach notes.txt"
        self._attached = files
        return f"Your next message takes {', '.join(file.name for file in files)}."


def _catch_interrupt(keys: asyncio.Queue[str | None]) -> None:
    """Only the next one. A second ends the process, even if the agent blocks the event loop."""
    loop = asyncio.get_running_loop()

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        loop.call_soon_threadsafe(keys.put_nowait, None)

    signal.signal(signal.SIGINT, on_interrupt)
