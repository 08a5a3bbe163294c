"""One IMAP connection, and the only module that knows aioimaplib.

It adds what that library lacks: STARTTLS, noticing a lost connection, a deadline on every command,
an EXISTS that arrives during another command, and the reply to a refused XOAUTH2 token.
"""

import asyncio
import logging
import re
import ssl
from base64 import b64encode
from contextlib import suppress
from typing import Any

from aioimaplib import aioimaplib

from threadwise.adapters.email.settings import Server
from threadwise.domain.email.refusals import imap_refusal_passes
from threadwise.domain.inputs.text import one_line
from threadwise.ports.transport import AccountRefused, TransportError

# At DEBUG it logs tokens and whole mails.
logging.getLogger(aioimaplib.__name__).setLevel(logging.WARNING)

Lines = list[bytes | bytearray]
"""A response. Literals are the bytearrays."""

_EXISTS = re.compile(rb"\* \d+ EXISTS", re.IGNORECASE)
_BY_UID = ("SEARCH", "FETCH", "STORE", "EXPUNGE")
_MAX_LINE_BYTES = 16 * 2**20


class Refusal(TransportError):
    """The server said NO or BAD. The connection is still good."""

    @property
    def is_temporary(self) -> bool:
        return imap_refusal_passes(str(self))


class _Fetch(aioimaplib.FetchCommand):  # type: ignore[misc]
    """The library reads the whole response again after each line, to see whether it is complete."""

    _open_parentheses = 0

    def append_to_resp(self, line: bytes | bytearray, result: str = "Pending") -> None:
        if isinstance(line, bytes):
            before = 0 if self.FETCH_MESSAGE_DATA_RE.match(line) else self._open_parentheses
            self._open_parentheses = before + line.count(b"(") - line.count(b")")
        super().append_to_resp(line, result)

    def wait_data(self) -> bool:
        return self._open_parentheses != 0 or bool(self.wait_literal_data())


class _Protocol(aioimaplib.IMAP4ClientProtocol):  # type: ignore[misc]
    state: str

    def __init__(self) -> None:
        super().__init__(asyncio.get_running_loop())
        self.greeting = aioimaplib.Command("NOOP", "greeting")
        self.news = asyncio.Event()
        self.go_ahead = asyncio.Event()
        self.sasl_response = b""
        self.unfinished_line = bytearray()
        self.is_lost = False
        self._why_lost = b"the connection was closed"

    def data_received(self, data: bytes) -> None:
        try:
            self._parse(data)
        except (aioimaplib.AioImapException, ValueError):
            self._hang_up(b"the server's response is malformed")

    def _parse(self, data: bytes) -> None:
        """The library gets a line at a time: it recurses for each, and copies an unfinished one."""
        position = 0
        while position < len(data):
            command = self.current_command
            if command and command.wait_literal_data():
                end = position + command._expected_size - len(command._resp_literal_data)
                command.append_literal_data(data[position:end])
            else:
                end = data.find(b"\n", position) + 1 or len(data)
                self.unfinished_line += data[position:end]
                if len(self.unfinished_line) > _MAX_LINE_BYTES:
                    return self._hang_up(b"a line of the server's response is too long")
                if self.unfinished_line.endswith(b"\r\n"):
                    line, self.unfinished_line = bytes(self.unfinished_line), bytearray()
                    super().data_received(line)
            position = end
        return None

    def _hang_up(self, why: bytes) -> None:
        self._why_lost = why
        self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_lost = True
        for command in (
            self.greeting,
            self.pending_sync_command,
            *self.pending_async_commands.values(),
        ):
            if command:
                command.close(self._why_lost, "LOST")
        self.news.set()
        self.go_ahead.set()

    def _handle_line(self, line: bytes, current_command: Any) -> Any:
        if self.state == aioimaplib.CONNECTED:
            self.state = aioimaplib.NONAUTH
            return self.greeting.close(line, "OK" if line.upper().startswith(b"* OK") else "NO")
        if _EXISTS.match(line):
            self.news.set()
        if current_command is None and line.startswith(b"+") and self.pending_sync_command:
            self.go_ahead.set()
            if self.pending_sync_command.name == "AUTHENTICATE":
                # The second challenge is an error report, which wants an empty line.
                response, self.sasl_response = self.sasl_response, b""
                return self.transport.write(response + b"\r\n")
        return super()._handle_line(line, current_command)


