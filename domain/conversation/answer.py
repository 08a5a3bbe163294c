"""An answer as it grows, and the limits on what an agent may put in it."""

from binascii import a2b_base64
from functools import reduce
from typing import Any

from attrs import evolve, frozen

from threadwise.domain.conversation.turn import File, Notice, React
from threadwise.domain.inputs.text import encodable, one_line, shorten

MAX_CHARACTERS = 1_000_000
MAX_FILES = 100
MAX_FILE_BYTES = 100 * 2**20
MAX_NOTICES = 20
MAX_NOTICE_CHARACTERS = 1_000
MAX_REACTIONS = 10
MAX_EMOJI_CHARACTERS = 32
MAX_FILLERS = 50_000
FILLERS_PER_SECOND = 1_000
FILLERS_PER_PIECE = 10
FILLER_CHARACTERS = 1_000

_NO_WHITE_SPACE = str.maketrans("", "", " \t\r\n")


class BadOutput(ValueError):
    """The agent produced something that is not an answer, or too much of it."""


@frozen
class Revision:
    """A new text for a message of an earlier job. With none, that is deleted."""

    message_id: str
    text: str


@frozen(kw_only=True)
class Answer:
    """What should be visible. `closing` is the gateway's own word: a failure or a command's result."""

    text: str = ""
    files: tuple[File, ...] = ()
    notices: tuple[str, ...] = ()
    closing: str = ""
    meanwhile: str = ""
    """The gateway's word while the answer is still to come. It is shown only in chat."""
    question: str = ""
    """As it is shown, with its options."""
    reactions: tuple[str, ...] = ()
    revision: Revision | None = None
    hands_over: bool = False
    """It paused its session, and so does not wait for that."""
    is_for_review: bool = False
    """It shows a draft: in a thread of its own, or in the drafts folder."""
    is_frozen: bool = False
    """It was held for review, and leaves as it was shown or not at all."""

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.files or self.question)


@frozen
class Pace:
    """Ends a flood of fillers: whatever is neither a file nor text that can be seen.

    Time and each real piece allow for more, so keep-alives and a stream's framing never run out.
    """

    began: float
    fillers_left: int = MAX_FILLERS

    def after(self, output: object, now: float, *, size: int = 0) -> "Pace":
        """`size` is that of the line that brought it. A long filler counts as several."""
        if isinstance(output, File) or (isinstance(output, str) and output.strip()):
            return Pace(self.began, self.fillers_left + FILLERS_PER_PIECE)
        size = len(output.text) if isinstance(output, Notice) and not size else size
        left = self.fillers_left - 1 - size // FILLER_CHARACTERS
        if left + max(now - self.began, 0) * FILLERS_PER_SECOND < 0:
            raise BadOutput(
                f"the agent sent over {MAX_FILLERS:,} blank lines, empty texts or notices "
                "without adding to its answer"
            )
        return Pace(self.began, left)


def extend(answer: Answer, output: object) -> Answer:
    """The answer after one more thing that the agent yielded."""
    match output:
        case str():
            if len(answer.text) + len(output) > MAX_CHARACTERS:
                raise BadOutput(f"the answer is longer than {MAX_CHARACTERS:,} characters")
            return evolve(answer, text=answer.text + encodable(output))
        case File():
            files = (*answer.files, _tidy(output))
            if len(files) > MAX_FILES or sum(len(file.data) for file in files) > MAX_FILE_BYTES:
                raise BadOutput(
                    f"the answer has over {MAX_FILES} files or {MAX_FILE_BYTES >> 20} MiB"
                )
            return evolve(answer, files=files)
        case Notice():
            notice = shorten(encodable(output.text), MAX_NOTICE_CHARACTERS)
            return evolve(answer, notices=(*answer.notices, notice)[:MAX_NOTICES])
        case React(emoji):
            if (
                not (emoji := emoji.strip())
                or emoji.isascii()
                or emoji != one_line(emoji, MAX_EMOJI_CHARACTERS)
            ):
                raise BadOutput(f"a reaction must be an emoji itself, not {one_line(emoji, 40)!r}")
            reactions = tuple(dict.fromkeys((*answer.reactions, emoji)))
            return evolve(answer, reactions=reactions[:MAX_REACTIONS])
        case _:
            kinds = "text, a File, Notice, React, State, Question, Later or HandOver"
            raise BadOutput(f"expected {kinds}, not {type(output).__name__}")


def joined(first: Answer, second: Answer) -> Answer:
    """Two sends as one message. Raises BadOutput if that would pass a limit."""
    separator = "\n\n" if first.text and second.text else ""
    return reduce(extend, [separator + second.text, *second.files], first)


def _tidy(file: File) -> File:
    kind, _, subtype = one_line(file.media_type).partition(";")[0].strip().lower().partition("/")
    readable = kind.isalpha() and subtype and subtype.isascii() and " " not in subtype
    media_type = f"{kind}/{subtype}" if readable else "application/octet-stream"
    return evolve(file, name=one_line(file.name) or "file", media_type=media_type)


def read_file(file: Any) -> File:
    """As an agent's line or a POST to /send gives it."""
    match file:
        case {"name": str(name), "data": str(data)}:
            try:
                content = a2b_base64(data.translate(_NO_WHITE_SPACE), strict_mode=True)
            except ValueError:
                raise BadOutput("the data of a file is not base64") from None
            media_type = str(file.get("media_type", ""))
            return File(name, content, media_type, resend=file.get("resend") is True)
        case _:
            raise BadOutput('a file needs "name" and "data", both strings')
