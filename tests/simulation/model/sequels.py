"""Timers and questions, and what closes them."""

from attrs import define

from tests.simulation.deciders import MEANINGS
from tests.simulation.model.responses import Response
from threadwise import Later, Question
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.turn import Choice, Message
from threadwise.testing.posts import Post

CLOCK_SKEW_SECONDS = 5


@define(eq=False, kw_only=True)
class Timer:
    """A question's is its expiry."""

    wish: Later | Question
    set_by: Response
    message: Message
    due_at: float
    id: str | None = None
    is_open: bool = True
    asked_at: float | None = None
    post: Post | None = None
    """Once the gateway has learnt that it arrived."""

    @property
    def is_question(self):
        return isinstance(self.wish, Question)

    def close(self, outcome):
        assert self.is_open, f"{self} went off after it was closed"
        self.is_open = False
        if self.is_question:
            self.set_by.outcome = outcome

    def withdraw(self):
        self.close(commands.WITHDRAWN)

    def choice(self, option=None, by=None):
        return Choice(option=option, by=by, data=self.wish.data) if self.is_question else None

    def may_decide(self, sender):
        return sender in (self.wish.who or [self.message.sender])

    def is_answered_by(self, post):
        return (
            post.text in MEANINGS
            and "eve" not in post.sender
            and self.asked_at - CLOCK_SKEW_SECONDS <= post.sent_at < self.due_at
        )

    def __str__(self):
        return f"{self.wish} of {self.set_by}"


def as_shown(question):
    return f"{question.text}\n\n1. yes\n2. no\n\n{commands.HOW_TO_CHOOSE}"


def timers_of(turn, run, now):
    def timer(wish, seconds):
        return Timer(wish=wish, set_by=turn, message=run.turn.message, due_at=now + seconds)

    expiry = [timer(run.question, run.question.expires_seconds)] if run.question else []
    return [*(timer(later, later.seconds) for later in run.timers), *expiry]


def answered_by(act, timers, platform):
    """The question that it is an answer to, whether or not its sender may decide."""
    if act.change != "posted":
        return None
    asked = [t for t in timers if t.asked_at and t.set_by.account == act.account]
    shown = [t for t in asked if t.is_open]
    may_be_meant = asked if platform.is_reply(act) else shown
    pointed_at = [t for t in may_be_meant if t.post and t.post.id == platform.pointed_at(act)]
    nearby = [] if act.post.reacts_to else platform.nearby(act, shown)
    fitting = [t for t in pointed_at or nearby if t.is_open and t.is_answered_by(act.post)]
    if theirs := [each for each in fitting if each.may_decide(act.post.sender)]:
        return theirs[0] if len(theirs) == 1 else None
    return min(fitting, key=lambda each: (each.asked_at, each.id), default=None)
