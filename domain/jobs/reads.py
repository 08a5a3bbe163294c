"""What the queue's rules may ask a store."""

from collections.abc import Sequence
from typing import Protocol

from attrs import frozen

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Request


@frozen
class WaitingSend:
    id: str
    session: str | None
    answer: Answer
    created_at: float
    due_at: float


@frozen
class UntriedTurn:
    id: str
    request: Request
    is_first: bool


@frozen
class UnansweredTurn:
    id: str
    session: str
    is_first: bool


@frozen
class UnansweredMessage:
    turn_id: str
    is_first: bool
    record: int
    request: Request


@frozen
class QuestionPost:
    """As it was delivered."""

    id: str
    text: str
    has_options: bool
    is_review: bool = False


@frozen(kw_only=True)
class StoredTimer:
    """One that has not fired. A question's has a `post` once that has been delivered."""

    id: str
    session: str
    address: Json
    request: Request
    origin: int | None = None
    """The record of the message that began it all, however many timers and choices ago."""
    post: QuestionPost | None = None
    account: str = ""
    record: int | None = None
    """That of the message whose turn set it."""


class Queue(Protocol):
    """A turn or a question is a person's if they sent its message, or the one at its origin."""

    def length(self, lane: str, at_most: int, /) -> int: ...

    def has_reset(self, lane: str, /) -> bool: ...

    def unanswered_turns(
        self, lane: str, also_of: tuple[str, str] | None, /
    ) -> Sequence[UnansweredTurn]:
        """`also_of` is a sender and a channel, whose turns count besides the lane's."""

    def unanswered_messages(self, lane: str, /) -> Sequence[UnansweredMessage]:
        """The turns that follow a message, with all that was gathered, and any that is running."""

    def is_paused(self, session: str, /) -> bool: ...

    def of(self, account: str, /) -> "Queue": ...

    def untried_turn(self, lane: str, /) -> UntriedTurn | None:
        """The lane's last job, if that is a turn and was never claimed or stopped."""

    def untried_send(self, lane: str, /) -> WaitingSend | None:
        """The latest that was never claimed."""

    def timers(self, session: str, /) -> Sequence[StoredTimer]: ...

    def questions_of(self, sender: str, channel: str, /) -> Sequence[StoredTimer]: ...

    def timer(self, timer_id: str, /) -> StoredTimer | None:
        """It may be another account's."""

    def fired_since(self, session: str, since: float, /) -> Sequence[float]:
        """When the session's timers fired, oldest first."""
