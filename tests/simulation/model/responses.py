"""What the bot owes."""

from attrs import define, field

from tests.simulation.people import Act


@define(eq=False, kw_only=True)
class Response:
    """Everything that one message or send should make the bot post."""

    kind: str
    """turn, reset, notice or send."""
    account: str
    session: tuple | None
    place: object
    lane: tuple
    """Those with the same lane come in order."""
    act: Act | None = None
    position: int | None = None
    """Of the act, among all that were received."""
    withdrawn_with: str | None = None
    """The message whose deletion cancels it."""
    asked: str = ""
    """Its message's text, as last edited."""

    text: str = ""
    files: tuple = ()
    notices: tuple = ()
    closing: str = ""

    job: str | None = None
    ending: str = "done"
    due_at: float | None = None
    """When it came to be first in its lane."""
    begun_at: float | None = None
    may_tell_of_delay: bool = False
    must_tell_of_delay: bool = False
    is_held: bool = False
    """By a gateway, which may have died."""
    is_answered: bool = False
    is_deleted: bool = False
    is_cancelled: bool = False
    stopped_at: float | None = None
    shown: dict = field(factory=dict)
    """The text of each of its messages, as far as the gateway has learnt that it arrived."""
    queued_at: list[float] = field(factory=list)
    """More than one if other sends were folded into it."""

    @property
    def has_started(self):
        return self.begun_at is not None

    def cancel(self):
        self.ending, self.closing, self.is_cancelled = "cancelled", "", True

    def __str__(self):
        return f"the {self.kind} for {self.act.post.id if self.act else self.text[:5]} on {self.account}"


def expect(actual, expected, what):
    assert actual == expected, f"{what}:\n     got {actual!r}\nexpected {expected!r}"
