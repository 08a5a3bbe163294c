"""The mail from before the first start. It is known by its headers, since UIDs may change."""

from hashlib import sha256

from attrs import frozen

from threadwise.adapters.email.mailbox import Mailbox
from threadwise.adapters.email.reading import read_headers_only
from threadwise.adapters.email.responses import Fetched
from threadwise.domain.email.catch_up import may_be_news
from threadwise.ports.transport import Vault

BACKLOG_KNOWN_BY_HEADERS = 2_000
IDENTIFYING = "INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE FROM SUBJECT)]<0.4096>"


@frozen
class Backlog:
    headers: frozenset[str]
    until: float
    """What arrived up to then is backlog, whatever its headers."""

    @classmethod
    async def load(cls, vault: Vault) -> "Backlog":
        saved = await vault.load("backlog")
        return cls(frozenset(saved["headers"]), saved["until"])

    def lets_through(self, item: Fetched, since: float) -> bool:
        date = read_headers_only(item.data, "").date
        return _identity(item) not in self.headers and may_be_news(
            item.arrived_at, date, since=since, backlog_until=self.until
        )


async def note_backlog(mailbox: Mailbox, vault: Vault, now: float) -> int:
    """Returns the last UID."""
    uids = await mailbox.search("ALL")
    wanted = uids[-BACKLOG_KNOWN_BY_HEADERS:]
    newest = await mailbox.fetch_readable(wanted, IDENTIFYING)
    if len(newest) < len(wanted):
        until = now
    else:
        until = min(newest[0].arrived_at or 0, now) if len(wanted) < len(uids) else 0
    await vault.save("backlog", {"headers": [_identity(item) for item in newest], "until": until})
    return max(uids, default=0)


def _identity(item: Fetched) -> str:
    """A move to another server may change a mail's size, so that counts only without an id."""
    size = b"" if b"message-id:" in item.data.lower() else b"%d" % item.size
    return sha256(b" ".join([size, *sorted(item.data.split())])).hexdigest()[:16]
