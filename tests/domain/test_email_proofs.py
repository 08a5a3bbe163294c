"""Stamps, marks of a login and claims of a signature, as servers write them."""

from email import message_from_string

import pytest
from attrs import evolve

from tests.domain.desk import mail_policy
from threadwise.domain.email.admission import (
    admit,
    is_authenticated,
    is_from_staff,
    needs_verifying,
)
from threadwise.domain.email.facts import facts_of, from_facts
from threadwise.domain.email.mail import read_mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.ways_in import proposals, unvouched

ANN, PAT = "ann@example.org", "pat@partner.example"


def stamp(clauses, server="mx.example.org"):
    return f"Authentication-Results: {server}; {clauses}"


def hop(protocol, client="out.example (out.example [192.0.2.7])", login=""):
    mark = login and f"\n\t(Authenticated sender: {login})"
    return (
        f"Received: from {client}{mark}\n\tby mx.example.org (Postfix) with {protocol} id 4A; Tue"
    )


def signature(more="", domain="example.org", signed="From : Subject", algorithm="rsa-sha256"):
    return f"DKIM-Signature: v=1; a={algorithm}; d={domain};\n s=s1; h={signed}; {more}"


def mail(*headers, sender=ANN):
    return read_mail(message_from_string("\n".join([*headers, f"From: {sender}", "", ""])))


def policy(**settings):
    strict = {"sender_authentication": "required", "trusted_authserv_ids": "mx.example.org"}
    return mail_policy(**{"address": "bot@example.org", "allow": "*"} | strict | settings)


def is_believed(mail, **settings):
    """Also checks that the record gives the same result."""
    recalled = from_facts(mail.sender, facts_of(mail, policy()))
    result = is_authenticated(mail, policy(**settings))
    assert is_authenticated(recalled, policy(**settings)) is result
    return result


NO_DMARC, DKIM = (
    stamp("dmarc=none header.from=example.org"),
    stamp("dkim=pass header.d=example.org"),
)
OTHERS_SPF = stamp("spf=pass smtp.mailfrom=bounces.example.net")
SUBDOMAINS_SPF = stamp("spf=pass smtp.mailfrom=news.example.org")
ENTRY, LMTP = hop("ESMTPS"), "Received: from mx.example.org ([10.0.0.2]) by store with LMTP id x"
LOOP = hop("ESMTP", "localhost (localhost [127.0.0.1])")
AMAVIS = (
    "Received: from mx ([127.0.0.1]) by localhost (mx [127.0.0.1]) (amavis, port 10024) with ESMTP"
)
INTERNAL = "X-MS-Exchange-Organization-AuthAs: Internal"
ONLINE = "Received: from AM0.prod.outlook.com (::1) by DB8.prod.outlook.com with HTTPS; Tue"


@pytest.mark.parametrize(
    ("headers", "believed"),
    [
        ([NO_DMARC, OTHERS_SPF, DKIM, ENTRY], True),
        ([DKIM, OTHERS_SPF, NO_DMARC, ENTRY], True),
        ([LMTP, OTHERS_SPF, "DKIM-Filter: OpenDKIM", stamp("arc=none"), DKIM, ENTRY], True),
        ([LMTP, LOOP, AMAVIS, NO_DMARC, DKIM, ENTRY], True),
        ([NO_DMARC, stamp("dkim=pass header.d=example.org", "MX.Example.org/4A"), ENTRY], True),
        ([NO_DMARC, SUBDOMAINS_SPF, ENTRY], True),
        ([ENTRY, DKIM], True),
        ([SUBDOMAINS_SPF, stamp("dmarc=fail header.from=example.org"), ENTRY], False),
        ([NO_DMARC, stamp("dkim=pass header.d=example.org", "other"), ENTRY], False),
        ([stamp("dkim=pass header.d=example.org", "evil/mx.example.org"), ENTRY], False),
        ([NO_DMARC, ENTRY, DKIM, ENTRY], False),
        ([ENTRY, NO_DMARC, DKIM, ENTRY], False),
        ([LOOP, NO_DMARC, DKIM, AMAVIS, ENTRY], False),
        ([NO_DMARC, LOOP, AMAVIS, DKIM, ENTRY], False),
        ([NO_DMARC, ENTRY, LMTP, DKIM, ENTRY], False),
        ([NO_DMARC, hop("ESMTP", "a with LMTP (a [192.0.2.7])"), DKIM, ENTRY], False),
        ([NO_DMARC, DKIM], False),
    ],
)
def test_stamps_count_together_only_above_the_servers_received(headers, believed):
    assert is_believed(mail(*headers)) is believed


