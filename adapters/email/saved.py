"""Finding the messages in files, folders, Maildirs and mbox files."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, dropwhile
from pathlib import Path

from threadwise.ports.reader import UnreadableInput

_HEADER = re.compile(rb"[!-9;-~]+[ \t]*:")
# Some versions of Thunderbird write neither a sender nor a date.
_SEPARATOR = re.compile(rb"From (\S+ .*\d\d:\d\d|-?\s*$)")
_ESCAPED_FROM = re.compile(rb">+From ")


def files_in(path: Path) -> list[Path]:
    """The mail in a folder, at any depth."""
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in (".eml", ".mbox")
        or file.name == "mbox"
        or file.parent.name in ("cur", "new")
        if file.is_file() and not file.name.startswith(".")
    ]
    if not found and not (path / "cur").is_dir():
        raise UnreadableInput(f"{path} holds no .eml or .mbox file and no Maildir")
    return found


def mails_in(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each mail's source and bytes. An mbox is read as it goes."""
    with path.open("rb") as file:
        # With CR alone for a line end, the first line is the whole file.
        opening = file.readline().removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        lines = dropwhile(lambda line: not line.strip(), chain(opening, file))
        first = next(lines, b"").lstrip()
        if not first:
            raise UnreadableInput(f"{path} is empty")
        has_separator = first.startswith(b"From ") and not _HEADER.match(first)
        if has_separator and path.suffix.lower() != ".eml":
            for number, mail in enumerate(_split_mbox(lines), start=1):
                yield f"{path}#{number}", mail
        elif has_separator or _HEADER.match(first):
            yield str(path), first + b"".join(lines)
        else:
            raise UnreadableInput(f"{path} is not a mail: it does not start with a header in UTF-8")


def _split_mbox(lines: Iterator[bytes]) -> Iterator[bytes]:
    mail: list[bytes] = []
    for line in lines:
        if not line.startswith((b"From ", b">")):
            mail.append(line)
        elif _SEPARATOR.match(line):
            yield b"".join(mail)
            mail = []
        else:
            mail.append(line[1:] if _ESCAPED_FROM.match(line) else line)
    yield b"".join(mail)
