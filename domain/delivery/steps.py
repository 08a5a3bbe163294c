"""One call to a platform, and the four ways it can end."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from attrs import field, frozen

from threadwise.domain.delivery.layout import Part
from threadwise.domain.inputs.wire import Json


@frozen
class Delivered:
    """The platform has it. If it left out some recipients, `detail` says why."""

    message_id: str
    detail: str = ""
    refused: tuple[str, ...] = ()


@frozen
class NotSent:
    """Certainly not done, or not completely. `progress` is the transport's note for its next try."""

    detail: str
    retry_after_seconds: float | None = None
    progress: Json | None = None


@frozen
class Rejected:
    """Refused for good. `file` is the index of the file to blame, if one is."""

    detail: str
    thread_gone: bool = False
    file: int | None = None


@frozen
class Unknown:
    """It may or may not have happened."""

    detail: str


Outcome = Delivered | NotSent | Rejected | Unknown
"""How a step ended."""


class Action(StrEnum):
    """What a step does to a message."""

    POST = "post"
    EDIT = "edit"
    DELETE = "delete"
    REACT = "react"
    """With the part's text, to the message that is answered. Only if the layout has `reactions`."""


@frozen(kw_only=True)
class Step:
    """The intent to post, edit or delete one message. It is stored before it is performed."""

    job_id: str
    number: int
    action: Action
    part: Part
    message_id: str | None = None
    """The message to edit or delete."""
    opens_response: bool = False
    """This is the response's first message, notices aside."""
    flat: bool = False
    """The thread was refused, so this goes into the channel."""
    envelope: Json = field(factory=dict)
    """Where it goes on the platform, from `Rules.envelope`."""
    started_at: float = 0.0
    tries: int = 0
    """Earlier tries. If there were any, one of them may have arrived."""
    failures: int = 0
    """Those tries that were not merely asked to wait."""
    progress: Json | None = None
    outcome: Outcome | None = None
    retired: bool = False
    """It is from before the turn was retried, and is no part of the new answer."""
    is_unaddressable: bool = False
    """`Rules.envelope` raised, so no transport gets it."""
    is_announced: bool = False
    """A try is at the act that cannot be taken back, or was cut off there."""
    copies: int = 0
    """Announced tries whose outcome is unknown. Each may have left a copy."""
    earlier_edits: int = 0
    """Edits of the same message that this one stands for, in the record of an ended job."""
    under: str | None = None
    """The job's first message, if the others go into a thread under it."""

    @property
    def key(self) -> str:
        """Unique to this step and the same on every try: the platform's idempotency key."""
        return f"{self.job_id}.{self.number}"

    @property
    def settled(self) -> bool:
        return isinstance(self.outcome, Delivered | Rejected)


@frozen
class Envelope:
    """The platform's addressing for one step, and what to remember when the step is stored."""

    fields: Json
    remember: Mapping[str, Any] = field(factory=dict)