@pytest.mark.parametrize(
    "copied",
    [
        "mx.example.org;",
        " MX.Example.ORG ; ",
        "mx.example.org/4A;",
        "mx.example.org.",
        "*.example.org;",
    ],
)
def test_an_id_matches_however_it_was_copied(copied):
    assert is_believed(mail(DKIM), trusted_authserv_ids=copied)


@pytest.mark.parametrize(
    "copied",
    [";", "mx; dkim=pass", "Authentication-Results: mx", "a.org,b.org", "*", "spf=pass"],
)
def test_an_id_that_could_match_nothing_is_refused(copied):
    values = {"trusted_authserv_ids": (copied,), "sender_authentication": "required"}
    ((key, why),) = EmailPolicy.faults(values | {"trust_topmost_authentication_results": False})
    assert (key, "is not one id" in why) == ("trusted_authserv_ids", True)


@pytest.mark.parametrize(
    "settings",
    [
        {"trusted_authserv_ids": ("mx.example.org", "spf=pass")},
        {"trusted_authserv_ids": ("",)},  # matches a header without an id
        {"trusted_authserv_ids": ("2001:db8::1",)},  # a header has it in quotes
        {"trusted_authserv_ids": ("*",), "sender_authentication": "off"},
        {"trusted_authserv_ids": ("*",), "trust_topmost_authentication_results": True},
    ],
)
def test_ids_with_which_a_release_answered_mail_still_load(settings):
    policy = EmailPolicy(address="bot@example.org", allow="*", **settings)
    assert policy.trusted_authserv_ids == settings["trusted_authserv_ids"]


@pytest.mark.parametrize(
    ("headers", "sender", "modes"),
    [
        ([LMTP, hop("ESMTPSA", login="Ann@example.org")], ANN, "named any"),
        ([hop("UTF8SMTPSA", login="ann")], ANN, "named any"),
        ([hop("ESMTPA", login=PAT)], PAT, "named any"),
        ([hop("ESMTPSA", login="pat")], PAT, ""),
        ([hop("ESMTPSA", login="bo@example.org")], ANN, "any"),
        (["Received: from a (a [192.0.2.1] (AS1 X)) by mx (Stalwart SMTP) with ESMTPSA id 4"], ANN, "any"),
        ([hop("ESMTPSA")], PAT, ""),
        ([ENTRY, hop("ESMTPSA", login=ANN)], ANN, ""),
        ([LOOP, AMAVIS, hop("ESMTPSA", login=ANN)], ANN, ""),
        ([hop("ESMTP", f"a (Authenticated sender: {ANN}) with ESMTPSA (a [192.0.2.7])")], ANN, ""),
        ([hop("ESMTP", "a (Client CN with ESMTPSA)", login=ANN)], ANN, ""),
        ([ENTRY, stamp(f"auth=pass smtp.auth={ANN}")], ANN, ""),
        ([ONLINE, INTERNAL], ANN, "exchange"),
        (["Received: from a by b with Microsoft SMTP Server (version=TLS1_2)", INTERNAL], ANN, "exchange"),
        ([ONLINE, INTERNAL], PAT, ""),
        ([ENTRY, ONLINE, INTERNAL], ANN, ""),
        ([ONLINE, INTERNAL, INTERNAL.replace("Internal", "Anonymous")], ANN, ""),
        ([ONLINE, "X-MS-Exchange-CrossTenant-AuthAs: Internal"], ANN, ""),
        ([ONLINE, INTERNAL, "X-MS-Exchange-Organization-AuthMechanism: 10"], ANN, ""),
        ([ONLINE, INTERNAL, "X-MS-Exchange-Inbox-Rules-Loop: bo@example.org"], ANN, ""),
    ],
)  # fmt: skip
def test_which_setting_takes_a_mark_of_a_login(headers, sender, modes):
    sent = mail(*headers, sender=sender)
    all_modes = ("off", "named", "any", "exchange")
    assert [mode for mode in all_modes if is_believed(sent, trust_logins=mode)] == modes.split()


