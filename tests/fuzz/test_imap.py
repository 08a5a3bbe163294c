"""IMAP responses, from the bytes on the wire."""

import asyncio
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.strategies import LONG_NUMBER, cut_up, soup
from threadwise.adapters.email import responses
from threadwise.adapters.email.imap import Imap, quoted
from threadwise.ports.transport import TransportError

# fmt: off
wire = soup(
    b"\r\n", b"\r\n* ", b" ", b"(", b")", b'"', b"\\", b"1 FETCH (", b"UID 7 ", b"RFC822.SIZE 3 ", b"UID ",
    b"X-GM-THRID ", b"BODY[] ", b"{3}\r\n", b"{0}\r\n", b"{", b"}\r\n", b"NIL", b'INTERNALDATE "', b"1-Jan-2024 ",
    b"31-Feb-0 ", b'10:00:00 +0000"', b'99:99 +9999"', b"SEARCH 1 2", b"3 EXISTS", b"BYE", b"+ ", b"TAG OK ",
    b"TAG NO ", b"X1 OK", b'LIST (\\Sent) "/" ', b"Sent", b"\0", LONG_NUMBER.encode(),
    max_size=20,
)
# fmt: on


class Line:
    """In place of a socket. asyncio closes one whose protocol raises, but logs it as fatal."""

    def __init__(self, protocol):
        self.protocol, self.is_open = protocol, True

    def write(self, data):
        pass

    def abort(self):
        if self.is_open:
            self.is_open = False
            self.protocol.connection_lost(None)


async def response_to(name, chunks):
    imap = Imap(60)
    protocol = imap._protocol
    protocol.connection_made(line := Line(protocol))
    protocol.state, protocol.new_tag = "SELECTED", lambda: "TAG"
    command = asyncio.create_task(imap.command(name, "1"))
    await asyncio.sleep(0)
    for chunk in chunks:
        if line.is_open:
            protocol.data_received(chunk)
    line.abort()
    return await command


@given(st.sampled_from(["FETCH", "SEARCH", "LIST", "EXAMINE"]), wire)
def test_any_response_is_read_or_is_a_transport_error(name, data):
    with suppress(TransportError):
        lines = asyncio.run(response_to(name, [b"* %b\r\nTAG OK done\r\n" % data]))
        assert all(0 <= item.uid < 10**20 for item in responses.fetched(lines))
        assert all(0 <= uid < 10**20 for uid in responses.uids(lines))
        assert not {*"\0\r\n"} & {*quoted(responses.special_mailbox("Sent", lines) or "")}


@given(st.lists(wire, max_size=3), st.booleans(), st.data())
def test_a_mail_cannot_pass_for_the_servers_words_however_it_is_cut(mails, uid_is_last, data):
    stream = b""
    for uid, mail in enumerate(mails, start=1):
        items = [
            b"UID %d RFC822.SIZE %d" % (uid, len(mail)),
            b"BODY[] {%d}\r\n%b" % (len(mail), mail),
        ]
        stream += b"* %d FETCH (%b)\r\n" % (uid, b" ".join(items[:: -1 if uid_is_last else 1]))
    lines = asyncio.run(response_to("FETCH", data.draw(cut_up(stream + b"TAG OK done\r\n"))))
    assert [(item.uid, item.data) for item in responses.fetched(lines)] == [*enumerate(mails, 1)]
