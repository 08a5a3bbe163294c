"""Fetching one whole mail, within the account's limit."""

import asyncio

from attrs import evolve, frozen

from threadwise.adapters.email.dkim import verified_signer
from threadwise.adapters.email.mailbox import Mailbox
from threadwise.adapters.email.reading import MAX_HEADER_BYTES, read, read_headers_only
from threadwise.adapters.email.responses import Fetched
from threadwise.adapters.email.settings import EmailSettings
from threadwise.domain.email.admission import needs_verifying
from threadwise.domain.email.mail import Mail


@frozen
class Download:
    mail: Mail
    size: int
    raw: bytes = b""
    """Empty if only the headers were read."""


def thread_item(mailbox: Mailbox) -> str:
    """To be fetched beforehand. Any other server would refuse the whole FETCH."""
    return "X-GM-THRID" if "X-GM-EXT-1" in mailbox.imap.capabilities else ""


async def download(mailbox: Mailbox, item: Fetched, limit: int) -> Download | None:
    """None if it was deleted."""
    # Exchange only estimates sizes, so the download has its own bound.
    section = f"HEADER]<0.{MAX_HEADER_BYTES}>" if item.size > limit else f"]<0.{limit + 1}>"
    body = await mailbox.fetch_one(item.uid, f"INTERNALDATE BODY.PEEK[{section}")
    if body is None:
        return None
    if is_too_large := max(item.size, len(body.data)) > limit:
        mail = read_headers_only(body.data, f"it is larger than {limit:,} bytes")
    else:
        mail = await asyncio.to_thread(read, body.data)
    mail = evolve(mail, gmail_thread=item.gmail_thread, arrived_at=body.arrived_at)
    return Download(mail, len(body.data), b"" if is_too_large else body.data)


async def verified(download: Download, account: EmailSettings) -> Download:
    """With the domain that signed it, where that matters. It may raise DnsFailed."""
    mail = download.mail
    if not (download.raw and needs_verifying(mail, account)):
        return download
    signer = await asyncio.to_thread(
        verified_signer, download.raw, mail.dkim_signatures, account.dns_server
    )
    return evolve(download, mail=evolve(mail, verified_signer=signer))
