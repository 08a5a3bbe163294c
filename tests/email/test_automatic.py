import email
import email.policy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadwise.adapters.email.body import parse
from threadwise.domain.email.automatic import automatic_kind
from threadwise.domain.email.bounces import MAX_BOUNCED_IDS, bounced_message_ids

ANN = "From: Ann <ann@example.org>\n"
POSTMASTER = "From: postmaster@example.org\n"
DAEMON = "From: MAILER-DAEMON@example.org\n"
REPLYING = "In-Reply-To: <sent@example.com>\n"


def readings(text):
    raw = text.encode()
    return [
        parse(raw),
        email.message_from_bytes(raw),
        email.message_from_bytes(raw, policy=email.policy.default),
    ]


def notification(action):
    return (
        f"{DAEMON}Message-ID: <own@example.org>\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        "--b\n\nNews of your mail.\n"
        "--b\nContent-Type: message/delivery-status\n\n"
        f"Reporting-MTA: dns; example.org\n\nFinal-Recipient: rfc822; x@example.org\nAction: {action}\n"
        "--b\nContent-Type: message/rfc822\n\nMessage-ID:\n <sent@example.com>\n\nHello\n--b--\n"
    )


@pytest.mark.parametrize(
    ("mail", "kind"),
    [
        (notification("failed"), "bounce"),
        (notification("delayed"), "report"),
        (DAEMON, "bounce"),
        ("From: <>\n", "bounce"),
        (DAEMON + "Auto-Submitted: auto-replied\n", "bounce"),
        (DAEMON + "Subject: Delayed Mail (still being retried)\n", "report"),
        (POSTMASTER + "Subject: Unzustellbar: Angebot\n", "bounce"),
        (POSTMASTER + "Return-Path: <>\n", "bounce"),
        (POSTMASTER + "\nDelivery to the following recipient failed.", "bounce"),
        (ANN + "AUTO-SUBMITTED: Auto-Generated (cron)\n", "auto_reply"),
        (ANN + "Return-Path: <>\nSubject: Re: Offer\n", "auto_reply"),
        (ANN + "X-Autoreply: yes\nSubject: Re: Offer\n", "auto_reply"),
        (ANN + "Precedence: auto_reply\n", "auto_reply"),
        (ANN + REPLYING + "Subject: =?utf-8?q?R=C3=A9ponse_automatique_:?= Offre\n", "auto_reply"),
        (ANN + "Content-Type: multipart/report; report-type=disposition-notification\n", "report"),
        (
            ANN
            + "Subject: Fw: Sale\nContent-Type: multipart/report; report-type=feedback-report\n",
            "report",
        ),
        (ANN + "Subject: Report Domain: example.com Submitter: example.org\n", "report"),
    ],
)
def test_machines(mail, kind):
    assert [automatic_kind(message) for message in readings(mail)] == [kind] * 3


@pytest.mark.parametrize(
    "mail",
    [
        "",
        ANN + "Auto-Submitted: No (typed)\nX-Autoreply: yes\n",
        ANN + "Precedence: bulk\nList-Id: <help.example.org>\n",
        ANN + "X-Auto-Response-Suppress: All\n",
        ANN + REPLYING + "Subject: Re: Out of office\n",
        ANN + REPLYING + "Subject: AW: Automatische Antwort: Angebot\n",
        ANN + "Subject: Out of office: who covers for me?\n",
        ANN + "Subject: Undeliverable: what does it mean?\n",
        ANN + "Subject: Fwd: failure notice\nX-Failed-Recipients: x@example.org\n",
        notification("failed").replace(DAEMON, ANN + "Subject: Fwd: Returned mail: unknown\n"),
        POSTMASTER + "Subject: Delivery failure yesterday\n\nI saw 550 5.1.1 in the log.",
        POSTMASTER + REPLYING + "Subject: Re: Undeliverable: Offer\n",
        'From: "Mailer-Daemon <>" <ann@example.org>\n',
        'From: a@[\nCc: "\nMessage-ID: <\nContent-Type: text/plain; name\n',
    ],
)
def test_people(mail):
    assert [automatic_kind(message) for message in readings(mail)] == [None] * 3


@pytest.mark.parametrize(
    "mail",
    [
        notification("failed"),
        notification("failed").replace("message/rfc822", "text/rfc822-headers"),
        DAEMON + "\nIt did not arrive.\n\n> Message-Id: <sent@example.com>\n",
        DAEMON + REPLYING,
        DAEMON + "References: <arrived@example.com> <sent@example.com>\n",
    ],
)
def test_a_bounce_names_its_mail(mail):
    for message in readings(mail):
        assert bounced_message_ids(message) == ("<sent@example.com>",)


def test_bounced_ids_are_bounded():
    text = "".join(f"Message-ID: <{n}@example.com>\n" for n in range(500))
    assert len(bounced_message_ids(parse(f"{DAEMON}\n{text}".encode()))) == MAX_BOUNCED_IDS


@given(st.integers(0, 400), st.binary(max_size=20))
def test_damage_never_raises(position, noise):
    raw = notification("failed").encode()
    raw = raw[:position] + noise + raw[position:]
    for message in (parse(raw), email.message_from_bytes(raw)):
        automatic_kind(message)
        bounced_message_ids(message)
