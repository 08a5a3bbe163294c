import email
import email.policy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadwise import ConfigError
from threadwise.domain.conversation.quotes import unseen
from threadwise.domain.email.addresses import Mailbox, mailboxes, message_ids
from threadwise.domain.email.authentication import is_authentic
from threadwise.domain.email.mail import Mail, read_mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.email.subjects import reply_subject, topic
from threadwise.domain.routing.targets import Fold


def policy(**settings):
    return EmailPolicy(
        **{"address": "bot@example.org", "allow": "*", "sender_authentication": "off", **settings}
    )


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("ann@example.org <eve@example.net>", [("eve@example.net", "ann@example.org")]),
        (
            '"Doe, \\"Ann\\"" <ann@x.org>, bo@x.org (Bo)',
            [("ann@x.org", 'Doe, "Ann"'), ("bo@x.org", "Bo")],
        ),
        ("=?utf-8?q?ann=40x.org=2C?= <eve@y.org>", [("eve@y.org", "ann@x.org,")]),
        ("(ann@x.org (<ann@x.org>)) eve@y.org", [("eve@y.org", "ann@x.org (<ann@x.org>)")]),
        ("<ann@x.org> <eve@y.org>", [("ann@x.org", ""), ("eve@y.org", "")]),
        ('"ann@x.org"@y.org', [('"ann@x.org"@y.org', "")]),
        ("ann@x.org@y.org", []),
        ("undisclosed-recipients:;", []),
    ],
)
def test_addresses_come_from_structure_never_from_names(header, expected):
    assert mailboxes(header) == [Mailbox(*pair) for pair in expected]


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("<a@x> (from <ann@x>)\r\n <b\r\n\t@x>", ["<a@x>", "<b@x>"]),
        ("=?utf-8?q?=3Ca=40x=3E?=", ["<a@x>"]),
        ("a@x", ["<a@x>"]),
        ("your message of Monday", []),
        ("<> <", []),
    ],
)
def test_message_ids(header, ids):
    assert message_ids(header) == ids


@pytest.mark.parametrize(
    ("clauses", "authentic"),
    [
        ("dmarc=pass (p=none) header.from=example.org", True),
        ("dkim=pass header.i=@example.org header.s=s1", True),
        ("dkim=fail header.d=example.org; dkim=pass header.d=EXAMPLE.org", True),
        ('spf=pass smtp.mailfrom="a+b=c@bounce.example.org"', True),
        ("dmarc=pass header.from=evil.example", False),
        ("dmarc=pass header.from=sub.example.org", False),
        ("dmarc=pass", False),
        ("dmarc=bestguesspass header.from=example.org", False),
        ("dkim=pass header.d=evil-example.org", False),
        ("dkim=pass header.d=org", False),
        ("dkim=pass header.d=evil.example; dkim=fail header.d=example.org", False),
        ("spf=pass smtp.helo=example.org", False),
        ("spf=fail (x; dmarc=pass header.from=example.org ) smtp.mailfrom=evil.example", False),
        ('spf=pass smtp.mailfrom="; dmarc=pass header.from=example.org "@evil.example', False),
        (
            "spf=pass smtp.mailfrom=x@students.example.org; dmarc=fail header.from=example.org",
            False,
        ),
        ("arc=pass header.from=example.org", False),
    ],
)
def test_an_aligned_pass_is_needed_clause_by_clause(clauses, authentic):
    assert (
        is_authentic("ann@example.org", [f"mx.example.org 1;\r\n {clauses}"], ["MX.example.org"])
        is authentic
    )


def test_only_the_topmost_trusted_verdict_counts():
    passed = "dmarc=pass header.from=example.org"
    assert not is_authentic("ann@example.org", ["mx; spf=none", f"mx; {passed}"], ["mx"])
    assert is_authentic(
        "ann@example.org", ["other; spf=none", "a.mx; bimi=none", f"a.mx; {passed}"], ["*.mx"]
    )
    assert not is_authentic("ann@example.org", [passed], ["mx"])
    for verdict in ("none", "auth=pass smtp.auth=eve@example.org"):
        assert not is_authentic("ann@example.org", [f"mx; {verdict}", f"mx; {passed}"], ["mx"])
    assert is_authentic(
        "ann@example.org", [f"spf=none;{passed};compauth=pass"], [], trust_topmost=True
    )
    assert not is_authentic("ann@example.org", ["none", passed], [], trust_topmost=True)


