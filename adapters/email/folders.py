"""The folders for sent mail and for drafts: finding one, making it, and adding to it."""

from contextlib import suppress

from attrs import frozen

from threadwise.adapters.email import responses
from threadwise.adapters.email.imap import Imap, Lines, Refusal, quoted
from threadwise.adapters.email.responses import SpecialUse
from threadwise.ports.transport import TransportError


@frozen
class Status:
    name: str
    """As the server spells it."""
    validity: int
    next_uid: int


class Folder:
    def __init__(self, use: SpecialUse, setting: str | None) -> None:
        self._use = use
        self._setting = setting and responses.encode_mailbox(setting)
        self._found: str | None = None

    async def name(self, imap: Imap) -> str:
        """As the server spells it. It may not exist yet."""
        if not (self._setting or self._found):
            listing = await imap.command("LIST", '""', '"*"')
            self._found = responses.special_mailbox(self._use, listing)
        return self._setting or self._found or self._use

    async def status(self, imap: Imap) -> Status | None:
        """None if it is missing. The mailbox that is open stays so."""
        name = await self.name(imap)
        if not (self._setting or self._found):
            return None
        try:
            lines = await imap.command("STATUS", quoted(name), "(UIDVALIDITY UIDNEXT)")
        except Refusal as refusal:
            if refusal.is_temporary:
                raise
            self._found = None
            return await self.status(imap) if await self.name(imap) != name else None
        validity = responses.number_after(b"UIDVALIDITY", lines)
        next_uid = responses.number_after(b"UIDNEXT", lines)
        if validity is None or next_uid is None:
            raise Refusal(f"IMAP STATUS: the server gave no UIDVALIDITY or UIDNEXT for {name}")
        return Status(name, validity, next_uid)

    async def status_once_made(self, imap: Imap) -> Status:
        if status := await self.status(imap):
            return status
        name = await self._make(imap)
        if status := await self.status(imap):
            return status
        raise TransportError(f"the folder {name} was made, but the server does not show it")

    async def append(self, imap: Imap, flags: str, mail: bytes) -> Lines:
        try:
            return await imap.command("APPEND", quoted(await self.name(imap)), flags, literal=mail)
        except Refusal:
            if await self.status(imap):
                raise
        name = (await self.status_once_made(imap)).name
        return await imap.command("APPEND", quoted(name), flags, literal=mail)

    async def _make(self, imap: Imap) -> str:
        name = await self.name(imap)
        await imap.command("CREATE", quoted(name))
        with suppress(Refusal):  # many mail programs show only what is subscribed to
            await imap.command("SUBSCRIBE", quoted(name))
        return name
