"""What the queue's rules have a store write."""

from typing import Literal

from attrs import frozen

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import Choice, HistoryEntry
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Amend, Note, Observe, Request, Retract

Ending = Literal["done", "failed", "cancelled"]
"""How a job ended."""
Kind = Literal["turn", "reset", "notice", "send"]


@frozen(kw_only=True)
class NewJob:
    """Only the first open job of a lane is "ready". One that is over at once still uses its id up."""

    id: str
    kind: Kind
    session: str | None
    lane: str
    address: Json
    state: Literal["ready", "queued"] | Ending
    due_at: float
    request: Request | None = None
    answer: Answer | None = None
    message_id: str | None = None
    error: str | None = None
    folded_into: str | None = None
    origin: int | None = None
    """That of the timer or question which it follows."""

    @property
    def caused_by(self) -> str:
        """For its record, which outlasts its request: a message, choice, timer, expiry or correction."""
        if self.request and self.request.correction:
            return "correction"
        if self.request and self.request.choice and self.request.choice.by is None:
            return "expiry"
        return self.request.trigger if self.request else "message"


@frozen
class StopTurn:
    """It is first in its lane, and may be running."""

    job_id: str
    is_for_pause: bool = False
    """Then the session's timers stay, even if the pause is over before the turn is."""


@frozen
class PutBackTurn:
    """It is running. Nothing more of this attempt is stored or shown, and it does not count."""

    job_id: str


@frozen
class CancelTurn:
    job_id: str


@frozen
class GatherTurn:
    """It leaves its lane, and its message is told as a part of the other job's."""

    job_id: str
    into: str


@frozen
class Remark:
    """An error on a job, which does not change how the job ends."""

    job_id: str
    error: str


Closing = Literal["decided", "expired", "withdrawn"]


@frozen
class CloseQuestion:
    id: str
    closing: Closing
    at: float
    choice: Choice = Choice()


@frozen
class EndTimer:
    """One that has fired is kept for a while, to be counted."""

    id: str
    has_fired: bool = False


@frozen
class DelayTimer:
    id: str
    until: float


@frozen
class RestartExpiry:
    """The question, if there is one, has all its time again."""

    question_id: str


@frozen
class Approve:
    """The held job is ready, in a lane of its own."""

    job_id: str
    lane: str


@frozen
class Wake:
    """What waited for the session to be resumed is due."""

    session: str


@frozen
class AddToHistory:
    session: str
    entry: HistoryEntry


@frozen
class NotePost:
    """The question, if there is one, has been shown in that message."""

    question_id: str
    post_id: str


@frozen
class Filed:
    """A write for another account, or another message's record, than the one at hand."""

    write: "Write"
    account: str | None = None
    record: int | None = None


Write = (
    NewJob | StopTurn | PutBackTurn | CancelTurn | GatherTurn | Remark | Approve | Wake
    | CloseQuestion | NotePost | EndTimer | DelayTimer | RestartExpiry
    | Observe | Note | Amend | Retract | AddToHistory | Filed
)  # fmt: skip