def test_a_stamp_that_a_user_brought_along_is_not_the_servers():
    forged = mail(hop("ESMTPSA", login="eve@example.org"), DKIM)
    assert not is_believed(forged, trust_logins="named")
    assert is_believed(mail(DKIM, hop("ESMTPSA", login="relay")), trust_logins="named")


def test_staff_have_the_same_ways_in():
    staff = {"allow": PAT, "staff": "@example.org"}
    sent = mail(signature(), hop("ESMTPSA", login=ANN))
    assert not is_from_staff(sent, policy(**staff))
    assert is_from_staff(sent, policy(**staff, trust_logins="named"))
    assert needs_verifying(sent, policy(**staff, verify_dkim="*"))
    assert is_from_staff(
        evolve(sent, verified_signer="example.org"), policy(**staff, verify_dkim=ANN)
    )
    assert unvouched([sent], policy(**staff)) == [sent]


@pytest.mark.parametrize(
    ("headers", "settings", "is_needed"),
    [
        ([signature()], {}, True),
        ([signature(domain="Mail.example.org")], {}, True),
        ([*[signature(domain="esp.example")] * 5, signature()], {}, True),
        ([signature(domain="evil-example.org")], {}, False),
        ([signature("l = 10")], {}, False),
        ([signature(algorithm="rsa-sha1")], {}, False),
        ([signature(signed="subject")], {}, False),
        ([signature(domain="a..example.org")], {}, False),
        (["Subject: added", signature(), "Subject: signed"], {}, False),
        ([DKIM, signature()], {}, False),
        ([signature()], {"verify_dkim": "@partner.example"}, False),
        ([signature()], {"allow": PAT}, False),
        ([signature()], {"sender_authentication": "off"}, False),
    ],
)
def test_a_signature_is_verified_only_if_it_could_help(headers, settings, is_needed):
    assert needs_verifying(mail(*headers), policy(**{"verify_dkim": "*"} | settings)) is is_needed


def test_a_list_that_rewrites_from_is_proved_by_its_own_signature():
    listed = ("List-Id: <team.example.org>", f"X-Original-From: {PAT}", f"Reply-To: {PAT}")
    sent = mail(signature(), *listed, sender='"Pat via Team" <team@example.org>')
    settings = policy(allow=PAT, allow_lists="team.example.org", verify_dkim="@example.org")
    assert (sent.sender, needs_verifying(sent, settings)) == (PAT, True)
    assert admit(evolve(sent, verified_signer="example.org"), settings).reason == "direct"
    assert admit(evolve(sent, verified_signer="example.net"), settings).reason != "direct"


def test_a_recorded_signature_counts_only_while_the_setting_covers_it():
    signed = evolve(mail(), verified_signer="example.org")
    assert is_believed(signed, verify_dkim="@example.org")
    assert not is_believed(signed, verify_dkim="@partner.example")


@pytest.mark.parametrize(
    ("headers", "proposed"),
    [
        ([signature(), hop("ESMTPSA", login=ANN)], ['trust_logins = "named"', 'verify_dkim = ["@example.org"]']),
        ([hop("ESMTPSA")], ['trust_logins = "any"']),
        ([ONLINE, INTERNAL], ['trust_logins = "exchange"']),
        ([ENTRY, hop("ESMTPSA", login=ANN), INTERNAL], []),
    ],
)  # fmt: skip
def test_the_narrowest_way_in_is_proposed(headers, proposed):
    found = proposals([mail(*headers)], policy())
    assert [each.removeprefix("set ").partition(", if")[0] for each in found] == proposed
