"""A TCP proxy on loopback that goes wrong on request."""

import asyncio
from contextlib import contextmanager, suppress

_UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy:
    def __init__(self, port):
        self.target = port
        self._writers = set()
        self.connections = 0
        self.lose_response_to = None
        """Bytes to watch for in a request: the server gets it, and the client is cut off."""
        self.lost = 0
        self.unavailable_for = None
        """Bytes to watch for in an HTTP request: it is answered 503, and the server gets nothing."""
        self.turned_away = 0
        self.on_response = lambda data: None
        self.held = 0
        """The connections that hang just now."""
        self._hangs_at = None
        self._refuses = False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        for writer in self._writers:
            writer.close()

    @contextmanager
    def refusing(self):
        self._refuses = True
        self.cut()
        try:
            yield
        finally:
            self._refuses = False

    @contextmanager
    def hanging(self, at=b""):
        """A connection, old or new, stands still once it carries these bytes. In the end it goes on."""
        self._hangs_at = at
        try:
            yield
        finally:
            self._hangs_at = None

    async def _hang(self, data):
        self.held += 1
        while self._hangs_at is not None and self._hangs_at in data:
            await asyncio.sleep(0.05)
        self.held -= 1

    def go_silent(self):
        """Today's connections stay open and pass nothing on. New ones work."""
        for writer in self._writers:
            writer.write = lambda data: None

    async def _connect(self, client_reader, client):
        if self._refuses:
            return client.close()
        doomed = False

        def to_server(data):
            nonlocal doomed
            if self.unavailable_for and self.unavailable_for in data:
                self.turned_away += 1
                client.write(_UNAVAILABLE)
                return
            if self.lose_response_to and self.lose_response_to in data:
                self.lose_response_to, doomed = None, True
            server.write(data)

        def to_client(data):
            self.on_response(data)
            self.lost += doomed
            client.close() if doomed else client.write(data)

        async def pump(reader, write):
            with suppress(OSError):
                while data := await reader.read(2**16):
                    await self._hang(data)
                    write(data)
            client.close()
            server.close()

        try:
            server_reader, server = await asyncio.open_connection("127.0.0.1", self.target)
        except OSError:
            return client.close()
        self._writers |= {client, server}
        self.connections += 1
        await asyncio.gather(pump(client_reader, to_server), pump(server_reader, to_client))
        return None
