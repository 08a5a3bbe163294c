"""Which DKIM signatures are worth verifying. https://www.rfc-editor.org/rfc/rfc6376"""

import re
from collections import Counter
from itertools import islice

from attrs import frozen

from threadwise.domain.email.addresses import domain_of
from threadwise.domain.email.authentication import Result, vouch_for
from threadwise.domain.email.trace import Headers
from threadwise.domain.inputs.addresses import canonical

MAX_SIGNATURES = 3
_MAX_SIGNATURE_CHARACTERS = 8000
_ALGORITHMS = ("rsa-sha256", "ed25519-sha256")
_DNS_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
# One of these, put above the signed one, would be read in its place.
_SINGLE = "from to cc reply-to subject message-id content-type content-transfer-encoding"


@frozen
class Signature:
    position: int
    """Among the mail's DKIM-Signature headers."""
    domain: str
    key_name: str


def signatures_for(sender: str, headers: Headers) -> tuple[Signature, ...]:
    """Those that would vouch for the sender and the whole body, if they are valid."""
    values = [value for name, value in headers if name == "dkim-signature"]
    if not values:
        return ()
    counts = Counter(name for name, _ in headers)
    doubled = {name: counts[name] for name in _SINGLE.split() if counts[name] > 1}
    readable = filter(None, (_signature(n, value, doubled) for n, value in enumerate(values)))
    aligned = (
        each
        for each in readable
        if vouch_for(domain_of(sender), [Result("dkim", "pass", each.domain)])
    )
    return tuple(islice(aligned, MAX_SIGNATURES))


def _signature(position: int, header: str, doubled: dict[str, int]) -> Signature | None:
    if len(header) > _MAX_SIGNATURE_CHARACTERS:
        return None
    pairs = (tag.partition("=") for tag in "".join(header.split()).split(";"))
    tags = {name: canonical(value) for name, _, value in pairs}
    domain, signed = tags.get("d", ""), tags.get("h", "").split(":")
    key_name = f"{tags.get('s', '')}._domainkey.{domain}"
    is_sound = (
        tags.get("a") in _ALGORITHMS
        and "l" not in tags  # anyone could append to the body
        and "from" in signed
        and all(signed.count(name) >= count for name, count in doubled.items())
        and _DNS_NAME.fullmatch(key_name)
    )
    return Signature(position, domain, key_name) if is_sound else None
