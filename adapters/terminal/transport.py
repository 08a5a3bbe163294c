"""An account whose one conversation is with the person who runs the program."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Protocol, Self
from uuid import uuid4

from threadwise.adapters.terminal.files import Downloads
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.terminal import TerminalPolicy, TerminalRules
from threadwise.domain.conversation.turn import File, RemoteFile
from threadwise.domain.delivery.steps import Action, Delivered, Outcome, Rejected, Step
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.targets import Target
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Batch, Vault


class Screen(Protocol):
    def grow(self, message_id: str, text: str) -> None:
        """All of an answer's text so far."""

    def say(self, text: str) -> None:
        """Another part of an answer."""

    def note(self, text: str) -> None:
        """What is no part of one."""


class Terminal:
    """It is its own transport."""

    platform = name = "terminal"

    def __init__(self, screen: Screen, clock: Clock, *, streaming: bool) -> None:
        self._screen = screen
        self._clock = clock
        self._policy = TerminalPolicy(name=self.name, allow=("*",), streaming=streaming)
        # An agent may keep its sessions by their names, and must not take this one for an old one.
        self._channel = uuid4().hex[:12]
        self._typed: asyncio.Queue[ChatMessage] = asyncio.Queue()
        self._uploads: list[File] = []
        self._downloads = Downloads()

    async def enter(self, text: str, files: Sequence[File] = ()) -> None:
        """Returns once the gateway has stored the message."""
        remote = tuple(
            RemoteFile(name=file.name, media_type=file.media_type, source={"number": number})
            for number, file in enumerate(files, start=len(self._uploads))
        )
        self._uploads += files
        message = ChatMessage(
            id=uuid4().hex,
            channel=self._channel,
            sender="user",
            sender_name="User",
            text=text,
            files=remote,
            is_direct=True,
            sent_at=self._clock.now(),
        )
        self._typed.put_nowait(message)
        await self._typed.join()

    def transport(self, vault: Vault, clock: Clock) -> Self:
        return self

    async def connect(self) -> TerminalRules:
        return TerminalRules(self._policy, "bot")

    async def receive(self, cursor: Json | None) -> AsyncGenerator[Batch[ChatMessage]]:
        yield Batch([], {})
        while True:
            message = await self._typed.get()
            try:
                yield Batch([message], {"after": message.id})
            finally:
                self._typed.task_done()

    async def perform(self, step: Step) -> Outcome:
        part, message_id = step.part, step.message_id or step.key
        if step.action is Action.DELETE:
            self._screen.note("the agent took back what it had said")
        elif step.action is Action.REACT:
            self._screen.note(f"reacted with {part.text}")
        elif part.slot == "revision":
            asked, *_, outcome = part.text.split("\n\n")
            self._screen.note(f"{one_line(asked, 60)} {outcome}")
        elif part.slot.startswith("notice"):
            self._screen.note(part.text)
        elif part.slot.startswith("text"):
            self._screen.grow(message_id, part.text)
        elif part.files:
            try:
                self._screen.say(f"Saved {self._downloads.save(part.files[0])}")
            except OSError as error:
                return Rejected(f"the file cannot be saved: {error}", file=0)
        else:
            self._screen.say(part.text)
        return Delivered(message_id)

    async def find(self, target: Target) -> None:
        return None

    async def thread(self, address: Json) -> Sequence[ChatMessage]:
        return ()

    async def download(self, file: RemoteFile, max_bytes: int) -> bytes | None:
        data = self._uploads[file.source["number"]].data
        return data if len(data) <= max_bytes else None

    async def close(self) -> None:
        pass
