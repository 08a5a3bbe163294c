"""A stand-in for a hosted provider's moods, in front of a real Dovecot."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

from tests.support.proxy import Proxy


@asynccontextmanager
async def moody_imap(dovecot, answer):
    """Yields account settings. `answer(command)` gives a reply, or None to let Dovecot give it."""

    async def serve(client_reader, client):
        server_reader, server = await asyncio.open_connection("127.0.0.1", dovecot.port)

        async def to_client():
            with suppress(OSError):
                async for line in server_reader:
                    client.write(re.sub(rb" STARTTLS\b", b"", line))
            client.close()

        responses = asyncio.create_task(to_client())
        try:
            with suppress(OSError):
                async for line in client_reader:
                    tag, _, command = line.decode().partition(" ")
                    if reply := answer(command):
                        client.write(f"{reply.replace('TAG', tag)}\r\n".encode())
                    else:
                        server.write(line)
        finally:
            responses.cancel()
            server.close()
            client.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as front:
        port = front.sockets[0].getsockname()[1]
        yield {"imap_url": f"imap://127.0.0.1:{port}", "allow_cleartext": True, "save_sent": False}


@asynccontextmanager
async def plain_imap(dovecot):
    """Yields a proxy that can read the commands, and the settings to go through it."""
    async with moody_imap(dovecot, lambda command: None) as plain:
        async with Proxy(int(plain["imap_url"].rpartition(":")[2])) as proxy:
            yield proxy, plain | {"imap_url": f"imap://127.0.0.1:{proxy.port}"}
