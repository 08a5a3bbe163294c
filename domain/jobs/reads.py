"""What the queue's rules may ask a store."""

from collections.abc import Sequence
from typing import Protocol

from attrs import frozen

from threadwise.domain.conversation.answer import Answer, Revision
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


@frozen(kw_only=True)
class StoredTimer:
    """One that has not fired. `post` is a question's post as it stands, once it has been delivered."""

    id: str
    session: str
    address: Json
    request: Request
    post: Revision | None = None


class Queue(Protocol):
    """`also_of` is a sender and a channel, whose jobs or timers count besides the session's."""

    def length(self, lane: str, at_most: int, /) -> int: ...

    def unanswered_turns(self, lane: str, also_of: tuple[str, str] | None, /) -> dict[str, bool]:
        """By id, whether each is first in its lane."""

    def untried_turn(self, lane: str, /) -> UntriedTurn | None:
        """The lane's last job, if that is a turn and was never claimed or stopped."""

    def untried_send(self, lane: str, /) -> WaitingSend | None:
        """The latest that was never claimed."""

    def timers(self, session: str, also_of: tuple[str, str] | None, /) -> Sequence[StoredTimer]: ...

    def timer(self, timer_id: str, /) -> StoredTimer | None: ...

    def fired_since(self, session: str, since: float, /) -> Sequence[float]:
        """When the session's timers fired, oldest first."""
