"""What an operator pastes to name a message or a person."""

import re
from urllib.parse import unquote

from threadwise.domain.email.addresses import canonical, mailboxes
from threadwise.domain.inputs.text import encodable

_MATRIX_LINK = re.compile(r"#/(?:room/)?[^/]+/((?:\$|%24)[^?&]+)")
_MATRIX_URI = re.compile(r"^matrix:r(?:oomid)?/[^/]+/e/([^?#]+)")
_MATRIX_USER_LINK = re.compile(r"#/(?:user/)?((?:@|%40)[^/?&]+)")
_MATTERMOST_LINK = re.compile(r"/(?:pl|threads)/([a-z0-9]{26})\b")
_HEADER_NAME = re.compile(r"^(?:message-id|from|mailto|mid):\s*", re.IGNORECASE)


def message_ids(reference: str) -> list[str]:
    """The ids that an id or a permalink may stand for."""
    reference = _tidy(reference)
    if link := _MATRIX_LINK.search(reference) or _MATTERMOST_LINK.search(reference):
        return [encodable(unquote(link[1]))]
    if link := _MATRIX_URI.search(reference):
        return [encodable(f"${unquote(link[1])}")]
    return list(dict.fromkeys([reference, f"<{reference.strip('<>')}>"]))


def senders(reference: str) -> list[str]:
    """The ways in which a person may be recorded: by id, by address or by username."""
    reference = _tidy(reference)
    if link := _MATRIX_USER_LINK.search(reference):
        return [encodable(unquote(link[1]))]
    if "<" in reference:
        return [canonical(mailbox.address) for mailbox in mailboxes(reference)][:1] or [reference]
    if ":" in reference:  # a Matrix id, whose case counts
        return [reference]
    return list(dict.fromkeys([reference, canonical(reference.removeprefix("@")) or reference]))


def _tidy(reference: str) -> str:
    return _HEADER_NAME.sub("", encodable(reference).strip())
