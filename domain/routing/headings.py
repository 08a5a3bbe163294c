"""What people know a message and its conversation by. It is kept with the message's record."""

from attrs import frozen

from threadwise.domain.inputs.text import one_line
from threadwise.domain.routing.verdict import Decision, Reason, Verdict

MAX_OPENING_CHARACTERS = 300
MAX_NAMES = 100


@frozen(kw_only=True)
class Heading:
    """What the inspector shows of a message besides its text. Every field is optional."""

    channel_name: str = ""
    opening: str = ""
    """The first words of a chat message that draws the bot into a thread."""
    subject: str = ""
    sender_name: str = ""
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


def opening_of(text: str) -> str:
    return one_line(text[: 4 * MAX_OPENING_CHARACTERS], MAX_OPENING_CHARACTERS)


def to_keep(heading: Heading | None, decision: Decision) -> Heading:
    """Nothing that an ignored sender chose. Someone who is allowed vouches for a channel's name."""
    if heading and decision.verdict is not Verdict.IGNORE:
        return heading
    if heading and decision.reason == Reason.NOT_ADDRESSED:
        return Heading(channel_name=heading.channel_name)
    return Heading()
