"""Rules for any chat whose threads are one level deep."""

from collections.abc import Sequence

from attrs import asdict, evolve, field, frozen

from threadwise.domain.chat.context import thread_context, thread_files
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.chat.sessions import AsksInChat, ChatAddress
from threadwise.domain.conversation.turn import Context, RemoteFile
from threadwise.domain.delivery.layout import ChatLayout
from threadwise.domain.delivery.steps import Envelope, Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.targets import Destination, Target, UnknownTarget


@frozen
class ChatRules(AsksInChat):
    """Ready-made rules for a transport of your own that yields `ChatMessage`s.

    `identity` is the bot's id. A step's envelope holds `channel`, `thread` and `anchor`: the message
    to quote, if the platform quotes.
    """

    policy: ChatPolicy
    identity: str
    max_characters: int = field(default=4_000, kw_only=True)

    @property
    def layout(self) -> ChatLayout:
        wanted = self.policy.max_message_length or self.max_characters
        return ChatLayout(
            max_characters=min(wanted, self.max_characters), streaming=self.policy.streaming
        )

    def route(self, event: ChatMessage, memory: Memory, now: float) -> Routed:
        event = evolve(event, author="self") if event.sender == self.identity else event
        return ChatRouter(self.policy).route(event, memory, now)

    def thread_context(self, thread: Sequence[ChatMessage], before: str) -> tuple[Context, ...]:
        return thread_context(thread, before, self.policy)

    def thread_files(
        self, thread: Sequence[ChatMessage], lines: Sequence[Context]
    ) -> tuple[RemoteFile, ...]:
        return thread_files(thread, lines, self.policy)

    def is_from(self, entries: tuple[str, ...], routed: Routed) -> bool:
        return self.policy.covers(entries, routed.sender)

    def resolve(self, target: Target, memory: Memory, found: ChatMessage | None) -> Destination:
        router = ChatRouter(self.policy)
        if target.session:
            return router.to_session(target.session, memory)
        if not target.to:
            raise UnknownTarget("a send needs a session, or a channel in `to`")
        thread = (found.thread or found.id) if found else target.post
        return router.to_address(ChatAddress(channel=target.to, thread=thread), memory)

    def envelope(self, step: Step, address: Json, memory: Memory) -> Envelope:
        to = ChatAddress(**address)
        thread = None if step.flat else to.thread
        anchor = to.anchor if step.opens_response else None
        return Envelope(asdict(evolve(to, thread=thread, anchor=anchor)))

    def settle(self, step: Step, address: Json, memory: Memory) -> Updates:
        return {}
