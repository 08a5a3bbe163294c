"""The rules of a direct chat with the one person at a terminal."""

from attrs import evolve, frozen

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.responses import route_answer
from threadwise.domain.chat.rules import ChatRules
from threadwise.domain.delivery.layout import ChatLayout
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.questions import ANY_THREAD, asked_in

_NEVER_SPLIT = 10**7


@frozen(kw_only=True)
class TerminalPolicy(ChatPolicy):
    def covers(self, entries: tuple[str, ...], sender: str) -> bool:
        """The person stands in for whomever a question names."""
        return True


@frozen
class TerminalRules(ChatRules):
    @property
    def layout(self) -> ChatLayout:
        streaming = self.policy.streaming
        return ChatLayout(max_characters=_NEVER_SPLIT, streaming=streaming, reactions=True)

    def route(self, event: ChatMessage, memory: Memory, now: float) -> Routed:
        """A line cannot point at a post, so it answers the latest open question that it fits."""
        for question in reversed(asked_in(memory, event.channel, ANY_THREAD, "").values()):
            post = ChatMessage(
                id=question.posts[0], channel=event.channel, sender=self.identity, author="self"
            )
            if answered := route_answer(evolve(event, parent=post), self.policy, memory, now):
                return answered
        return super().route(event, memory, now)
