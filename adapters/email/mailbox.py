"""One mailbox, opened read-only, that stays usable when a mail in it cannot be fetched.

Dovecot hangs up over a file that it cannot read, even if only its size was asked for. Other servers
say NO, or leave the mail out.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy

from attrs import define

from threadwise.adapters.email import responses
from threadwise.adapters.email.imap import Imap, Lines, Refusal, quoted
from threadwise.adapters.email.responses import Fetched
from threadwise.ports.transport import AccountRefused, TransportError

_FETCHED_AT_ONCE = 100


class FetchFailed(TransportError):
    """The fault may be a mail's or the server's."""


@define
class _Line:
    """A connection that several mailboxes take turns on."""

    imap: Imap
    log_in_again: Callable[[], Awaitable[Imap]]
    opened: "Mailbox | None" = None
    is_to_be_replaced: bool = False


class Mailbox:
    def __init__(self, name: str, imap: Imap, log_in_again: Callable[[], Awaitable[Imap]]) -> None:
        self.validity = 0
        self._name = name
        self._spelling = responses.encode_mailbox(name)
        self._line = _Line(imap, log_in_again)

    @property
    def imap(self) -> Imap:
        return self._line.imap

    def is_called(self, spelling: str) -> bool:
        return spelling.lower() == self._spelling.lower()

    def beside(self, spelling: str, validity: int) -> "Mailbox":
        """Another on the same connection. Each is opened anew when its turn comes."""
        other = copy(self)
        other._name, other._spelling, other.validity = spelling, spelling, validity
        return other

    async def connection(self) -> Imap:
        """For commands that need no open mailbox."""
        line = self._line
        if line.is_to_be_replaced:
            line.imap = await line.log_in_again()
            line.is_to_be_replaced, line.opened = False, None
        return line.imap

    def recover_from(self, error: TransportError) -> None:
        """If it has cost the connection, the next command logs in again."""
        is_refusal = isinstance(error, Refusal | FetchFailed | AccountRefused)
        self._line.is_to_be_replaced |= self.imap.is_lost or not is_refusal

    async def open(self) -> None:
        imap = await self.connection()
        self._line.opened = None
        try:
            opened = await imap.command("EXAMINE", quoted(self._spelling))
        except Refusal as refusal:
            if refusal.is_temporary:
                raise
            raise AccountRefused(f"cannot open the mailbox {self._name}: {refusal}") from None
        if (validity := responses.number_after(b"UIDVALIDITY", opened)) is None:
            raise TransportError("the IMAP server gave no UIDVALIDITY")
        self.validity, self._line.opened = validity, self

    async def command(self, name: str, *arguments: str) -> Lines:
        await self.make_current()
        return await self.imap.command(name, *arguments)

    async def search(self, *criteria: str) -> list[int]:
        return responses.uids(await self.command("SEARCH", *criteria))

    async def fetch(self, uids: Sequence[int], items: str) -> dict[int, Fetched]:
        """For one of `portions`."""
        await self.make_current()
        wanted = " ".join(["UID", "RFC822.SIZE", *items.split()])
        try:
            lines = await self.imap.command("FETCH", ",".join(map(str, uids)), f"({wanted})")
        except TransportError as error:
            self.recover_from(error)
            raise FetchFailed(str(error)) from None
        return {item.uid: item for item in responses.fetched(lines)}

    async def fetch_one(self, uid: int, items: str) -> Fetched | None:
        """None if it was deleted."""
        item = (await self.fetch([uid], items)).get(uid)
        if item and (item.data or not item.size or "BODY.PEEK[]" not in items):
            return item
        if uid in await self.search("UID", str(uid)):
            raise FetchFailed("IMAP FETCH: the response lacks the mail")
        return None

    async def fetch_readable(self, uids: Sequence[int], items: str) -> list[Fetched]:
        """Leaves out what cannot be fetched."""
        found: dict[int, Fetched] = {}
        for portion in portions(uids):
            try:
                found |= await self.fetch(portion, items)
            except FetchFailed:
                for uid in portion:
                    with suppress(FetchFailed):
                        found |= await self.fetch([uid], items)
        return list(found.values())

    async def make_current(self) -> None:
        await self.connection()
        if self._line.opened is not self:
            validity = self.validity
            await self.open()
            if self.validity != validity:
                raise TransportError(f"UIDVALIDITY of {self._name} changed while it was read")


def portions(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    for start in range(0, len(uids), _FETCHED_AT_ONCE):
        yield uids[start : start + _FETCHED_AT_ONCE]
