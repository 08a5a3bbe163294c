"""What the receiving server wrote above a mail. https://www.rfc-editor.org/rfc/rfc5321#section-4.4

A sender can write any header, but none above the Received with which our server took the mail.
That is the topmost one, not counting those of the delivery into the mailbox.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from typing import Literal

from attrs import frozen

from threadwise.domain.email.tokens import tokens
from threadwise.domain.inputs.addresses import canonical

Login = Literal["address", "local_part", "other", "exchange"]
"""A login named as From's address or its local part, any other, or Exchange's mark of a member."""
Headers = Sequence[tuple[str, str]]
"""Lower-case names with their values, topmost first."""

_MAX_HOPS = 8
# https://www.rfc-editor.org/rfc/rfc3848 and https://www.rfc-editor.org/rfc/rfc6531#section-4.3
_DELIVERY = re.compile(r"(utf8)?lmtps?a?")
_LOGGED_IN = re.compile(r"(e|utf8)smtps?a")
_OF_EXCHANGE = ("microsoft", "https", "mapi")
_LOGIN_NAME = re.compile(r"\(authenticated\s+sender:\s+(\S+)\)")
_LOOPBACK = re.compile(r"\((\S+ )?\[(127\.0\.0\.1|(ipv6:)?::1)\]\)")
_REDIRECTED = ("resent-from", "x-ms-exchange-inbox-rules-loop", "x-ms-exchange-forwardingloop")
_EXTERNALLY_SECURED = "10"


@frozen
class _Hop:
    protocol: str
    comments: tuple[str, ...]
    stamps_above: int

    @property
    def is_from_loopback(self) -> bool:
        return any(map(_LOOPBACK.fullmatch, self.comments[:1]))


def own_stamps(headers: Headers) -> int:
    """How many Authentication-Results stand where only the receiving server can write."""
    hops = _hops(headers)
    if not (entry := next(hops, None)):
        return 0
    # To a content filter, such as Amavis, and back.
    out = next(hops, None) if entry.is_from_loopback else None
    if out and out.is_from_loopback and not out.stamps_above:
        entry = next(hops, entry)
    return entry.stamps_above


def login_of(headers: Headers, sender: str) -> Login | None:
    """How the sender had logged in to the receiving server, if at all."""
    entry = next(_hops(headers), None)
    if entry is None or entry.protocol in _OF_EXCHANGE:
        return "exchange" if _is_internal_to_exchange(headers) else None
    if not _LOGGED_IN.fullmatch(entry.protocol):
        return None
    names = [name[1] for comment in entry.comments if (name := _LOGIN_NAME.fullmatch(comment))]
    if names == [canonical(sender)]:
        return "address"
    return "local_part" if names == [canonical(sender).rpartition("@")[0]] else "other"


def _is_internal_to_exchange(headers: Headers) -> bool:
    """Exchange removes these headers from mail that enters the organisation."""

    def values(key: str) -> list[str]:
        wanted = f"x-ms-exchange-organization-{key}"
        return [canonical(value).strip() for name, value in headers if name == wanted]

    # A colleague's rule, or a connector for relays, can pass on what an outsider wrote.
    return (
        values("authas") == ["internal"]
        and _EXTERNALLY_SECURED not in values("authmechanism")
        and not any(name in _REDIRECTED for name, _ in headers)
    )


def _hops(headers: Headers) -> Iterator[_Hop]:
    names = [name for name, _ in headers]
    places = islice((n for n, name in enumerate(names) if name == "received"), _MAX_HOPS)
    hops = (_hop(headers[n][1], names[:n].count("authentication-results")) for n in places)
    return dropwhile(lambda hop: _DELIVERY.fullmatch(hop.protocol), hops)


def _hop(received: str, stamps_above: int) -> _Hop:
    found = tokens(canonical(received))
    words = [token for token in found if token[0] != "("]
    # The client chooses its own name and the recipient, so a second "with" may be its doing.
    is_clear = words.count("with") == 1 and words[-1] != "with"
    protocol = words[words.index("with") + 1] if is_clear else ""
    return _Hop(protocol, tuple(token for token in found if token[0] == "("), stamps_above)
