"""What a mail says. Each of its words is in the text, the quote, the signature or a file, or a note
names what is missing.
"""

from attrs import frozen

from threadwise.adapters.email.leftovers import left_over
from threadwise.adapters.email.mime import Part, TooComplex, parse
from threadwise.adapters.email.parts import UNREADABLE_MARK, PartReader
from threadwise.adapters.email.passages import MAX_TEXT_CHARACTERS
from threadwise.adapters.email.plain_lines import in_plain_lines
from threadwise.adapters.email.quotes import purpose_of, split_reply
from threadwise.domain.conversation.turn import File
from threadwise.domain.email.decoding import decode_header
from threadwise.domain.email.outline import raw_header
from threadwise.domain.email.subjects import topic
from threadwise.domain.inputs.text import encodable

__all__ = ["CUT_MARK", "UNREADABLE_MARK", "Body", "TooComplex", "parse", "read_body"]

CUT_MARK = "[The rest of this mail was cut: it is too long.]"
CUT_NOTE = "The mail is too long, and the rest of its text was cut."


@frozen
class Body:
    """`text` is what is new. `quoted` is the trailing quote that was removed, without its ">"."""

    text: str
    quoted: str = ""
    files: tuple[File, ...] = ()
    signature: str = ""
    notes: tuple[str, ...] = ()


def read_body(message: Part) -> Body:
    """Read a mail. Never raises: what is unreadable or too long is marked in the text."""
    is_threaded = bool(raw_header(message, "in-reply-to") or raw_header(message, "references"))
    subject = decode_header(raw_header(message, "subject")[:1_000])
    purpose, about = purpose_of(subject, is_threaded=is_threaded), topic(subject)
    reader = PartReader()
    texts, quotes, rest = list[str](), list[str](), list[str]()
    room, was_cut = MAX_TEXT_CHARACTERS, False
    for passage in reader.read(message, depth=0, may_be_body=True):
        was_cut |= passage.was_cut or len(passage.text) > room
        whole = passage.text[:room]
        room -= len(whole)
        whole = in_plain_lines(whole, about)
        text, quoted = split_reply(whole, "attached" if passage.is_attached else purpose, about)
        texts.append(text)
        quotes += quoted, "\n".join(line.lstrip("> ") for line in passage.asides if line[0] == ">")
        rest.append(left_over(whole, text, quoted))
        rest.append("\n".join(line for line in passage.asides if line[0] != ">"))
    return Body(
        text=_joined([*texts, CUT_MARK] if was_cut else texts),
        quoted=_joined(quotes),
        files=tuple(reader.files),
        signature=_joined(rest),
        notes=tuple(dict.fromkeys([*reader.notes, CUT_NOTE] if was_cut else reader.notes)),
    )


def _joined(texts: list[str]) -> str:
    return encodable("\n\n".join(text for text in texts if text))
