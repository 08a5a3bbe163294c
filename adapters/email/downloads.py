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


def thread_item(mailbox: Mailbox) -> str:
    """To be fetched beforehand. Any other server would refuse the whole FETCH."""
    return "X-GM-THRID" if "X-GM-EXT-1" in mailbox.imap.capabilities else ""


async def download(
    mailbox: Mailbox, item: Fetched, account: EmailSettings, *, verifying: bool
) -> Download | None:
    """None if it was deleted. `verifying` may raise DnsFailed."""
    limit = account.max_mail_bytes
    # Exchange only estimates sizes, so the download has its own bound.
    section = f"HEADER]<0.{MAX_HEADER_BYTES}>" if item.size > limit else f"]<0.{limit + 1}>"
    body = await mailbox.fetch_one(item.uid, f"INTERNALDATE BODY.PEEK[{section}")
    if body is None:
        return None
    if max(item.size, len(body.data)) > limit:
        mail = read_headers_only(body.data, f"it is larger than {limit:,} bytes")
    else:
        mail = await asyncio.to_thread(read, body.data)
        if verifying and needs_verifying(mail, account):
            signer = await asyncio.to_thread(
                verified_signer, body.data, mail.dkim_signatures, account.dns_server
            )
            mail = evolve(mail, verified_signer=signer)
    mail = evolve(mail, gmail_thread=item.gmail_thread, arrived_at=body.arrived_at)
    return Download(mail, len(body.data))
