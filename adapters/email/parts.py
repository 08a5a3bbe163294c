"""A walk through a mail's parts, which finds its passages of text and its files."""

import logging
import re
from contextlib import suppress

from attrs import evolve

from threadwise.adapters.email import alternatives, mime, smime, winmail
from threadwise.adapters.email.attachments import (
    as_file,
    file_name,
    is_attachment,
    is_mail_machinery,
    is_report,
)
from threadwise.adapters.email.html import without_embedded_data
from threadwise.adapters.email.mime import Part, TooComplex, parse
from threadwise.adapters.email.passages import MAX_SOURCE_BYTES, Passage, aside, passage_of
from threadwise.domain.conversation.turn import File
from threadwise.domain.email.decoding import decode_bytes, decode_header
from threadwise.domain.email.outline import media_type, raw_header

UNREADABLE_MARK = "[A part of this mail could not be read.]"
ENCRYPTED_NOTE = "The mail, or a part of it, is encrypted and could not be read."
GARBLED_NOTE = "Some characters of the mail could not be decoded, and are shown as \ufffd."

_DAMAGED_NOTE = "The mail's winmail.dat is damaged: parts may be missing."
_MAX_WRAPPED_MESSAGES = 5  # each is parsed anew, with limits of its own
_TEXT_TYPES = ("text/plain", "text/html", "text/markdown", "text/enriched", "text/richtext")
_PGP_MESSAGE = re.compile(r"^-----BEGIN PGP MESSAGE-----", re.MULTILINE)
_ABOUT_MIME = re.compile(r"\bMIME\b|multi-?part", re.IGNORECASE)
_MAX_PREAMBLE_CHARACTERS = 400

log = logging.getLogger(__name__)


