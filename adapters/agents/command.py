"""Any program as an agent: the message goes to its standard input, and its output is the answer."""

import asyncio
import codecs
import os
import re
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen

from threadwise.adapters.agents.processes import Program, start_child, startup_fault
from threadwise.adapters.agents.turn_folder import collect_files, lay_out
from threadwise.adapters.agents.wording import missed, preamble
from threadwise.domain.conversation.turn import Turn
from threadwise.domain.conversation.wishes import LastingState, State
from threadwise.domain.inputs.text import encodable, one_line
from threadwise.ports.agent import AgentAway, AgentError, Output
from threadwise.ports.checks import CheckedAgent, Finding

_READ_BYTES = 2**16
_STATE_KEY = "command_session"
_UNTOLD_KEY = "needs_history"


@frozen(kw_only=True)
class CommandAgent(Program, CheckedAgent):
    """Runs `argv` once for each turn. In its arguments, `{session}` is a name for the session."""

    async def check(self) -> Finding:
        found = f"{one_line(self.argv[0])} can be run; it was not, since that would be a turn"
        return startup_fault(self) or Finding("ok", "program", found)

    async def __call__(self, turn: Turn) -> AsyncIterator[Output]:
        known = _known_session(turn)
        session = known or _new_session(turn)
        is_told = bool(known) and _UNTOLD_KEY not in turn.state
        if not known:
            # The program may keep something under the name, however this turn ends.
            yield LastingState({_STATE_KEY: session, _UNTOLD_KEY: True})
        yield State({_STATE_KEY: session})
        with TemporaryDirectory(prefix="threadwise-", ignore_cleanup_errors=True) as temporary:
            folder = Path(temporary)
            news = preamble(turn, missed(turn) if is_told else turn.history)
            await asyncio.to_thread(lay_out, folder, turn, news)
            child = await start_child(
                self,
                [argument.replace("{session}", session) for argument in self.argv[1:]],
                {
                    "THREADWISE_SESSION": session,
                    "THREADWISE_SENDER": one_line(turn.message.sender, 1000),
                    "THREADWISE_FOLDER": temporary,
                },
                [folder],
            )
            try:
                # Not drained: the program may write before it reads, or never read.
                child.stdin.write(encodable(turn.message.text).encode())
                child.stdin.close()
                decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
                while data := await child.stdout.read(_READ_BYTES):
                    yield decoder.decode(data)
                yield decoder.decode(b"", final=True)
                code = await child.wait()
            finally:
                await child.end()
            if code:
                error = AgentAway if code == os.EX_TEMPFAIL else AgentError
                raise error(f"{one_line(self.argv[0])} {child.obituary()}")
            for file in await asyncio.to_thread(collect_files, folder):
                yield file


def _known_session(turn: Turn) -> str | None:
    """Another kind of agent may have left the state, so not any text will do."""
    name = turn.state.get(_STATE_KEY) if isinstance(turn.state, dict) else None
    return name if isinstance(name, str) and re.fullmatch(r"\w[\w-]{35}", name) else None


def _new_session(turn: Turn) -> str:
    """A UUID, since some programs take nothing else. It is the same on each attempt."""
    origin = ascii((turn.account, turn.session, turn.id, turn.message.id))
    return str(uuid.uuid5(uuid.NAMESPACE_OID, origin))
