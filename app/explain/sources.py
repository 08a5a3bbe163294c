"""Finding the messages in files, folders, Maildirs and mbox files."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_HEADER = re.compile(rb"[!-9;-~]+[ \t]*:")
_SEPARATOR = re.compile(rb"From \S+ .*\d\d:\d\d")
_ESCAPED_FROM = re.compile(rb">+From ")


class UnreadableInput(Exception):
    """The message names the file and the cause."""


def files_in(path: Path) -> list[Path]:
    """A file itself; of a folder, the mail in it, at any depth."""
    if not path.is_dir():
        return [path]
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


def json_in(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UnreadableInput(f"{path} is not valid JSON: {error}") from None


def mails_in(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each mail's source and bytes. An mbox is read as it goes."""
    with path.open("rb") as file:
        first = file.readline()
        if (
            first.startswith(b"From ")
            and not _HEADER.match(first)
            and path.suffix.lower() != ".eml"
        ):
            yield from ((f"{path}#{n}", mail) for n, mail in enumerate(_split_mbox(file), start=1))
            return
        mail = first + file.read()
    if mail.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        mail = mail.decode("utf-16", errors="replace").encode()
    mail = mail.removeprefix(codecs.BOM_UTF8).lstrip()
    if not (_HEADER.match(mail) or mail.startswith(b"From ")):
        raise UnreadableInput(f"{path} is not a mail: it does not start with a header")
    yield str(path), mail


def _split_mbox(lines: Iterator[bytes]) -> Iterator[bytes]:
    mail: list[bytes] = []
    for line in lines:
        if b"From " not in line:
            mail.append(line)
        elif _SEPARATOR.match(line):
            yield b"".join(mail)
            mail = []
        else:
            mail.append(line[1:] if _ESCAPED_FROM.match(line) else line)
    yield b"".join(mail)
