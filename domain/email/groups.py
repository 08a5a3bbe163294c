"""Lists that put their own address into From, and name the author in other headers.

Anyone can write those headers, and a list hands on the ones that it does not write itself. So:

1. All that name an author must name the same one. One that was smuggled in then spoils the mail.
2. They count only on mail from the list's own address, which admission has the server vouch for.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from threadwise.domain.email.addresses import Mailbox, domain_of, mailboxes
from threadwise.domain.inputs.addresses import comparable, is_address

Headers = Mapping[str, Sequence[str]]

_MAILTO = re.compile(r"<mailto:([^<>?\s]{1,254})", re.IGNORECASE)
_VIA = " via "
_ORIGINAL_FROM = ("x-original-from", "original-from")
_ORIGINAL_AUTHOR = ("x-original-sender", *_ORIGINAL_FROM)


def as_written(
    senders: tuple[Mailbox, ...], list_id: str, headers: Headers
) -> tuple[tuple[Mailbox, ...], str | None]:
    """A mail's authors, and the address that a list put in their place, if one did.

    If the list names nobody it is the author itself. If it names several, all are given.
    """
    if len(senders) != 1:
        return senders, None
    group = senders[0]
    if not list_id:  # a forwarder, which no setting can allow to name authors
        is_forwarder = _VIA in group.name and _names_another(group, _ORIGINAL_AUTHOR, headers)
        return senders, group.address if is_forwarder else None
    posted_to = [
        found for value in headers.get("list-post", ()) for found in _MAILTO.findall(value)
    ]
    own = {comparable(address) for address in (group.address, *posted_to)}
    is_the_list = is_address_of(list_id, group.address) or comparable(group.address) in map(
        comparable, posted_to
    )
    is_its_neighbour = _VIA in group.name and list_id.endswith(f".{domain_of(group.address)}")
    # Not X-Original-Sender, which Google Groups also writes where it leaves From alone.
    if not (is_the_list or is_its_neighbour or _names_another(group, _ORIGINAL_FROM, headers)):
        return senders, None
    named = {comparable(box.address): box for box in _named(group, own, headers)}
    authors = [box for address, box in named.items() if address not in own]
    if not authors:
        return senders, group.address if is_the_list else None
    if len(authors) > 1:
        return (group, *authors), group.address
    name = authors[0].name or group.name.rpartition(_VIA)[0].strip("'")
    return (Mailbox(authors[0].address, name),), group.address


def is_address_of(list_id: str, address: str) -> bool:
    """team@example.org has the id team.example.org. groups.io writes ann=example.com@ its domain."""
    if "=" in address:
        return list_id.partition(".")[2] == domain_of(address)
    return comparable(address).replace("@", ".") == list_id


def _names_another(sender: Mailbox, names: Sequence[str], headers: Headers) -> bool:
    return bool(set(_addresses(_boxes(headers, *names))) - {comparable(sender.address)})


def _boxes(headers: Headers, *names: str) -> list[Mailbox]:
    return [box for name in names for value in headers.get(name, ()) for box in mailboxes(value)]


def _named(group: Mailbox, own: set[str], headers: Headers) -> list[Mailbox]:
    boxes = partial(_boxes, headers)
    declared = boxes(*_ORIGINAL_AUTHOR)
    spelled_out = "@".join(group.address.rpartition("@")[0].rsplit("=", 1))
    if "=" in group.address and is_address(spelled_out):
        return [Mailbox(spelled_out), *declared]
    reply_to = [box for box in boxes("reply-to") if comparable(box.address) not in own]
    if not (headers.get("x-mailman-version") or headers.get("x-mailfrom")):
        # On a list that hides its authors, Reply-To is whatever one of them wrote there.
        return declared or (reply_to[-1:] if _VIA in group.name else [])
    # Mailman appends the author to Reply-To, or to Cc if replies are to go elsewhere.
    cc, envelope = boxes("cc")[-1:], boxes("x-mailfrom")
    goes_to_list = len(reply_to) < len(boxes("reply-to"))
    is_in_cc = goes_to_list or not reply_to or _addresses(cc) == _addresses(envelope)
    appended = reply_to[-1:] + (cc if is_in_cc else [])
    hides_authors = goes_to_list and not envelope and _VIA not in group.name
    return [] if hides_authors else [*declared, *(appended or envelope)]


def _addresses(boxes: list[Mailbox]) -> list[str]:
    return [comparable(box.address) for box in boxes]