class PartReader:
    def __init__(self) -> None:
        self.files: list[File] = []
        self.notes: list[str] = []
        self._source_room = 2 * MAX_SOURCE_BYTES  # a text usually comes in two versions
        self._wrapped_messages = 0
        self._within_a_file = False
        self._winmail = winmail.Unpacker()

    def read(self, part: Part, depth: int, *, may_be_body: bool) -> list[Passage]:
        """Where a part `may_be_body`, a name does not make it a file."""
        kind = media_type(part)
        try:
            if depth > mime.MAX_DEPTH:
                raise TooComplex
            if kind in mime.ATTACHED_MESSAGE_TYPES:
                return self._read_attached(part, depth)
            if kind.startswith("multipart/") and part.is_multipart():
                return self._read_children(part, kind, depth, may_be_body) + _around_children(part)
            return self._read_leaf(part, kind, depth, may_be_body)
        except Exception as error:  # one bad part must not cost the others
            log.warning("a part of a mail could not be read: %s", type(error).__name__)
            self.notes.append(f"A part of the mail, of type {kind}, could not be read.")
            return [Passage(UNREADABLE_MARK)]

    def _read_children(self, part: Part, kind: str, depth: int, may_be_body: bool) -> list[Passage]:
        children = _children(part)
        if kind == "multipart/alternative":
            return self._read_versions(children, depth)
        if kind == "multipart/encrypted":
            self.notes.append(ENCRYPTED_NOTE)
        # Apple Mail shows text files inline, also above what the person wrote.
        may_be_body &= not any(_is_text(each) and not file_name(each) for each in children[1:])
        passages = self.read(children[0], depth + 1, may_be_body=may_be_body)
        for child in children[1:]:
            found = self.read(child, depth + 1, may_be_body=False)
            if found and passages and _is_winmail(child):  # its body is most often the mail's again
                own = [each for each in found if not each.is_attached]
                passages = alternatives.merged(passages, own, [])
                found = [each for each in found if each.is_attached]
            passages += found
        return passages

    def _read_versions(self, children: list[Part], depth: int) -> list[Passage]:
        versions = [
            (media_type(child) == "text/plain", passages)
            for child in children
            if (passages := self.read(child, depth + 1, may_be_body=True))
        ]
        plain = next((version for is_plain, version in versions if is_plain), [])
        others = [version for _, version in versions if version is not plain]
        rich = next((each for each in reversed(others) if any(p.text for p in each)), [])
        return alternatives.merged(plain, rich, [each for each in others if each is not rich])

    def _read_leaf(self, part: Part, kind: str, depth: int, may_be_body: bool) -> list[Passage]:
        name = file_name(part)
        if _is_text(part) and (not name or (may_be_body and not is_attachment(part))):
            return [self._read_text(part, kind)]
        if not name and is_report(kind):
            pointer = raw_header(part, "content-type") if "external" in kind else ""
            return [aside(f"{decode_header(pointer)}\n{self._read_text(part, kind).text}")]
        if not name and is_mail_machinery(kind):
            return []
        file = as_file(mime.content(part), name, kind, number=len(self.files) + 1)
        if smime.is_smime(kind, name) or winmail.is_winmail(kind, name, file.data):
            return self._read_wrapped(file, depth, is_smime=smime.is_smime(kind, name))
        if name or file.data:
            self.files.append(file)
        return []

    def _read_text(self, part: Part, kind: str) -> Passage:
        data = mime.content(part)
        if kind == "text/html":
            data, pictures = without_embedded_data(data)
            for picture_type, picture in pictures:
                if len(self.files) >= mime.MAX_PARTS:
                    self.notes.append("The mail has too many pictures, and some are left out.")
                    break
                self.files.append(as_file(picture, "", picture_type, number=len(self.files) + 1))
        room = min(self._source_room, MAX_SOURCE_BYTES)
        self._source_room -= min(len(data), room)
        parameters = mime.parameters(raw_header(part, "content-type"))
        passage = passage_of(data, kind, parameters, max_bytes=room)
        if "\ufffd" in passage.text:
            self.notes.append(GARBLED_NOTE)
        if _PGP_MESSAGE.search(passage.text):
            self.notes.append(ENCRYPTED_NOTE)
        return passage

    def _read_wrapped(self, file: File, depth: int, *, is_smime: bool) -> list[Passage]:
        """What cannot be unpacked in full is handed on as it came."""
        inner, note = None, "The mail has too many wrapped parts, and some were not unpacked."
        if self._may_unwrap():
            try:
                inner, note = (_from_smime if is_smime else self._from_winmail)(file.data)
            except Exception as error:  # the libraries raise whatever a damaged file leads to
                log.warning("a part of a mail could not be unpacked: %s", type(error).__name__)
                note = (
                    f"The mail's {'S/MIME' if is_smime else 'winmail.dat'} could not be unpacked."
                )
        if note:
            self.notes.append(note)
            self.files.append(file)
        return [] if inner is None else self.read(inner, depth + 1, may_be_body=True)

    def _from_winmail(self, data: bytes) -> tuple[Part | None, str]:
        mail, is_whole = self._winmail.unpacked(data)
        return parse(mail), "" if is_whole else _DAMAGED_NOTE

    def _read_attached(self, part: Part, depth: int) -> list[Passage]:
        """An attached mail is a forward: its text is shown whole, and its files are listed."""
        inner = self._opened(part)
        name = file_name(part)
        outer = self._within_a_file
        # A mail inside a mail that is already a file would be one more copy of the same bytes.
        if inner is None or (name and not outer):
            self.files.append(
                as_file(mime.content(part), name, "message/rfc822", number=len(self.files) + 1)
            )
        if inner is None:
            self.notes.append("An attached mail was not opened, and is given as a file.")
            return []
        lines = ["---------- Attached message ----------"]
        for label in ("From", "Date", "Subject", "To", "Cc"):
            if value := decode_header(raw_header(inner, label.lower())):
                lines.append(f"{label}: {value}")
        self._within_a_file = outer or bool(name)
        passages = [Passage("\n".join(lines)), *self.read(inner, depth + 1, may_be_body=True)]
        self._within_a_file = outer
        return [evolve(passage, is_attached=True) for passage in passages]

    def _opened(self, part: Part) -> Part | None:
        if part.is_multipart():
            return next(iter(_children(part)), None)
        if self._may_unwrap():
            with suppress(TooComplex):
                return parse(mime.content(part))
        return None

    def _may_unwrap(self) -> bool:
        self._wrapped_messages += 1
        return self._wrapped_messages <= _MAX_WRAPPED_MESSAGES


def _from_smime(data: bytes) -> tuple[Part | None, str]:
    content = smime.signed_content(data)
    return (None, ENCRYPTED_NOTE) if content is None else (parse(content), "")


def _around_children(part: Part) -> list[Passage]:
    """Mail programs hide it, but scripts and lists write there. Most often it is only about MIME."""
    texts = [decode_bytes(part.source[span][:MAX_SOURCE_BYTES], None) for span in part.margins]
    return [
        aside(text)
        for text in texts
        if text.strip() and not (len(text) < _MAX_PREAMBLE_CHARACTERS and _ABOUT_MIME.search(text))
    ]


def _children(part: Part) -> list[Part]:
    return [child for child in part.get_payload() if isinstance(child, Part)]


def _is_winmail(part: Part) -> bool:
    return not part.is_multipart() and winmail.is_winmail(media_type(part), file_name(part), b"")


def _is_text(part: Part) -> bool:
    # A multipart whose boundary never came still has words in it.
    kind = media_type(part)
    return kind.startswith("multipart/") or kind in _TEXT_TYPES
