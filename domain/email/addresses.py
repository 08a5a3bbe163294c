"""Addresses and message ids in headers. Structure is read first, and names are decoded after."""

from collections.abc import Iterator

from attrs import frozen

from threadwise.domain.email.decoding import decode_header
from threadwise.domain.email.tokens import tokens, unquoted
from threadwise.domain.inputs.addresses import comparable, is_address

MAX_ID_BYTES = 900


@frozen
class Mailbox:
    address: str
    name: str = ""


def domain_of(address: str) -> str:
    return comparable(address.rpartition("@")[2])


def mailboxes(header: str) -> list[Mailbox]:
    """Every usable address. Where angle brackets stand, the words before them are only a name."""
    found = []
    for entry in _entries(header):
        comments = [token[1:-1] for token in entry if token[0] == "("]
        angles = [token[1:-1].strip() for token in entry if token[0] == "<"]
        words = [token for token in entry if token[0] not in "(<"]
        name = decode_header(" ".join(map(unquoted, words) if angles else comments))
        for address in map(_from_utf8, angles or words):
            if is_address(address):
                found.append(Mailbox(address, name))
    return found


def message_ids(header: str) -> list[str]:
    """The ids with their angle brackets. Folding inside one is undone."""
    if "<" not in header:
        # Some mailers encode a long id as if it were text, and some leave the brackets out.
        header = decode_header(header)
        if "<" not in header and len(header.split()) == 1:
            header = f"<{header}>"
    ids = ["".join(_from_utf8(token).split()) for token in tokens(header) if token[0] == "<"]
    return [
        id_
        for id_ in ids
        if 2 < len(id_.encode(errors="replace")) <= MAX_ID_BYTES and id_.isprintable()
    ]


def _entries(header: str) -> Iterator[list[str]]:
    entry: list[str] = []
    for token in tokens(header):
        if token in (",", ";"):
            yield entry
            entry = []
        elif token != ":":
            entry.append(token)
    yield entry


def _from_utf8(raw: str) -> str:
    """The parser hands on bytes above ASCII as surrogates."""
    return raw if raw.isascii() else raw.encode(errors="surrogateescape").decode(errors="replace")
