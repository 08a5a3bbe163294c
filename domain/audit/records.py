"""What the store tells an operator about the past and the present."""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from threadwise.domain.conversation.drafts import Letter
from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.pauses import Paused

Health = Literal["listening", "starting", "down", "cannot_send", "stopped"]


@frozen(kw_only=True)
class MessageRecord:
    """An inbound event. `thread` is empty at a channel's top level."""

    seq: int
    account: str
    id: str
    sender: str
    channel: str
    thread: str
    session: str | None
    verdict: str
    reason: str
    facts: Json
    received_at: float

    @property
    def message_id(self) -> str:
        """The platform's own id. A mail's record has a longer one, since Message-IDs repeat."""
        return str(self.facts.get("id", self.id))

    @property
    def sender_name(self) -> str:
        return str(self.facts.get("username", self.sender))


@frozen(kw_only=True)
class QuestionRecord:
    """Its id is that of the turn that asked. `closing` is None while it is open."""

    id: str
    options: tuple[str, ...]
    who: tuple[str, ...]
    post_id: str | None
    created_at: float
    expires_at: float
    closing: str | None
    closed_at: float | None
    chosen: str | None
    chosen_by: str | None
    chosen_by_name: str | None
    draft_id: str | None = None
    """The job that it holds back, if it is a reviewer's."""


@frozen(kw_only=True)
class DraftRecord:
    """An answer that was held for review."""

    question: QuestionRecord
    waited_seconds: float
    """Until it was decided, or until now."""
    is_found_sent: bool = False
    """It turned up in the sent folder after its review had ended otherwise."""


@frozen(kw_only=True)
class WaitingDraft:
    """`id` is that of its job. `letter` is None if the stored one cannot be read."""

    id: str
    account: str
    session: str
    since: float
    waited_seconds: float
    waits_for_resume: bool
    letter: Letter | None
    sender: str
    asked: str
    """The mail that it answers, or a timer's note."""


@frozen
class PauseRecord:
    account: str
    session: str
    paused: Paused


@frozen
class PauseChange:
    """`paused` is what holds afterwards."""

    account: str
    paused: Paused | None
    has_changed: bool


@frozen
class TimerRecord:
    """One that has not fired."""

    due_at: float
    note: str


@frozen(kw_only=True)
class JobRecord:
    """A turn, a notice or a send. `fault` is why it waits for another try, `error` why it failed."""

    id: str
    kind: str
    account: str
    session: str | None
    message_id: str | None
    message_seq: int | None
    state: str
    attempts: int
    error: str | None
    fault: str | None
    created_at: float
    due_at: float
    steps: tuple[Step, ...]
    caused_by: str = "message"
    """Or, for a turn, "choice", "timer", "expiry" or "correction"."""
    agent: str | None = None
    """Of a turn."""
    is_retracted: bool = False
    """Its message was deleted before it had an answer."""
    question: QuestionRecord | None = None
    """The one that it asked."""
    is_withheld: bool = False
    """The gateway had a word for the sender, such as an apology, and settings kept it back."""
    draft: DraftRecord | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("queued", "ready", "running")

    @property
    def progress(self) -> str:
        """The state in an operator's words."""
        if self.state == "done" and self.error:
            return "bounced"
        return "waiting" if self.state in ("queued", "ready") else self.state

    @property
    def places_draft(self) -> bool:
        """It puts a mail into the drafts folder, and sends nothing."""
        return self.kind == "send" and any(step.envelope.get("is_draft") for step in self.steps)

    @property
    def can_be_retried(self) -> bool:
        return self.state == "failed" and self.kind in ("turn", "send")


@frozen
class MessageTrace:
    """A message and what came of it. Only one that was answered or observed has `text`."""

    message: MessageRecord
    jobs: tuple[JobRecord, ...]
    text: str | None = None
    answers: QuestionRecord | None = None
    """The question that it decided, or would have if its sender might."""
    gathered_into: str | None = None
    """The later message whose turn it became a part of. That turn is among `jobs`."""
    timers: tuple[TimerRecord, ...] = ()
    pause: PauseRecord | None = None
    """That of its session, as it is now."""


@frozen(kw_only=True)
class AccountStatus:
    name: str
    is_held: bool = False
    """A running gateway has the account's seat."""
    holder: str = ""
    """A mark of that gateway's run, which no other shares and anyone may see."""
    listening_fault: str | None = None
    sending_fault: str | None = None
    agent_fault: str | None = None
    last_contact_at: float | None = None
    last_message_at: float | None = None
    waiting_turns: int = 0
    delayed_turns: int = 0
    """Those of them that wait because the agent or a file is away, or an attempt failed."""
    waiting_deliveries: int = 0
    lag_seconds: float = 0
    """The age of the oldest message that is still owed an answer."""
    failed: int = 0
    bounced: int = 0
    timers: int = 0
    open_questions: int = 0
    scheduled_sends: int = 0
    waiting_drafts: int = 0
    paused_sessions: int = 0
    """These five wait for their time or for a person, and are no backlog."""
    oldest_draft_seconds: float = 0

    @property
    def health(self) -> Health:
        if not self.is_held:
            return "stopped"
        if self.listening_fault:
            return "starting" if self.listening_fault == "starting" else "down"
        return "cannot_send" if self.sending_fault else "listening"

    @property
    def problem(self) -> str | None:
        listening = self.listening_fault if self.listening_fault != "starting" else None
        return listening or self.sending_fault


@frozen(kw_only=True)
class Unauthenticated:
    """An allowed sender whose mail fails authentication, and what the latest one's headers said."""

    account: str
    sender: str
    count: int
    latest_at: float
    results: tuple[str, ...]


@frozen
class Troubles:
    failed: Sequence[JobRecord]
    """What failed or bounced, newest first."""
    delayed: Sequence[JobRecord]
    """What went wrong and will be tried again, oldest first."""
    unauthenticated: Sequence[Unauthenticated]


@frozen
class Trouble:
    """A job that went wrong, with the message that it answers and that one's words, if kept."""

    job: JobRecord
    message: MessageRecord | None
    asked: str | None


@frozen
class TroublePage:
    troubles: Sequence[Trouble]
    skipped: int
    total: int


@frozen
class Found:
    traces: Sequence[MessageTrace] = ()
    sends: Sequence[JobRecord] = ()