class Imap:
    """Commands run one at a time. After any error but a `Refusal` the connection is closed."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout = timeout_seconds
        self._protocol = _Protocol()
        self._lock = asyncio.Lock()
        self._idling: asyncio.Task[Any] | None = None
        self.capabilities: set[str] = set()

    async def open(self, server: Server, tls: ssl.SSLContext, *, allow_cleartext: bool) -> None:
        loop, protocol = asyncio.get_running_loop(), self._protocol
        try:
            async with asyncio.timeout(self._timeout):
                await loop.create_connection(
                    lambda: protocol,
                    server.host,
                    server.port,
                    ssl=tls if server.implicit_tls else None,
                )
                await protocol.greeting.wait()
                _check(protocol.greeting.response, "the greeting")
                await self._read_capabilities()
                if server.implicit_tls or (allow_cleartext and "STARTTLS" not in self.capabilities):
                    return
                if "STARTTLS" not in self.capabilities:
                    raise AccountRefused("the IMAP server offers no STARTTLS; see allow_cleartext")
                await self.command("STARTTLS")
                protocol.unfinished_line.clear()  # anyone could have sent that
                protocol.transport = await loop.start_tls(
                    protocol.transport, protocol, tls, server_hostname=server.host
                )
                await self._read_capabilities()
        except ssl.SSLCertVerificationError as error:
            raise AccountRefused(
                f"the IMAP server's certificate is not trusted: {error.verify_message}; see ca_file"
            ) from None
        except OSError as error:
            raise TransportError(
                f"cannot reach {server.host}:{server.port}: {str(error) or 'no answer'}"
            ) from None

    async def log_in(
        self, user: str, *, password: str | None = None, token: str | None = None
    ) -> None:
        if password and f"{user}{password}".isascii() and "LOGINDISABLED" not in self.capabilities:
            await self.command("LOGIN", quoted(user), quoted(password))
        else:
            response = f"user={user}\1auth=Bearer {token}\1\1" if token else f"\0{user}\0{password}"
            self._protocol.sasl_response = b64encode(response.encode())
            await self.command("AUTHENTICATE", "XOAUTH2" if token else "PLAIN")
        self._protocol.state = aioimaplib.SELECTED  # the server keeps the state well enough
        await self._read_capabilities()

    async def command(self, name: str, *arguments: str, literal: bytes | None = None) -> Lines:
        """Those that name mails go by UID."""
        kind = _Fetch if name == "FETCH" else aioimaplib.Command
        head = [] if name == "FETCH" else [name]
        options: dict[str, Any] = {"prefix": "UID" if name in _BY_UID else None}
        async with self._lock:
            await self._stop_idling()
            if literal is not None:
                self._protocol.literal_data = literal
                arguments += (f"{{{len(literal)}}}",)
            # The library restarts this timer whenever data comes; an upload gets time for its size.
            options["timeout"] = self._timeout + len(literal or b"") / 100_000
            return await self._execute(kind(*head, self._protocol.new_tag(), *arguments, **options))

    def take_news(self) -> bool:
        """Whether mail was announced since the last call."""
        had_news = self._protocol.news.is_set()
        self._protocol.news.clear()
        return had_news

    async def wait_for_news(self, seconds: float) -> None:
        """Returns on new mail, on a lost connection, or when another command needs the line."""
        protocol = self._protocol
        async with self._lock:
            if "IDLE" in self.capabilities and not protocol.news.is_set():
                protocol.go_ahead.clear()
                self._idling = asyncio.create_task(
                    self._execute(aioimaplib.Command("IDLE", protocol.new_tag()))
                )
                self._idling.add_done_callback(self._idle_ended)
                await self._in_time(protocol.go_ahead.wait())
        with suppress(TimeoutError):
            async with asyncio.timeout(
                seconds
            ):  # Python 3.11's wait_for can swallow a cancellation
                await protocol.news.wait()

    @property
    def is_lost(self) -> bool:
        return self._protocol.is_lost

    def close(self) -> None:
        if self._protocol.transport:
            self._protocol.transport.abort()

    def _idle_ended(self, idling: asyncio.Task[Any]) -> None:
        if not idling.cancelled() and isinstance(idling.exception(), Refusal):
            self.capabilities.discard("IDLE")
        self._protocol.go_ahead.set()
        self._protocol.news.set()

    async def _stop_idling(self) -> None:
        idling, self._idling = self._idling, None
        if idling and not idling.done():
            self._protocol.idle_done()
            await self._in_time(idling)

    async def _in_time(self, awaitable: Any) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await awaitable
        except TimeoutError:
            self.close()
            raise TransportError("the IMAP server stopped answering") from None

    async def _execute(self, command: Any) -> Lines:
        if self._protocol.is_lost:
            raise TransportError("the IMAP connection was closed")
        try:
            response = await self._protocol.execute(command)
        except aioimaplib.AioImapException:  # its text would repeat the command, password and all
            self.close()
            raise TransportError(f"the IMAP server did not answer {command.name}") from None
        return _check(response, command.name)

    async def _read_capabilities(self) -> None:
        lines = await self.command("CAPABILITY")
        self.capabilities = set(b" ".join(lines[:-1]).decode(errors="replace").upper().split())


def quoted(text: str) -> str:
    return str(aioimaplib.quoted(text))


def _check(response: Any, what: str) -> Lines:
    if response.result != "OK":
        failure = TransportError if response.result == "LOST" else Refusal
        # The reason may stand in a line of its own. A literal is a mail's words.
        said = (line for line in response.lines[:-1] if isinstance(line, bytes))
        alerts = [line for line in said if line.upper().startswith((b"NO ", b"BAD ", b"BYE "))]
        words = b" ".join([*alerts, response.lines[-1]]).decode(errors="replace")
        raise failure(f"IMAP {what}: {one_line(words, 300)}")
    return list(response.lines)
