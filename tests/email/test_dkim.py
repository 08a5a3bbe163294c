"""Signatures that the gateway verifies itself, against a DNS server on loopback."""

import asyncio
from base64 import b64encode

import dkim
import pytest
from nacl.signing import SigningKey

from tests.email.office import text
from tests.support.running import serving
from tests.support.signing import Key, publishing
from tests.support.waiting import eventually
from threadwise.adapters.email.dkim import DnsFailed, verified_signer
from threadwise.adapters.email.reading import read
from threadwise.adapters.email.settings import EmailSettings
from threadwise.testing import MemoryStore

KEY = Key()
MAIL = b"From: ann@example.org\r\nSubject: Plan\r\n\r\nPay  10.  \r\n"


@pytest.fixture
async def dns():
    async with publishing(KEY, "example.org") as server:
        yield server


async def signer(raw, dns):
    return await asyncio.to_thread(verified_signer, raw, read(raw).dkim_signatures, dns.address)


@pytest.mark.parametrize("form", [b"simple", b"relaxed"])
async def test_a_signature_holds_for_the_mail_as_it_was_signed(dns, form):
    signed = KEY.sign(MAIL, canonicalize=(form, form))
    for genuine in (signed, signed.replace(b"\r\n", b"\n"), KEY.sign(signed, selector="gone")):
        assert await signer(genuine, dns) == "example.org"
    for changed in (
        signed.replace(b"10", b"99"),
        signed.replace(b"ann@", b"bo@"),
        b"Subject: Other\r\n" + signed,
        signed.replace(b"Plan\r\n", b"Plan\r\nFrom now on pay 99\r\n"),
        b"X: "
        + signed.partition(b"\r\nFrom:")[0].replace(b"\r\n", b"")
        + b"\rFrom: ann@example.org\r\rPay 99\r\n"
        + signed,
        signed.replace(b" b=", b" b=!"),
        KEY.sign(MAIL, length=True) + b"And 99.\r\n",
    ):
        assert await signer(changed, dns) is None


async def test_an_ed25519_signature(dns):
    key = SigningKey.generate()
    dns.records["ed._domainkey.example.org."] = (
        f'"k=ed25519; p={b64encode(bytes(key.verify_key)).decode()}"'
    )
    header = dkim.sign(
        MAIL, b"ed", b"example.org", b64encode(bytes(key)), signature_algorithm=b"ed25519-sha256"
    )
    assert await signer(header + MAIL, dns) == "example.org"


@pytest.mark.parametrize(
    "record", [None, '"v=DKIM1; p="', '"p=AAAA"', '"k=x; p=\\255"', '"v=spf1"']
)
async def test_a_missing_or_revoked_key_is_final_and_a_failure_of_dns_is_not(dns, record):
    dns.records = {"mail._domainkey.example.org.": record}
    assert await signer(KEY.sign(MAIL), dns) is None
    dns.is_failing = True
    with pytest.raises(DnsFailed, match=r"mail\._domainkey\.example\.org"):
        await signer(KEY.sign(MAIL), dns)


async def test_mail_waits_out_a_failure_of_dns_and_a_restart_and_holds_up_no_other(office, dns):
    async def echo(turn):
        return turn.message.text

    account = office.account(verify_dkim=["@example.org"], dns_server=dns.address)
    store, dns.is_failing = MemoryStore(), True
    signed = KEY.sign(office.write("signed", authentication_results=None))
    async with serving(echo, account, store=store):
        await office.deliver(signed.replace(b"\nsigned", b"\nforged"), signed)
        await eventually(lambda: dns.asked)
        assert text(await office.ask("stamped")) == "stamped"
    dns.is_failing = False
    async with serving(echo, account, store=store):
        assert list(map(text, await office.sent(2))) == ["stamped", "signed"]


@pytest.mark.parametrize("server", ["dns.example.org", "::1", "127.0.0.1:x", ""])
def test_a_dns_server_is_an_address(server):
    assert [key for key, _ in EmailSettings.faults({"dns_server": server})] == ["dns_server"]
