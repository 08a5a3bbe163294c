"""From the bytes of a mail to the value that the rules take. The gateway and `explain` both use it."""

import logging
from email.parser import BytesHeaderParser
from hashlib import sha256

from attrs import evolve

from threadwise.adapters.email.body import TooComplex, parse, read_body
from threadwise.domain.email.mail import Mail, read_mail

logger = logging.getLogger(__name__)

MAX_HEADER_BYTES = 256 * 2**10


def read(raw: bytes) -> Mail:
    """It never raises: one bad mail must not block the next."""
    try:
        message = parse(raw)
        body = read_body(message)
        return evolve(
            read_mail(message),
            text=body.text,
            quoted=body.quoted,
            signature=body.signature,
            notes=body.notes,
            files=body.files,
            source_digest=sha256(raw).hexdigest()[:16],
        )
    except TooComplex as limit:
        return read_headers_only(raw, str(limit))
    except Exception:
        logger.exception("a mail could not be parsed")
        return read_headers_only(raw, "it is malformed")


def read_headers_only(raw: bytes, why: str) -> Mail:
    try:
        return evolve(
            read_mail(BytesHeaderParser().parsebytes(raw[:MAX_HEADER_BYTES])), unreadable=why
        )
    except Exception:
        logger.exception("a mail's headers could not be parsed")
        return Mail(unreadable=why)
