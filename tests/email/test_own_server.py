"""Who is answered behind the server of docs/mail-server.md."""

import email
import re
import tomllib
from contextlib import contextmanager
from email.utils import formatdate
from uuid import uuid4

import aiosmtplib
import pytest

from tests.email.office import ANN, BO, PASSWORD
from tests.support import postfix
from tests.support.postfix import PARTNER, STRANGER
from tests.support.required import require
from tests.support.running import serving
from tests.support.signing import Key
from tests.support.waiting import eventually
from threadwise import EmailAccount
from threadwise.testing import MemoryStore

pytestmark = pytest.mark.slow

ADVISED = tomllib.loads(re.search(r"```toml\n(.*?)```", postfix.PAGE, re.DOTALL)[1])["email"]
STOCK_OPENDKIM = ("AlwaysAddARHeader yes\n", "RemoveARAll yes\n")
NO_OPENDMARC = (", inet:127.0.0.1:8893",)
PAT, SAM, UNA = "pat@partner.example", "sam@spf-only.example", "una@plain.example"
KEY = Key()


def stamp(sender, server="mx.example.org", claim="dmarc=pass header.from"):
    return f"Authentication-Results: {server}; {claim}={sender.partition('@')[2]}\r\n"


DKIM_PASS = stamp(PAT, claim="dkim=pass header.d")
SPF_PASS = f"Received-SPF: pass (x) identity=mailfrom; envelope-from={PAT}\r\n"
LOGIN = (
    f"Received: from laptop (unknown [192.0.2.1]) (Authenticated sender: {ANN})\r\n"
    "\tby mx.example.org (Postfix) with ESMTPSA id 4D5E6F; Tue, 3 Mar 2026 08:00:00 +0000\r\n"
)


class Post:
    def __init__(self, server, certificates):
        self.server, self.certificates = server, certificates
        self.bot = f"bot{uuid4().hex[:6]}@example.org"
        self.count = 0

    def account(self, **settings):
        here = {
            "address": self.bot,
            "password": PASSWORD,
            "imap_url": f"imaps://127.0.0.1:{self.server.dovecot.tls_port}",
            "smtp_url": f"smtp://127.0.0.1:{self.server.submission_port}",
            "ca_file": str(self.certificates.ca_file),
            "allow": [*ADVISED["allow"], SAM, UNA],
            "fold_window_seconds": 0,
        }
        return EmailAccount(**ADVISED | here | settings)

    async def send(self, subject, sender, above="", *, signed=False, source=STRANGER, login=None):
        mail = (
            f"From: {sender}\r\nTo: {self.bot}\r\nSubject: {subject}\r\nDate: {formatdate()}\r\n"
            f"Message-ID: <{uuid4().hex}@client.example>\r\n\r\n{subject}\r\n"
        ).encode()
        mail = above.encode() + (KEY.sign(mail, sender.partition("@")[2]) if signed else mail)
        port = self.server.submission_port if login else self.server.port
        async with aiosmtplib.SMTP(
            hostname="127.0.0.1", port=port, local_hostname="client.example", start_tls=False
        ) as smtp:
            if login:
                await smtp.starttls(tls_context=self.certificates.for_client)
                await smtp.login(login, PASSWORD)
            else:
                await smtp.execute_command(f"XCLIENT ADDR={source} NAME=client.example".encode())
            await smtp.sendmail(sender, [self.bot], mail)
        self.count += 1
        await eventually(
            lambda: len(self.server.dovecot.mail_files(self.bot)) == self.count, seconds=30
        )


@contextmanager
def running(certificates, without=()):
    require(postfix.is_installed(), postfix.NEEDS)
    with postfix.mail_server(certificates, PASSWORD, KEY, without) as server:
        yield server


@pytest.fixture(scope="module")
def advised(certificates):
    with running(certificates) as server:
        yield server


