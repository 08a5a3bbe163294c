"""Websocket connections as the server remembers them, which is for longer than their sockets."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from attrs import Factory, define

from threadwise.testing.servers.mattermost.records import User
from threadwise.testing.servers.mattermost.wire import VERSION, Json, encode, new_id

MAX_QUEUED = 256
MAX_REPLAYED = 128
FORGET_AFTER_SECONDS = 300


def event(name: str, data: Json, **broadcast: object) -> str:
    """An event without its end, because each connection gives it a number of its own."""
    scope = {"omit_users": None, "user_id": "", "channel_id": "", "team_id": ""} | broadcast
    return encode({"event": name, "data": data, "broadcast": scope})[:-1]


def abort(transport: asyncio.Transport) -> None:
    with suppress(AttributeError):  # Python 3.11.2 raises it for TLS that was closed twice
        transport.abort()


@define(eq=False)
class Link:
    """One socket. It has no connection until it is authenticated."""

    transport: asyncio.Transport
    connection: "Connection | None" = None
    silent: bool = False
    logged_out: bool = False
    """For good: the server forgets a socket's token the first time that it is no good."""
    wake: asyncio.Event = Factory(asyncio.Event)


@define(eq=False)
class Connection:
    user: User
    id: str = Factory(new_id)
    seq: int = 0
    link: Link | None = None
    cut_at: float = 0
    # Each text, and whether it is an event that still needs its number.
    queued: deque[tuple[str, bool]] = Factory(deque)
    written: deque[tuple[int, str]] = Factory(lambda: deque(maxlen=MAX_REPLAYED))

    def number(self, unfinished: str) -> str:
        text = f'{unfinished},"seq":{self.seq}}}'
        self.written.append((self.seq, text))
        self.seq += 1
        return text

    def hello(self) -> str:
        data = {"connection_id": self.id, "server_version": VERSION, "server_hostname": "stand-in"}
        return self.number(event("hello", data, user_id=self.user.id))


class Hub:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._connections: defaultdict[str, list[Connection]] = defaultdict(list)
        self.links: set[Link] = set()

    def connect(self, link: Link, user: User) -> list[str]:
        """Start a connection on the socket, and return what to write first."""
        connection = link.connection = Connection(user, link=link)
        self._connections[user.id].append(connection)
        return [connection.hello()]

    def resume(self, link: Link, user: User, connection_id: str, seq: int) -> list[str]:
        """Like `connect`, but carry on with an earlier connection if its socket is known dead."""
        self._forget_idle(user)
        dead = (c for c in self._connections[user.id] if c.id == connection_id and not c.link)
        if (connection := next(dead, None)) is None:
            return self.connect(link, user)
        link.connection, connection.link = connection, link
        written = connection.written
        if seq == 0:
            # The server takes 0 for "nothing to check": no replay, no hello, and it counts anew.
            connection.seq = 0
            written.clear()
            return []
        if written[0][0] <= seq <= connection.seq if written else seq == connection.seq:
            return [text for number, text in written if number >= seq]
        # What was queued but never written still follows the new hello.
        connection.id, connection.seq = new_id(), 0
        written.clear()
        return [connection.hello()]

    def cut(self, link: Link) -> None:
        self.links.discard(link)
        abort(link.transport)
        if connection := link.connection:
            connection.link, connection.cut_at, link.connection = None, self._now(), None

    def publish(self, users: Iterable[User], unfinished: str, *, expendable: bool = False) -> None:
        for user in users:
            if user.revoked or not self._connections.get(user.id):
                continue
            self._forget_idle(user)
            for connection in tuple(self._connections[user.id]):
                if connection.link and connection.link.logged_out:
                    continue
                if not expendable or len(connection.queued) < MAX_QUEUED // 2:
                    self._queue(connection, unfinished, is_event=True)

    def reply(self, connection: Connection, body: Json) -> None:
        self._queue(connection, encode(body), is_event=False)

    def reset(self) -> None:
        for link in tuple(self.links):
            self.cut(link)
        self._connections.clear()

    def _queue(self, connection: Connection, text: str, *, is_event: bool) -> None:
        if len(connection.queued) == MAX_QUEUED:
            self._connections[connection.user.id].remove(connection)
            if connection.link:
                self.cut(connection.link)
            return
        connection.queued.append((text, is_event))
        if connection.link:
            connection.link.wake.set()

    def _forget_idle(self, user: User) -> None:
        oldest = self._now() - FORGET_AFTER_SECONDS
        connections = self._connections[user.id]
        connections[:] = [c for c in connections if c.link or c.cut_at > oldest]
