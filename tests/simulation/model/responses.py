"""What the bot owes."""

from attrs import define, field

from tests.simulation.people import Act
from threadwise.domain.conversation.turn import Choice


@define(eq=False, kw_only=True)
class Response:
    """Everything that one message or send should make the bot post."""

    kind: str
    """turn, reset, notice, revision or send."""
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
    trigger: str = "message"
    choice: Choice | None = None
    message: tuple | None = None
    """The id and the sender that the agent is given."""
    origin: Act | None = None
    """What began the timers and questions that it follows."""
    earlier: list["Response"] = field(factory=list)
    """The turns that were gathered into it."""
    given: list[tuple] = field(factory=list)
    """Those of them that its last run was given, each with its text then."""
    follows: bool = False
    """It replies to the latest mail of its thread, as a send does."""

    text: str = ""
    files: tuple = ()
    notices: tuple = ()
    question: str = ""
    outcome: str = ""
    """What became of the question."""
    closing: str = ""

    job: str | None = None
    ending: str = "done"
    not_before: float = 0
    due_at: float | None = None
    """When it came to be first in its lane."""
    begun_at: float | None = None
    may_tell_of_delay: bool = False
    must_tell_of_delay: bool = False
    is_held: bool = False
    """By a gateway, which may have died."""
    is_answered: bool = False
    is_deleted: bool = False
    is_unsaid: bool = False
    """Its message is deleted, even if that leaves its decision standing."""
    is_cancelled: bool = False
    stopped_at: float | None = None
    shown: dict = field(factory=dict)
    """The text of each of its messages, as far as the gateway has learnt that it arrived."""
    queued_at: list[float] = field(factory=list)
    """More than one if other sends were folded into it."""

    @property
    def has_started(self):
        return self.begun_at is not None

    @property
    def parts(self):
        return [each for each in (*self.earlier, self) if not each.is_deleted]

    def is_of(self, whose):
        return whose in (self.act.whose, (self.origin or self.act).whose)

    def cancel(self):
        self.ending, self.closing, self.is_cancelled = "cancelled", "", True

    def __str__(self):
        kind = self.kind if self.trigger == "message" else f"{self.trigger}'s turn"
        return f"the {kind} for {self.act.post.id if self.act else self.text[:5]} on {self.account}"


def expect(actual, expected, what):
    assert actual == expected, f"{what}:\n     got {actual!r}\nexpected {expected!r}"
