"""A platform in memory, and the transport that talks to it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Mapping, Sequence
from itertools import count
from typing import Any, Literal, Protocol

from attrs import evolve

from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.delivery.layout import PartKind
from threadwise.domain.delivery.steps import (
    Action,
    Delivered,
    NotSent,
    Outcome,
    Rejected,
    Step,
    Unknown,
)
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.routing.targets import Target
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Batch, Rules, TransportError
from threadwise.testing.posts import Post

Fault = Literal["not_sent", "response_lost", "rejected"]
Change = Literal["posted", "edited", "deleted"]


class Dialect(Protocol):
    """How one platform spells things. Its rules are the real ones."""

    @property
    def rules(self) -> Rules: ...

    @property
    def reads_around_threads(self) -> bool:
        """Whether a direct chat's top-level posts come with a thread of it."""

    def user(self, name: str) -> str: ...

    def channel(self, name: str) -> str: ...

    def decider(self, entry: str, address: Json) -> Decider | None:
        """Everyone who is allowed exists."""

    def message_id(self, number: int) -> str: ...

    def reaction_id(self, reaction: Post, server: "MemoryServer") -> str:
        """The id that the rules will know it by."""

    def event(self, post: Post, change: Change, server: "MemoryServer") -> Any:
        """What the platform's transport would yield, or None."""

    def place(self, step: Step, server: "MemoryServer") -> dict[str, Any]:
        """The fields of the post that a step's envelope means."""


class MemoryServer:
    """It outlives the gateway, and is its own transport."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.posts: dict[str, Post] = {}
        self.drafts: dict[str, Post] = {}
        """A mailbox's drafts folder, with those that were deleted. None of them is in `posts`."""
        self.direct_chats: set[str] = set()
        self.by_step: dict[str, Post] = {}
        self.faults: deque[Fault] = deque()
        self.is_up = True
        self.clock: Clock | None = None
        self._events: list[Any] = []
        self._echoes: set[int] = set()
        self._numbers = count(1)
        self._news = asyncio.Event()

    def now(self) -> float | None:
        return self.clock.now() if self.clock else None

    def new_id(self) -> str:
        return self.dialect.message_id(next(self._numbers))

    def publish(self, post: Post, change: Change = "posted") -> None:
        self.posts[post.id] = post
        if (event := self.dialect.event(post, change, self)) is not None:
            self._events.append(event)
            self._echoes |= {id(event)} if post.envelope and change == "posted" else set()
        self._announce()

    def report(self, event: Any) -> None:
        """Something has happened that is no post."""
        self._events.append(event)
        self._announce()

    def set_up(self, is_up: bool) -> None:
        self.is_up = is_up
        self._announce()

    def _announce(self) -> None:
        """A new event each time: one listener must not clear what another has yet to see."""
        self._news.set()
        self._news = asyncio.Event()

    async def connect(self) -> Rules:
        self._require_up()
        return self.dialect.rules

    async def receive(self, cursor: Json | None) -> AsyncGenerator[Batch]:
        position = cursor["position"] if cursor else len(self._events)
        while True:
            self._require_up()
            news = self._news
            events, position = self._events[position:], len(self._events)
            yield Batch(events, {"position": position})
            await news.wait()

    def is_echo(self, event: Any) -> bool:
        return id(event) in self._echoes

    async def perform(self, step: Step) -> Outcome:
        await asyncio.sleep(0)
        fault = self.faults.popleft() if self.faults else None
        if fault == "not_sent" or not self.is_up:
            return NotSent("the server is not answering")
        if fault == "rejected":
            return Rejected("the server refused it", file=0 if step.part.files else None)
        outcome = (
            Delivered(self.by_step[step.key].id) if step.key in self.by_step else self._do(step)
        )
        await asyncio.sleep(0)
        return Unknown("the response was lost") if fault == "response_lost" else outcome

    def _do(self, step: Step) -> Outcome:
        if step.action is Action.REACT:
            return self._react(step)
        if step.envelope.get("is_draft"):
            return self._draft(step)
        if step.message_id is None:
            fields: dict[str, Any] = {
                "id": self.new_id(),
                "text": step.part.text,
                "files": step.part.files,
            }
            post = Post(
                **fields | self.dialect.place(step, self),
                sender=self.dialect.rules.identity,
                is_notice=step.part.kind is PartKind.NOTICE,
                envelope=step.envelope,
                sent_at=self.now(),
            )
            root = self.posts.get(post.thread or "")
            if post.thread and not (
                root and root.channel == post.channel and not root.thread and not root.deleted
            ):
                return Rejected("that is not the root of a thread here", thread_gone=True)
            self.publish(post)
        else:
            post = self.posts[step.message_id]
            if post.deleted:
                return Rejected("that message is deleted")
            if step.action is Action.EDIT:
                post.text, post.edits = step.part.text, post.edits + 1
            post.deleted = step.action is Action.DELETE
        self.by_step[step.key] = post
        return Delivered(post.id)

    def _draft(self, step: Step) -> Outcome:
        draft_id = step.message_id or step.envelope["message_id"]
        if step.action is Action.DELETE:
            self.drafts[draft_id].deleted = True
        elif draft_id not in self.drafts:
            self.drafts[draft_id] = Post(
                **self.dialect.place(step, self),
                sender=self.dialect.rules.identity,
                envelope=step.envelope,
                sent_at=self.now(),
            )
        return Delivered(draft_id)

    def _react(self, step: Step) -> Outcome:
        post = self.posts.get(self.dialect.place(step, self).get("reacts_to") or "")
        if post is None or post.deleted:
            return Rejected("there is no such message")
        if step.part.text not in post.reactions:
            post.reactions.append(step.part.text)
        return Delivered(f"{post.id} {step.part.text}")

    async def close(self) -> None:
        pass

    async def find(self, target: Target) -> Any:
        post = self.posts.get(target.post or "")
        if post is None or post.deleted or target.to not in (None, post.channel):
            return None
        return self.dialect.event(post, "posted", self)

    async def identify(self, entry: str, address: Json) -> Decider | None:
        self._require_up()
        return self.dialect.decider(self.dialect.user(entry), address)

    async def thread(self, address: Mapping[str, Any]) -> Sequence[Any]:
        self._require_up()
        thread = [
            post
            for post in self.posts.values()
            if address["thread"] in (post.id, post.thread) and not post.reacts_to
        ]
        if self.dialect.reads_around_threads and address["channel"] in self.direct_chats:
            thread += [
                post
                for post in self.posts.values()
                if post.channel == address["channel"] and not (post.thread or post.reacts_to)
            ]
        emptied = [evolve(post, text="", files=()) if post.deleted else post for post in thread]
        return [self.dialect.event(post, "posted", self) for post in emptied]

    async def download(self, file: RemoteFile, max_bytes: int) -> bytes | None:
        self._require_up()
        number, _, post_id = str(next(iter(file.source.values()))).partition(" ")
        data = self.posts[post_id].files[int(number)].data
        return data if len(data) <= max_bytes else None

    def _require_up(self) -> None:
        if not self.is_up:
            raise TransportError("the server is not answering")
