"""What a mail says: its new text, the text that it quotes, and its files."""

import logging
import re
from contextlib import suppress

from attrs import frozen

from threadwise.adapters.email import mime
from threadwise.adapters.email.attachments import as_file, file_name, is_mail_machinery
from threadwise.adapters.email.flowed import unflow
from threadwise.adapters.email.html import html_to_text, without_embedded_data
from threadwise.adapters.email.leftovers import left_over
from threadwise.adapters.email.mime import Part, TooComplex, parse
from threadwise.adapters.email.plain_lines import in_plain_lines
from threadwise.adapters.email.quotes import Purpose, purpose_of, split_reply
from threadwise.domain.conversation.turn import File
from threadwise.domain.email.decoding import decode_bytes, decode_header
from threadwise.domain.email.subjects import topic
from threadwise.domain.inputs.text import encodable

__all__ = ["Body", "TooComplex", "parse", "read_body"]

MAX_TEXT_CHARACTERS = 200_000
MAX_SOURCE_BYTES = 1_000_000  # of plain text and HTML together, without embedded pictures
CUT_MARK = "[The rest of this mail was cut: it is too long.]"
UNREADABLE_MARK = "[A part of this mail could not be read.]"

_MAX_ENCODED_MESSAGES = 5  # each is parsed anew, with limits of its own
_NEEDS_HTML = re.compile(r"\bHTML\b")

log = logging.getLogger(__name__)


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
    is_threaded = bool(
        mime.raw_header(message, "in-reply-to") or mime.raw_header(message, "references")
    )
    subject = decode_header(mime.raw_header(message, "subject")[:1_000])
    reader = _Reader(topic(subject))
    reader.read(message, purpose_of(subject, is_threaded=is_threaded), depth=0)
    if reader.was_cut:
        reader.texts.append(CUT_MARK)
    return Body(
        _joined(reader.texts),
        _joined(reader.quotes),
        tuple(reader.files),
        _joined(reader.signatures),
    )


def _joined(texts: list[str]) -> str:
    return encodable("\n\n".join(text for text in texts if text))


class _Reader:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        self.texts: list[str] = []
        self.quotes: list[str] = []
        self.signatures: list[str] = []
        self.files: list[File] = []
        self.was_cut = False
        self._text_room = MAX_TEXT_CHARACTERS
        self._source_room = MAX_SOURCE_BYTES
        self._encoded_messages = 0
        self._within_a_file = False

    def read(self, part: Part, purpose: Purpose | None, depth: int) -> None:
        """Take in a part. Without a `purpose`, its text is had elsewhere and only files count."""
        if depth > mime.MAX_DEPTH:
            self.texts.append(UNREADABLE_MARK)
            return
        try:
            kind = mime.media_type(part)
            if kind in mime.ATTACHED_MESSAGE_TYPES:
                self._read_attached(part, purpose, depth)
            elif kind.startswith("multipart/") and part.is_multipart():
                self._read_children(part, kind, purpose, depth)
            else:
                self._read_leaf(part, kind, purpose)
        except Exception as error:  # one bad part must not cost the others
            log.warning("a part of a mail could not be read: %s", type(error).__name__)
            self.texts.append(UNREADABLE_MARK)

    def _read_children(self, part: Part, kind: str, purpose: Purpose | None, depth: int) -> None:
        children = _children(part)
        chosen = _best_alternative(children) if kind == "multipart/alternative" else None
        for child in children:
            self.read(child, purpose if chosen is None or child is chosen else None, depth + 1)

    def _read_leaf(self, part: Part, kind: str, purpose: Purpose | None) -> None:
        name = file_name(part)
        if not name and _is_text(part, kind):
            if purpose:
                whole = in_plain_lines(self._text_of(part, kind), self._topic)
                text, quoted = split_reply(whole, purpose, self._topic)
                self.signatures.append(left_over(whole, text, quoted))
                self.texts.append(text)
                self.quotes.append(quoted)
        elif name or not is_mail_machinery(kind):
            file = as_file(part, name, kind, number=len(self.files) + 1)
            if name or file.data:
                self.files.append(file)

    def _read_attached(self, part: Part, purpose: Purpose | None, depth: int) -> None:
        """An attached mail is a forward: its text is shown whole, and its files are listed."""
        inner = self._opened(part)
        name = file_name(part)
        outer = self._within_a_file
        # A mail inside a mail that is already a file would be one more copy of the same bytes.
        if inner is None or (name and not outer):
            self.files.append(as_file(part, name, "message/rfc822", number=len(self.files) + 1))
        if inner is None:
            return
        if purpose:
            lines = ["---------- Attached message ----------"]
            for label in ("From", "Date", "Subject", "To", "Cc"):
                if value := decode_header(mime.raw_header(inner, label.lower())[:2_000]):
                    lines.append(f"{label}: {value}")
            self.texts.append(self._within_room("\n".join(lines)))
        self._within_a_file = outer or bool(name)
        self.read(inner, "attached" if purpose else None, depth + 1)
        self._within_a_file = outer

    def _opened(self, part: Part) -> Part | None:
        if part.is_multipart():
            return next(iter(_children(part)), None)
        self._encoded_messages += 1
        if self._encoded_messages <= _MAX_ENCODED_MESSAGES:
            with suppress(TooComplex):
                return parse(mime.content(part))
        return None

    def _text_of(self, part: Part, kind: str) -> str:
        parameters = mime.parameters(mime.raw_header(part, "content-type"))
        data = mime.content(part)
        if kind == "text/html":
            data = without_embedded_data(data)
        self.was_cut |= len(data) > self._source_room
        data = data[: self._source_room]
        self._source_room -= len(data)
        text = decode_bytes(data, parameters.get("charset"))
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if kind == "text/html":
            return self._within_room(html_to_text(text))
        text = self._within_room(text)
        if parameters.get("format", "").lower() == "flowed":
            return unflow(text, delete_space=parameters.get("delsp", "").lower() == "yes")
        return text

    def _within_room(self, text: str) -> str:
        self.was_cut |= len(text) > self._text_room
        text = text[: self._text_room]
        self._text_room -= len(text)
        return text


def _children(part: Part) -> list[Part]:
    return [child for child in part.get_payload() if isinstance(child, Part)]


def _is_text(part: Part, kind: str) -> bool:
    # A multipart whose boundary never came still has words in it.
    return kind.startswith("multipart/") or (
        kind in ("text/plain", "text/html", "text/markdown", "text/enriched", "text/richtext")
        and not part.is_multipart()
    )


def _best_alternative(children: list[Part]) -> Part | None:
    """Plain text, unless it is empty or only says that the mail is in HTML."""
    kinds = [(mime.media_type(child), child) for child in children if not file_name(child)]
    rich = [child for kind, child in kinds if kind == "text/html" or kind.startswith("multipart/")]
    for kind, child in kinds:
        if kind == "text/plain":
            data = mime.content(child).strip()
            is_stub = len(data) < 300 and _NEEDS_HTML.search(data.decode("latin-1"))
            if data and not (rich and is_stub):
                return child
    return rich[-1] if rich else None
