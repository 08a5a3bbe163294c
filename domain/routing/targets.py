"""Where a send that answers nothing goes."""

import re
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from attrs import evolve, field, frozen

from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.memory import Updates

_LINK = re.compile(r"[a-z]+:", re.IGNORECASE)


@frozen(kw_only=True)
class Target:
    """Where a send that answers nothing should go, as its caller names it."""

    to: str | None = None
    thread: str | None = None
    reply_to: str | None = None
    session: str | None = None
    subject: str | None = None
    send_id: str = ""
    """Unique to this send."""

    @property
    def post(self) -> str | None:
        """The message that decides the thread. A recorded thread wins over a `reply_to`."""
        return self.thread or self.reply_to


@runtime_checkable
class ReadsPermalinks(Protocol):
    """Rules of a platform whose messages have links."""

    def without_permalinks(self, target: Target) -> Target:
        """With the ids that they stand for. Raises UnknownTarget."""


def with_ids(target: Target, id_in: Callable[[str], list[str]]) -> Target:
    """`id_in` gives the id of the message that a link leads to, if it leads to one."""

    def read(text: str | None) -> str | None:
        if not (text and _LINK.match(text.strip())):
            return text
        for message_id in id_in(text.strip()):
            return message_id
        raise UnknownTarget(
            f"{one_line(text, 200)} is no link to a message on this account's platform"
        )

    return evolve(target, thread=read(target.thread), reply_to=read(target.reply_to))


@frozen
class Fold:
    """Sends with the same key are joined while they keep coming."""

    key: str
    idle_seconds: float
    max_wait_seconds: float

    def due_at(self, first_at: float, latest_at: float) -> float:
        return min(latest_at + self.idle_seconds, first_at + self.max_wait_seconds)


@frozen(kw_only=True)
class Destination:
    """A resolved target. `session` is None while no conversation exists there yet."""

    address: Json
    session: str | None
    fold: Fold | None = None
    remember: Updates = field(factory=dict)
    at: float | None = None
    """When to send it, if not at once. Only a store that keeps timers gets this."""


class UnknownTarget(LookupError):
    """The target names no conversation, or more than one."""
