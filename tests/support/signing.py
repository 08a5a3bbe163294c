"""A DKIM key, and a DNS server on loopback that can publish it or fail."""

import asyncio
from base64 import b64encode
from contextlib import asynccontextmanager

import dkim
import dns.message
import dns.rcode
import dns.rrset
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

SELECTOR = "mail"


class Key:
    def __init__(self):
        key = rsa.generate_private_key(65537, 2048)
        self.pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        record = f"v=DKIM1; k=rsa; p={b64encode(public).decode()}"
        self.strings = [f'"{record[:200]}"', f'"{record[200:]}"']

    def sign(self, mail, domain="example.org", selector=SELECTOR, **options):
        return dkim.sign(mail, selector.encode(), domain.encode(), self.pem, **options) + mail


class Dns(asyncio.DatagramProtocol):
    def __init__(self, records):
        self.records, self.is_failing, self.asked = records, False, []

    def connection_made(self, transport):
        self._transport = transport
        self.address = "{}:{}".format(*transport.get_extra_info("sockname"))

    def datagram_received(self, data, sender):
        response = dns.message.make_response(query := dns.message.from_wire(data))
        self.asked.append(name := query.question[0].name.to_text())
        if self.is_failing:
            response.set_rcode(dns.rcode.SERVFAIL)
        elif record := self.records.get(name):
            response.answer.append(dns.rrset.from_text(name, 0, "IN", "TXT", record))
        else:
            response.set_rcode(dns.rcode.NXDOMAIN)
        self._transport.sendto(response.to_wire(), sender)


@asynccontextmanager
async def publishing(key, *domains):
    records = {f"{SELECTOR}._domainkey.{domain}.": " ".join(key.strings) for domain in domains}
    transport, server = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Dns(records), local_addr=("127.0.0.1", 0)
    )
    try:
        yield server
    finally:
        transport.close()
