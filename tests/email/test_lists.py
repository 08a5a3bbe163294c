"""Who wrote a mail that came through a list or a group: from its bytes to the verdict."""

import pytest

from tests.domain.desk import ANN, BO, BOT, CY, mail_desk
from tests.email.test_senders import EVE, TEAM, mail
from threadwise.domain.email.admission import admit, is_from_staff
from threadwise.domain.email.facts import from_facts
from threadwise.domain.email.policy import EmailPolicy

STRICT = {
    "allow": "@example.org",
    "allow_lists": ("team.example.org", "dev.example.co.uk"),
    "sender_authentication": "required",
    "trusted_authserv_ids": "mx",
}


def signed_by(domain):
    return f"mx; dkim=pass header.d={domain}"


def post(**headers):
    usual = {
        "sender": f"\"'Ann' via Team\" <{TEAM}>",
        "to": TEAM,
        "list_id": "Team <team.example.org>",
        "authentication_results": signed_by("example.org"),
    }
    return mail(**usual | headers)


MAILMAN = {"x_mailman_version": "2.1.39"}


@pytest.mark.parametrize(
    "headers",
    [
        {"x_original_sender": ANN, "reply_to": TEAM},
        {"x_original_from": f"Ann <{ANN}>", "x_original_sender": ANN, "reply_to": EVE},
        {"x_original_sender": ANN, "x_original_authentication_results": signed_by("example.org")},
        {"reply_to": ANN},
        MAILMAN | {"reply_to": f"{EVE}, {ANN}", "cc": CY},
        MAILMAN | {"reply_to": TEAM, "cc": f"{CY}, {ANN}"},
        {
            "sender": f"Ann über Team <{TEAM}>",
            "x_mailfrom": "srs0@relay.example",
            "reply_to": f"Ann <{ANN}>",
        },
        {"sender": "Ann via example.org <ann=example.org@example.org>"},
    ],
)
def test_the_author_that_a_list_names_is_the_sender(headers):
    desk = mail_desk(**STRICT | {"allow": (ANN, TEAM), "aliases": TEAM, "reply_all": False})
    routed = desk.receive(post(**headers))
    (ask,) = routed.effects
    assert (routed.sender, ask.request.message.sender_name) == (ANN, "Ann")
    assert (routed.session, ask.address["reply"]["to"]) == (f"email/thread/{ANN}/<2@x>", (ANN,))
    assert admit(from_facts(routed.sender, routed.facts), desk.rules.policy) == routed.decision


def test_an_answer_goes_to_the_author_though_the_list_asks_for_replies():
    sent = mail_desk(**STRICT).answer(post(x_original_sender=ANN, reply_to=TEAM, cc=BOT))
    assert (sent["to"], sent["cc"]) == ([ANN], [TEAM])


BY_EVE = {"x_original_sender": ANN, "authentication_results": signed_by("example.net")}


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"x_original_sender": EVE}, "sender_not_allowed"),
        ({"x_original_sender": EVE, "reply_to": ANN}, "sender_not_allowed"),
        (MAILMAN | {"reply_to": f"{ANN}, {EVE}", "x_mailfrom": ANN}, "sender_not_allowed"),
        # Sent straight to the bot.
        (BY_EVE, "not_authenticated"),
        (BY_EVE | {"sender": f"Ann via Team <{EVE}>"}, "sender_not_allowed"),
        (BY_EVE | {"sender": EVE, "list_post": f"<mailto:{EVE}>"}, "list_mail"),
        (BY_EVE | {"sender": "team@example.net", "list_id": "<team.example.net>"}, "list_mail"),
        ({"sender": f"Ann via Team <{BO}>", "x_original_sender": ANN}, "list_mail"),
        (
            BY_EVE
            | {"sender": "dev.example@co.uk", "list_id": "<dev.example.co.uk>"}
            | {"authentication_results": signed_by("eve.co.uk")},
            "not_authenticated",
        ),
        # Sent through the list, which hands on what it does not write itself.
        (MAILMAN | {"x_original_from": ANN, "reply_to": EVE}, "unclear_sender"),
        (MAILMAN | {"x_original_sender": EVE, "reply_to": ANN}, "unclear_sender"),
        (MAILMAN | {"reply_to": f"{TEAM}, {ANN}", "cc": EVE}, "unclear_sender"),
        (
            {"x_original_sender": ANN, "x_original_authentication_results": "g; spf=fail"},
            "not_authenticated",
        ),
        # Through a list that hides its authors.
        ({"sender": TEAM, "reply_to": ANN}, "unclear_sender"),
        (MAILMAN | {"sender": TEAM, "reply_to": TEAM, "cc": ANN}, "unclear_sender"),
    ],
)
def test_an_outsider_passes_neither_as_the_list_nor_as_another_author(headers, reason):
    desk = mail_desk(**STRICT, staff="@example.org")
    assert desk.receive(post(**headers)).decision.reason == reason
    assert not is_from_staff(post(**headers), desk.rules.policy)


def test_a_list_with_another_address_or_without_authors_is_admitted_by_name():
    other = post(sender="Ann via Team <no-reply@example.org>", x_original_sender=ANN)
    desk = mail_desk(**STRICT | {"allow_lists": ("team.example.org", "no-reply@example.org")})
    assert desk.receive(other).session == f"email/thread/{ANN}/<2@x>"
    desk = mail_desk(**STRICT | {"allow": TEAM}, staff="@example.org")
    assert desk.receive(post(sender=TEAM, cc=EVE)).decision.reason == "direct"


@pytest.mark.parametrize(
    "headers",
    [
        {"sender": "Eve über Team <all@example.org>", "x_original_from": EVE},
        {"sender": "Eve via Sales <sales@example.org>", "x_original_from": EVE, "list_id": None},
        {"sender": "Eve via Sales <sales@example.org>", "x_original_sender": EVE, "list_id": None},
    ],
)
def test_an_outsider_does_not_pass_as_a_group_that_is_not_known_for_one(headers):
    assert admit(post(**headers), EmailPolicy(address=BOT, **STRICT)).verdict == "ignore"


def test_a_forwarder_is_heard_by_its_whole_address_and_a_renamed_colleague_by_the_domain():
    forwarded = post(sender="Eve via Sales <sales@example.org>", x_original_from=EVE, list_id=None)
    named = EmailPolicy(address=BOT, **STRICT | {"allow": "sales@example.org"})
    renamed = post(sender=ANN, x_original_from="ann@laptop.local", list_id=None)
    assert admit(forwarded, named).verdict == "answer"
    assert admit(renamed, EmailPolicy(address=BOT, **STRICT)).verdict == "answer"