async def answered(post, mails, **settings):
    """The subjects that reached the agent. Their answers have come back through Postfix."""
    heard = set()

    async def agent(turn):
        heard.add(turn.message.text)
        return "ok"

    def answers():
        users = (ANN, BO, PAT, SAM, UNA)
        files = [file for user in users for file in post.server.dovecot.mail_files(user)]
        mails = [email.message_from_bytes(file.read_bytes()) for file in files]
        return {m["Subject"].removeprefix("Re: ") for m in mails if post.bot in m["From"]}

    async with serving(agent, post.account(**settings), store=MemoryStore()):
        for subject, options in mails.items():
            await post.send(subject, **options)
        await post.send("last", PAT, signed=True)
        await eventually(lambda: "last" in heard and answers() == heard, seconds=30)
    return heard - {"last"}


GENUINE = {
    "signed": {"sender": PAT, "signed": True},
    "signed, no DMARC record": {"sender": UNA, "signed": True},
    "SPF": {"sender": PAT, "source": PARTNER},
    "SPF, no DMARC record": {"sender": SAM, "source": PARTNER},
    "colleague": {"sender": ANN, "login": ANN},
}
FORGED = {
    "From of a partner": {"sender": PAT},
    "From of a colleague": {"sender": ANN},
    "stamp": {"sender": PAT, "above": stamp(PAT)},
    "stamp, no DMARC record": {"sender": UNA, "above": stamp(UNA)},
    "SPF stamp": {"sender": PAT, "above": stamp(PAT, claim="spf=pass smtp.mailfrom")},
    "DKIM stamps": {"sender": PAT, "above": stamp(PAT, "other.example") + DKIM_PASS * 3},
    "DKIM stamp with a comment": {"sender": PAT, "above": DKIM_PASS.replace(";", " (a; b) 1;")},
    "DKIM stamp with a job id": {"sender": PAT, "above": DKIM_PASS.replace(";", "/4A1B2C;")},
    "malformed DKIM stamp": {"sender": PAT, "above": DKIM_PASS.replace("\r", "; x\r")},
    "stamp with a job id": {"sender": PAT, "above": stamp(PAT, "MX.example.org/4A1B2C")},
    "Received-SPF": {"sender": PAT, "above": SPF_PASS},
    "login": {"sender": ANN, "above": LOGIN},
    "Exchange": {"sender": ANN, "above": "X-MS-Exchange-Organization-AuthAs: Internal\r\n"},
}


async def test_the_advised_setup_answers_the_genuine_and_nobody_else(advised, certificates):
    by_a_colleague = {
        "as another colleague": {"sender": BO, "login": ANN},
        "as a partner": {"sender": PAT, "login": ANN, "above": stamp(PAT)},
    }
    mails = GENUINE | FORGED | by_a_colleague
    assert await answered(Post(advised, certificates), mails) == set(GENUINE)


@pytest.mark.parametrize("way_in", ["verify_dkim", "any login", None])
async def test_a_colleague_needs_a_way_in_which_lets_no_forger_in(advised, certificates, way_in):
    settings = {
        "trust_logins": "any" if way_in == "any login" else "off",
        "verify_dkim": ["@example.org"] if way_in == "verify_dkim" else [],
        "dns_server": advised.dns,
    }
    mails = FORGED | {"colleague": GENUINE["colleague"]}
    expected = {"colleague"} if way_in else set()
    assert await answered(Post(advised, certificates), mails, **settings) == expected


@pytest.mark.parametrize(
    ("without", "passes"),
    [
        (STOCK_OPENDKIM + NO_OPENDMARC, {"stamp"}),
        (STOCK_OPENDKIM, set()),
        (NO_OPENDMARC, set()),
        (("SPFIgnoreResults true\n",), {"Received-SPF"}),
    ],
    ids=[
        "stock OpenDKIM alone",
        "stock OpenDKIM and OpenDMARC",
        "advised OpenDKIM alone",
        "stock SPF",
    ],
)
async def test_what_passes_without_the_advised_lines(certificates, without, passes):
    mails = {name: FORGED[name] for name in ("From of a partner", "stamp", "Received-SPF")}
    with running(certificates, without) as server:
        assert await answered(Post(server, certificates), mails) == passes
