"""Verifying DKIM signatures. The libraries load with the first mail that needs them."""

import logging
import re
from collections.abc import Sequence

from threadwise.adapters.email.settings import dns_address
from threadwise.domain.email.dkim import Signature

logger = logging.getLogger(__name__)

_DNS_SECONDS = 5
_END_OF_HEADERS = re.compile(rb"\n\r?\n|\Z")
# At these, our parser would begin a header or the body where the verifier's does not.
_AMBIGUOUS = re.compile(rb"\r[^\n]|\nFrom |\n:")
_BLANKS = re.compile(rb"[ \t]{2,}")


class DnsFailed(Exception):
    """DNS did not say whether there is such a key, so nothing can be concluded yet."""


def public_key(name: str, dns_server: str | None) -> bytes | None:
    """None if DNS says that there is none. It blocks."""
    import dns.exception
    import dns.resolver

    try:
        resolver = dns.resolver.Resolver(configure=dns_server is None)
        if dns_server:
            host, resolver.port = dns_address(dns_server)
            resolver.nameservers = [host]
        answer = resolver.resolve(f"{name}.", "TXT", lifetime=_DNS_SECONDS)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return None
    except dns.exception.DNSException as error:
        raise DnsFailed(f"DNS gives no answer for the DKIM key {name}: {error}") from error
    records = (b"".join(record.strings) for record in answer)
    return next((record for record in records if b"p=" in record), None)


def verified_signer(
    raw: bytes, signatures: Sequence[Signature], dns_server: str | None
) -> str | None:
    """The domain of the first valid one. It blocks, and raises DnsFailed if that leaves it open."""
    if _AMBIGUOUS.search(_END_OF_HEADERS.split(raw, maxsplit=1)[0]):
        return None
    failure = None
    for signature in signatures:
        try:
            key = public_key(signature.key_name, dns_server)
        except DnsFailed as error:
            failure = error
            continue
        if key and _is_valid(raw, signature, key):
            return signature.domain
    if failure:
        raise failure
    return None


def _is_valid(raw: bytes, signature: Signature, key: bytes) -> bool:
    import dkim

    def key_of(name: bytes, timeout: float) -> bytes | None:
        return key if name.lower() == f"{signature.key_name}.".encode() else None

    try:
        verifier = dkim.DKIM(raw)
        tags = verifier.verify_headerprep(signature.position)[0]
        if tags.get(b"c", b"").endswith(b"/relaxed"):
            # The library does the same, but in a time that is quadratic in a run of blanks.
            verifier.body = _BLANKS.sub(b" ", verifier.body)
        return bool(verifier.verify(signature.position, dnsfunc=key_of))
    except Exception as error:  # odd mail and odd keys raise more than its DKIMException
        logger.info("a DKIM signature of %s is invalid: %s", signature.domain, type(error).__name__)
        return False
