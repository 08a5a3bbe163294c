"""A Mattermost account's rules: the chat rules, on threads that are one level deep."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from attrs import evolve, frozen

from threadwise.domain.chat.context import thread_context, thread_files
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.chat.sessions import AsksInChat, ChatAddress
from threadwise.domain.conversation.turn import Context, RemoteFile
from threadwise.domain.delivery.layout import ChatLayout
from threadwise.domain.delivery.steps import Action, Envelope, Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.mattermost.exchange import with_exchange
from threadwise.domain.mattermost.mentions import named, without_channel_pings
from threadwise.domain.mattermost.permalinks import post_ids
from threadwise.domain.mattermost.policy import WEBHOOK, MattermostPolicy, handle
from threadwise.domain.mattermost.posts import PostEvent, read_post, root_of
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.targets import Destination, Target, UnknownTarget, with_ids

MAX_POST_CHARACTERS = 16_383
FILES_PER_POST = 10
SUPERSEDED = "*This post has been replaced.*"


class MattermostEnvelope(TypedDict):
    channel_id: str
    root_id: str
    post_id: NotRequired[str]
    """The post to react to."""


@frozen
class MattermostRules(AsksInChat):
    """`identity` is the bot's user id, and `max_post_characters` the server's limit."""

    policy: MattermostPolicy
    identity: str
    username: str
    max_post_characters: int = MAX_POST_CHARACTERS

    @property
    def layout(self) -> ChatLayout:
        wanted = self.policy.max_message_length or self.max_post_characters
        return ChatLayout(
            max_characters=min(wanted, self.max_post_characters),
            files_per_message=FILES_PER_POST,
            streaming=self.policy.streaming,
            escape=without_channel_pings,
            escapes_each_message=True,
            reactions=True,
            mentions=named,
        )

    def route(self, event: PostEvent, memory: Memory, now: float) -> Routed:
        message = self._read(event)
        if event.reaction:
            routed = self._route_reaction(event, message, memory, now)
        else:
            routed = ChatRouter(self.policy).route(message, memory, now)
        # A webhook's post has the name of its owner, not of its sender.
        return routed.noting(username="" if message.sender.startswith(WEBHOOK) else event.username)

    def _route_reaction(
        self, event: PostEvent, message: ChatMessage, memory: Memory, now: float
    ) -> Routed:
        which = (message.channel, event.post["id"], message.sender, message.reaction or "")
        is_taken_back = event.change == "deleted"
        if is_taken_back:
            given = slots.REACTED.get(memory, *which) or message.id
            message = evolve(message, reaction=None, parent=None, deletes=given)
        routed = ChatRouter(self.policy).route(message, memory, now)
        noted = slots.REACTED.put(*which, value=None if is_taken_back else message.id)
        return evolve(routed, remember={**routed.remember, **noted})

    def thread_context(self, thread: Sequence[PostEvent], before: str) -> tuple[Context, ...]:
        """After the thread may come the top-level posts around its root, in a direct chat."""
        own, around = self._apart(thread)
        lines = thread_context(own, before, self.policy)
        return with_exchange(lines, own, around, before, self.policy) if around else lines

    def _apart(self, thread: Sequence[PostEvent]) -> tuple[list[ChatMessage], list[ChatMessage]]:
        messages = [self._read(event) for event in thread]
        around = [each for each in messages[1:] if each.thread is None]
        if not any(each.id == messages[0].id for each in around):
            return messages, []
        return messages[: -len(around)], around

    def thread_files(
        self, thread: Sequence[PostEvent], lines: Sequence[Context]
    ) -> tuple[RemoteFile, ...]:
        return thread_files(self._apart(thread)[0], lines, self.policy)

    def is_from(self, entries: tuple[str, ...], routed: Routed) -> bool:
        names = (routed.sender, handle(routed.facts.get("username", "")))
        return any(self.policy.covers(entries, name) for name in names)

    def without_permalinks(self, target: Target) -> Target:
        if target.to and not target.post and post_ids(target.to):
            target = evolve(target, to=None, thread=target.to)
        return with_ids(target, post_ids)

    def resolve(self, target: Target, memory: Memory, found: PostEvent | None) -> Destination:
        """`found` is the post that `target.post` names."""
        router = ChatRouter(self.policy)
        if target.session:
            return router.to_session(target.session, memory)
        if target.post is None:
            if not target.to:
                raise UnknownTarget(
                    "a Mattermost send needs a session, a thread, or a channel id in `to`"
                )
            return router.to_address(ChatAddress(channel=target.to), memory)
        if found is None or target.to not in (None, found.post["channel_id"]):
            raise UnknownTarget(
                f"there is no post {target.post}" + (f" in {target.to}" if target.to else "")
            )
        return router.to_address(
            ChatAddress(channel=found.post["channel_id"], thread=root_of(found.post)), memory
        )

    def envelope(self, step: Step, address: Json, memory: Memory) -> Envelope:
        to = ChatAddress(**address)
        root_id = "" if step.flat else to.thread or ""
        envelope = MattermostEnvelope(channel_id=to.channel, root_id=root_id)
        if step.action is Action.REACT and to.anchor:
            envelope["post_id"] = to.anchor
        return Envelope({**envelope})

    def settle(self, step: Step, address: Json, memory: Memory) -> Updates:
        return {}

    def _read(self, event: PostEvent) -> ChatMessage:
        return read_post(event, self.identity, event.bot_username or self.username)
