"""A prompt that the agent is working on: what it has said, and what it wants to be allowed."""

import asyncio
from collections import deque

from attrs import field, frozen

from threadwise.domain.conversation.answer import MAX_FILE_BYTES, BadOutput
from threadwise.domain.conversation.turn import File, Notice

_MAX_UNREAD_BYTES = MAX_FILE_BYTES + 2**24
_BYTES_PER_EVENT = 200


@frozen(kw_only=True, eq=False)
class Permission:
    """A request of the agent's. `allow` and `reject` are ids of its options."""

    question: str
    allow: str
    reject: str | None
    tool_call_id: str
    outcome: asyncio.Future[str | None] = field(factory=asyncio.Future)
    """The chosen option, or None for "cancelled"."""

    @property
    def is_open(self) -> bool:
        return not self.outcome.done()

    def answer(self, option_id: str | None) -> None:
        if self.is_open:
            self.outcome.set_result(option_id)


class NewMessage:
    """The text that follows does not continue the text before."""


Event = str | File | Notice | NewMessage | Permission


class Prompt:
    """The connection writes it, and one turn after another reads it."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.is_empty = True
        self.stop_reason = ""
        self.error: Exception | None = None
        self.ended = asyncio.Event()
        self.cancelled = asyncio.Event()
        self.permissions: set[Permission] = set()
        self._unread: deque[Event] = deque()
        self._unread_bytes = 0
        self._changed = asyncio.Event()

    def add(self, event: Event) -> None:
        if self.cancelled.is_set():
            return
        self.is_empty = self.is_empty and isinstance(event, NewMessage)
        self._unread.append(event)
        self._unread_bytes += _size(event)
        self._changed.set()
        if self._unread_bytes > _MAX_UNREAD_BYTES:  # nobody reads while a question is open
            self.fail(BadOutput("the agent sent more than an answer can hold"))

    def put_first(self, *events: Event) -> None:
        self._unread.extendleft(reversed(events))
        self._unread_bytes += sum(map(_size, events))

    async def next(self) -> Event | None:
        """None once the prompt has ended and all is read."""
        while not self._unread:
            if self.ended.is_set():
                return None
            self._changed.clear()
            await self._changed.wait()
        event = self._unread.popleft()
        self._unread_bytes -= _size(event)
        return event

    def cancel(self) -> None:
        self.cancelled.set()
        self._unread.clear()
        self._close_permissions()

    def fail(self, error: Exception) -> None:
        self.error = self.error or error
        self.cancel()

    def end(self) -> None:
        self.ended.set()
        self._changed.set()
        self._close_permissions()

    def _close_permissions(self) -> None:
        for permission in self.permissions:
            permission.answer(None)


def _size(event: Event) -> int:
    match event:
        case str(content) | File(data=content) | Notice(content) | Permission(question=content):
            return _BYTES_PER_EVENT + len(content)
    return _BYTES_PER_EVENT
