"""Messages as a test sees them, and a picture of them for when it fails."""

from attrs import define, field

from threadwise.domain.conversation.turn import File, Turn
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json


@define(kw_only=True, eq=False)
class Post:
    """A message in a sandbox, from a person or from the bot. It shows the latest state."""

    id: str
    sender: str
    text: str
    channel: str
    thread: str | None = None
    """The id of its thread's root."""
    reply_to: str | None = None
    """The id of the message that it genuinely replies to."""
    files: tuple[File, ...] = ()
    subject: str = field(default="", repr=False)
    to: tuple[str, ...] = field(default=(), repr=False)
    cc: tuple[str, ...] = field(default=(), repr=False)
    mentions_bot: bool = field(default=False, repr=False)
    mentions: tuple[str, ...] = field(default=(), repr=False)
    """The others whom a person's message mentions."""
    sent_at: float | None = field(default=None, repr=False)
    """By the gateway's clock, once there has been one."""
    reactions: list[str] = field(factory=list, repr=False)
    """The bot's emoji on it."""
    reacts_to: str | None = field(default=None, repr=False)
    """It is no message but a person's emoji, `text`, on the message with this id."""
    is_notice: bool = field(default=False, repr=False)
    is_by_hand: bool = field(default=False, repr=False)
    """A person sent it from the bot's mailbox."""
    deleted: bool = field(default=False, repr=False)
    edits: int = field(default=0, repr=False)
    envelope: Json = field(factory=dict, repr=False)
    """On the bot's messages: the platform's own addressing, such as the relation or recipients."""

    verdict: str | None = field(default=None, repr=False)
    reason: str | None = None
    session: str | None = field(default=None, repr=False)
    turn: Turn | None = field(default=None, repr=False)
    """What the agent was last given for this message."""
    answers: list["Post"] = field(factory=list, repr=False)
    """What the bot posted because of this message, notices included."""

    @property
    def answer(self) -> "Post":
        """The only answer. If there are none or several, the test fails."""
        if len(self.answers) != 1:
            raise AssertionError(f"{len(self.answers)} answers to {self.text!r} ({self.reason})")
        return self.answers[0]


def draw(posts: list[Post]) -> str:
    """Each channel's threads, with the reason for every verdict."""
    ids = {post.id for post in posts}
    lines = []
    for channel in dict.fromkeys(post.channel for post in posts):
        lines.append(channel)
        for root in posts:
            if root.channel == channel and root.thread not in ids:
                lines.append(f"  {_line(root)}")
                lines += [f"    {_line(post)}" for post in posts if post.thread == root.id]
    return "\n".join(lines)


def _line(post: Post) -> str:
    marks = [
        f"{post.verdict}: {post.reason}" if post.verdict and not post.envelope else "",
        f"session {post.session}" if post.session else "",
        f"replies to {post.reply_to}" if post.reply_to else "",
        f"reacts to {post.reacts_to}" if post.reacts_to else "",
        f"the bot reacts {' '.join(post.reactions)}" if post.reactions else "",
        f"to {' '.join(post.to + post.cc)}" if post.to else "",
        *(f"file {file.name}" for file in post.files),
        "notice" if post.is_notice else "",
        "by hand" if post.is_by_hand else "",
        "deleted" if post.deleted else "",
    ]
    details = ", ".join(filter(None, marks))
    return f"{post.id} {post.sender}: {one_line(post.text, 70)}" + (
        f"  [{details}]" if details else ""
    )
