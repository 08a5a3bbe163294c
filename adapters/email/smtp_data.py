"""SMTP's DATA in two parts. Until the last dot nothing has been sent; after it, the mail may be.

aiosmtplib writes both at once, and cannot say on which side of the dot a connection broke.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager

from aiosmtplib import SMTPResponse, SMTPServerDisconnected
from aiosmtplib.protocol import SMTPProtocol

_BLOCK_BYTES = 2**16
_BARE_LINE_END = re.compile(rb"\r(?!\n)|(?<!\r)\n")


class LastDots:
    """The mails whose last dot is out, and whose reply is not in."""

    def __init__(self) -> None:
        self.is_closed = False
        self._replies: set[asyncio.Event] = set()

    @contextmanager
    def one_more(self) -> Iterator[None]:
        self._replies.add(reply := asyncio.Event())
        try:
            yield
        finally:
            self._replies.remove(reply)
            reply.set()

    async def wind_down(self) -> None:
        self.is_closed = True
        for reply in list(self._replies):
            await reply.wait()


async def upload(
    line: SMTPProtocol, mail: bytes, reply: asyncio.Task[SMTPResponse], stall_seconds: float
) -> None:
    """All but the last dot. It ends early if the server replies, as one may to a large mail."""
    lines = _BARE_LINE_END.sub(b"\r\n", mail if mail.endswith(b"\n") else mail + b"\n")
    data = re.sub(rb"(?m)^\.", b"..", lines)
    try:
        for start in range(0, len(data), _BLOCK_BYTES):
            if reply.done():
                return
            line.write(data[start : start + _BLOCK_BYTES])
            async with asyncio.timeout(stall_seconds):
                await line._drain_helper()
            await asyncio.sleep(0)  # or a reply, and a lost connection, would go unnoticed
    except (OSError, SMTPServerDisconnected):
        if not reply.done():
            raise