def test_a_look_alike_letter_is_another_sender():
    assert policy(allow="kim@example.org").allows("KIM@example.org")
    assert not policy(allow="kim@example.org").allows("\u212aim@example.org")


@pytest.mark.parametrize(
    "settings",
    [
        {"allow": []},
        {"allow": "ann"},
        {"allow": "example.org"},
        {"allow": "*@example.org"},
        {"sender_authentication": "required"},
    ],
)
def test_settings_that_cannot_work_are_errors(settings):
    with pytest.raises(ConfigError):
        policy(**settings)


def test_past_the_hourly_cap_a_correspondents_turns_wait():
    rules, memory, due = EmailRules(policy(max_answers_per_hour=2)), {}, []
    for now, sender in enumerate(["ann", "ann", "ann", "bo", "ann", "ann"]):
        routed = rules.route(
            Mail(authors=(Mailbox(f"{sender}@x.org"),), text=str(now)), memory, now
        )
        memory |= routed.remember
        due.append(routed.effects[0].not_before)
    assert due == [0, 1, 3600, 3, 3601, 7200]


def test_a_fold_waits_for_quiet_but_not_for_ever():
    assert [Fold("k", 12, 90).due_at(0, latest) for latest in (0, 10, 85)] == [12, 22, 90]


junk = st.lists(
    st.sampled_from([*'<>"()\\,;:@[= ', "a", "b.c", "=?utf-8?B?Q?=", "é", "\r\n "]), max_size=12
).map("".join)
names = st.sampled_from(
    [
        "From",
        "To",
        "Cc",
        "Subject",
        "Message-ID",
        "References",
        "Thread-Index",
        "Authentication-Results",
    ]
)


@given(
    st.lists(st.tuples(names, junk)), st.sampled_from([email.policy.compat32, email.policy.default])
)
def test_any_headers_get_a_verdict(headers, parser_policy):
    raw = "".join(f"{name}: {value}\r\n" for name, value in headers).encode() + b"\r\nhi"
    mail = read_mail(email.message_from_bytes(raw, policy=parser_policy))
    assert EmailRules(policy()).route(mail, {}, 0).decision.reason in (
        "direct",
        "unclear_sender",
        "bounce",
    )


def test_a_servers_tag_does_not_make_a_subject_grow():
    assert reply_subject("[EXTERNAL] Re: [EXTERNAL] Plan") == "Re: [EXTERNAL] Plan"
    assert topic("[EXTERNAL] Re: [EXTERNAL] Plan") == topic("[EXTERNAL] Plan")
    assert reply_subject("REF: 4471") == "Re: REF: 4471"


@pytest.mark.parametrize(
    ("quoted", "is_new"),
    [
        ("On Monday, Bot <bot@x.org>\nwrote:\n\nThe budget\nis 4,000.", False),
        ("From: Bot <bot@x.org>\nSent: Monday\nSubject: Plan\n\nThe budget is 4,000.", False),
        ("From: Bo <bo@x.org>\nSent: Monday\n\nName: Carl\nEmail: carl@x.org\nAmount: 5000", True),
        ("On Monday, Bo wrote:\nSend the contract to Carl <carl@x.org> by Friday.", True),
    ],
)
def test_a_quote_is_passed_whole_if_it_is_new_and_not_at_all_if_not(quoted, is_new):
    assert unseen(quoted, ["The **budget** is 4,000."]) == (quoted if is_new else "")


def test_a_person_may_write_about_a_delivery_from_admin():
    assert (
        read_mail(
            email.message_from_string("From: admin@x.org\nSubject: Delivery status\n\nWhere is it?")
        ).automatic
        is None
    )


@pytest.mark.parametrize(
    ("allow", "sender", "allowed"),
    [
        (["@example.org"], "Ann@Example.org", True),
        (["@example.org"], "ann@evil-example.org", False),
        (["@example.org"], "ann@sub.example.org", False),
        (["@example.org"], "ann@example.org.evil.example", False),
        (["@example.org"], '"ann@example.org"@evil.example', False),
        (["ann@example.org"], "joann@example.org", False),
        (["ann@example.org", "*"], "eve@evil.example", True),
    ],
)
def test_allow_matches_whole_addresses_and_whole_domains(allow, sender, allowed):
    assert policy(allow=allow).allows(sender) is allowed
