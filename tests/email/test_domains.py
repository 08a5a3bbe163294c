import pytest

from tests.domain.desk import BOT, letter, mail_desk, mail_policy
from tests.email.office import ANN, recall
from tests.support.running import serving
from threadwise import EmailAccount
from threadwise.adapters.email.domains import on_the_wire
from threadwise.adapters.email.settings import Server
from threadwise.domain.email.addresses import mailboxes
from threadwise.domain.email.authentication import is_authentic

SPELLINGS = [
    ("straße.example", "xn--strae-oqa.example"),
    ("BÜCHER.Example", "xn--bcher-kva.example"),
    ("bu\u0308cher.example", "xn--bcher-kva.example"),
    ("βόλος.example", "xn--nxasmm1c.example"),
    ("ΒΌΛΟΣ.example", "xn--nxasmq6b.example"),
    ("उदाहरण.भारत", "xn--p1b6ci4b4b3a.xn--h2brj9c"),
    ("نامه\u200cای.example", "xn--mgba3gch31f060k.example"),
]


@pytest.mark.parametrize(("written", "encoded"), SPELLINGS)
def test_both_spellings_of_a_domain_are_one(written, encoded):
    assert [on_the_wire(each.address) for each in mailboxes(f"Jo <jo@{written}>")] == [
        f"jo@{encoded}"
    ]
    sent = mail_desk(address=f"bot@{written}").answer(
        letter(to=(f"bot@{encoded}",), cc=(f"jo@{written}", f"jo@{encoded}"))
    )
    assert (sent["message_id"], sent["cc"]) == (f"<job1.0@{encoded}>", [f"jo@{written}"])
    for one, other in ((written, encoded), (encoded, written)):
        assert mail_policy(allow=f"@{one}").allows(f"jo@{other}")
        assert mail_policy(staff=f"jo@{one}").is_staff(f"jo@{other}")
        assert is_authentic(f"jo@{one}", [f"mx; dkim=pass header.d={other}"], ["mx"])


@pytest.mark.parametrize(
    "pair",
    [
        ("straße.example", "strasse.example"),
        ("βόλος.example", "βόλοσ.example"),
        ("kim.example", "\u212aim.example"),
    ],
)
def test_a_domain_that_looks_alike_is_another(pair):
    for one, other in (pair, pair[::-1]):
        assert not mail_policy(allow=f"@{one}").allows(f"jo@{other}")


def test_a_password_goes_to_the_host_that_was_written():
    assert Server.at("imaps://mail.straße.example").host == "mail.xn--strae-oqa.example"
    with pytest.raises(ValueError, match=r"imap_url.* IDNA 2008"):
        EmailAccount(
            address=BOT,
            password="x",
            imap_url="imaps://☃.example",
            smtp_url="smtps://example.org",
            allow="*",
            sender_authentication="off",
        )


async def test_a_copy_goes_to_the_domain_that_was_written(office, tmp_path):
    async with serving(recall, office.account(), store=tmp_path):
        answer = await office.ask(cc="jo@straße.example")
    assert answer.recipients == [ANN, "jo@xn--strae-oqa.example"]
    assert b"Cc: jo@xn--strae-oqa.example\r\n" in answer.raw
