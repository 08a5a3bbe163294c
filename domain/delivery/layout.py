"""Laying an answer out as the messages that a platform can carry."""

from collections.abc import Callable, Collection, Iterator
from enum import StrEnum

from attrs import evolve, frozen

from threadwise.domain.conversation.answer import Answer
from threadwise.domain.conversation.turn import File
from threadwise.domain.delivery.splitting import split

REACTION = "notice-reaction"
"""How the slots of reactions begin."""


class PartKind(StrEnum):
    """The answer itself, or a line about it."""

    CONTENT = "content"
    NOTICE = "notice"


@frozen(kw_only=True)
class Part:
    """One message of an answer. Its `slot` stays the same while the answer grows or is rerun."""

    slot: str
    kind: PartKind
    text: str = ""
    files: tuple[File, ...] = ()
    asks: bool = False
    """It is the question's post."""
    mentions: tuple[str, ...] = ()
    """Those to notify, where `edits_notify`. Empty until the answer is complete."""


@frozen(kw_only=True)
class RateLimit:
    """A server takes `burst` steps from an account at once, and then so many `per_second`."""

    burst: int
    per_second: float


@frozen(kw_only=True)
class ChatLayout:
    """Many small messages that can be edited."""

    max_characters: int
    max_bytes: int | None = None
    files_per_message: int = 1
    streaming: bool = True
    escape: Callable[[str], str] = str
    """Applied before the text is measured."""
    escapes_each_message: bool = False
    """A cut can lay bare what markup hid, so `escape` is applied again until it changes nothing."""
    rate_limit: RateLimit | None = None
    """Streaming holds back, so that complete answers do not meet it."""
    reactions: bool = False
    """The transport performs `Action.REACT`."""
    mentions: Callable[[str], Collection[str]] | None = None
    """Whom a text names."""
    edits_notify: bool = False
    """A post or an edit notifies its part's `mentions`. Otherwise a new post does, by its text."""


@frozen
class LetterLayout:
    """One message with everything in it, sent when the answer is complete."""


Layout = ChatLayout | LetterLayout
"""The messages that a platform can carry."""


def lay_out(answer: Answer, layout: Layout) -> list[Part]:
    """The messages that show `answer`, in order."""
    if isinstance(layout, LetterLayout):
        text = "\n\n".join(filter(None, (answer.text.strip("\n"), answer.question, answer.closing)))
        kind = PartKind.CONTENT if answer.has_content else PartKind.NOTICE
        asks = bool(answer.question) or answer.is_for_review
        letter = Part(slot="letter", kind=kind, text=text, files=answer.files, asks=asks)
        return [letter] if text.strip() or answer.files else []

    def chunks(name: str, kind: PartKind, text: str) -> list[Part]:
        if not text:
            return []
        texts = _messages(layout.escape(text), layout)
        return [Part(slot=f"{name}.{n}", kind=kind, text=text) for n, text in enumerate(texts)]

    emojis = answer.reactions if layout.reactions else ()
    parts = [Part(slot=f"{REACTION}.{each}", kind=PartKind.NOTICE, text=each) for each in emojis]
    parts += chunks("notice-meanwhile", PartKind.NOTICE, answer.meanwhile)
    for n, notice in enumerate(answer.notices):
        parts += chunks(f"notice{n}", PartKind.NOTICE, notice)
    parts += chunks("text", PartKind.CONTENT, answer.text)
    for n in range(0, len(answer.files), layout.files_per_message):
        files = answer.files[n : n + layout.files_per_message]
        parts.append(Part(slot=f"files.{n}", kind=PartKind.CONTENT, files=files))
    if question := chunks("question", PartKind.CONTENT, answer.question):
        parts += [*question[:-1], evolve(question[-1], asks=True)]
    return parts + chunks("closing", PartKind.NOTICE, answer.closing)


def _messages(text: str, layout: ChatLayout) -> Iterator[str]:
    for chunk in split(text, max_characters=layout.max_characters, max_bytes=layout.max_bytes):
        escaped = layout.escape(chunk) if layout.escapes_each_message else chunk
        yield from [chunk] if escaped == chunk else _messages(escaped, layout)
