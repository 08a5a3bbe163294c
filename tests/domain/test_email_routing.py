import base64
import email

import pytest

from tests.domain.desk import ANN, BO, BOT, letter, mail_desk, mail_policy
from threadwise import File
from threadwise.domain import Decision, route_mail
from threadwise.domain.conversation.turn import Context, Conversation, Message
from threadwise.domain.email.addresses import Mailbox
from threadwise.domain.email.mail import Mail, read_mail
from threadwise.domain.routing.effects import Bounce, Request, Reset, Say
from threadwise.domain.routing.keys import digest
from threadwise.domain.routing.pauses import quotes_of
from threadwise.testing import mail as built

STRICT = {"allow": ANN, "sender_authentication": "required", "trusted_authserv_ids": "mx"}
PASS = "dmarc=pass header.from=example.org"


@pytest.mark.parametrize(
    ("settings", "mail", "reason"),
    [
        ({}, {"sender": BOT, "automatic": "bounce"}, "own_message"),
        ({}, {"automatic": "bounce", "is_bulk": True}, "bounce"),
        ({}, {"automatic": "auto_reply"}, "automatic"),
        ({}, {"automatic": "report"}, "automatic"),
        ({"allow_lists": "other.x"}, {"is_bulk": True, "list_id": "team.x"}, "list_mail"),
        ({"allow_lists": "<Team.X>"}, {"is_bulk": True, "list_id": "team.x"}, "direct"),
        ({}, {"authors": ()}, "unclear_sender"),
        ({}, {"authors": (Mailbox(ANN), Mailbox(BO))}, "unclear_sender"),
        (STRICT, {"sender": BO}, "sender_not_allowed"),
        (STRICT, {"authentication_results": (PASS,)}, "not_authenticated"),
        (STRICT, {"authentication_results": (f"mx; {PASS}",)}, "direct"),
        (
            STRICT | {"trust_topmost_authentication_results": True},
            {"authentication_results": (PASS,)},
            "direct",
        ),
    ],
)
def test_the_first_rule_that_applies_decides(settings, mail, reason):
    routed = mail_desk(**settings).receive(letter(**mail))
    assert routed.decision == Decision("answer" if reason == "direct" else "ignore", reason)
    assert bool(routed.effects) is bool(routed.remember) is (reason == "direct")


def test_no_policy_can_have_the_bot_answer_itself_or_nobody():
    desk = mail_desk(allow=BO, admission=lambda *_: Decision("answer", "mine"))
    mails = [letter(), letter(sender=BOT), letter(authors=())]
    reasons = [desk.receive(mail).decision.reason for mail in mails]
    assert reasons == ["mine", "own_message", "unclear_sender"]


def test_the_agent_gets_the_new_text_with_the_quote_as_context():
    files = (File("a.txt", b"a"),)
    mail = letter(
        "<2@x>", authors=(Mailbox(ANN, "Ann"),), references=("<1@x>",), quoted="old", files=files
    )
    routed = mail_desk().receive(mail)
    assert (routed.sender, routed.channel, routed.warning) == (ANN, BOT, "")
    assert routed.effects[0].session == routed.session
    assert routed.effects[0].request == Request(
        conversation=Conversation(id="<1@x>", title="Plan", kind="direct"),
        message=Message(
            id="<2@x>", sender=ANN, sender_name="Ann", text="hi", files=files, to=(BOT,)
        ),
        context=(Context(kind="quote", text="old"),),
        overhears=(routed.session, quotes_of(routed.session)),
        takes_notes_of=routed.session,
    )


def test_a_mail_without_id_or_name_goes_by_its_record_and_address():
    routed = mail_desk().receive(letter(None))
    request = routed.effects[0].request
    assert (request.message.id, request.message.sender_name, request.context) == (
        routed.id,
        ANN,
        (),
    )


def test_a_long_quote_is_cut():
    (ask,) = mail_desk().receive(letter(quoted="a" * 30_000)).effects
    assert ask.request.context[0].text == "a" * 19_999 + "…"


def test_a_mail_can_be_a_command():
    routed = mail_desk().receive(letter(text="!reset\n"))
    assert [(type(effect), effect.session) for effect in routed.effects] == [
        (Reset, routed.session)
    ]


def test_an_ignored_mail_leaves_its_facts_but_not_its_words():
    mail = letter(references=("<0@x>",), automatic="report", is_bulk=True, list_id="team.x")
    routed = mail_desk().receive(mail)
    assert (routed.sender, routed.channel, routed.warning) == (ANN, BOT, "")
    assert routed.facts == {
        "kind": "mail",
        "id": "<1@x>",
        "references": ("<0@x>",),
        "topic": digest(mail.subject.lower()),
        "automatic": "report",
        "is_bulk": True,
        "list_id": "team.x",
    }


def test_a_forgery_is_a_warning_and_does_not_make_the_real_mail_a_repeat():
    desk = mail_desk(**STRICT)
    forged = desk.receive(letter())
    assert "check trusted_authserv_ids" in forged.warning
    assert forged.id != desk.receive(letter(authentication_results=(f"mx; {PASS}",))).id


@pytest.mark.parametrize(
    "change",
    [
        {"id": "<2@x>"},
        {"sender": BO},
        {"date": "Monday"},
        {"subject": "B"},
        {"text": "b"},
        {"quoted": "b"},
        {"files": (File("a", b"b"),)},
    ],
)
@pytest.mark.parametrize("allow", ["*", "nobody@example.org"])
def test_the_same_mail_is_one_record_and_mails_that_only_share_an_id_are_two(change, allow):
    desk, first = mail_desk(allow=allow), {"files": (File("a", b"a"),)}
    ids = [desk.receive(letter(**fields)).id for fields in (first, first, first | change)]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("change", "same"),
    [({}, True), ({"id": "<2@x>"}, False), ({"sender": BO}, False), ({"date": "Monday"}, False)],
)
def test_a_copy_through_a_list_is_the_same_mail_despite_its_tag_and_footer(change, same):
    desk = mail_desk(allow_lists="team.x")
    copy = letter(
        subject="[team] Plan", text="hi\nfooter", is_bulk=True, list_id="team.x", **change
    )
    assert (desk.receive(letter()).id == desk.receive(copy).id) is same


def test_a_mail_past_a_limit_gets_a_refusal_and_no_turn():
    desk = mail_desk()
    routed = desk.receive(letter(unreadable="it is over 36 MiB"))
    (say,) = routed.effects
    assert (routed.decision, routed.warning) == (
        Decision("ignore", "too_large"),
        "it is over 36 MiB",
    )
    assert (type(say), say.session) == (Say, routed.session)
    assert say.text == "I could not read your mail: it is over 36 MiB."
    assert desk.post(say.address, notice=True)["in_reply_to"] == "<1@x>"


def test_a_bounce_is_recorded_on_the_first_of_the_bots_mails_that_it_names():
    desk = mail_desk()
    ids = [desk.answer(letter(id_))["message_id"] for id_ in ("<1@x>", "<2@x>")]
    routed = desk.receive(letter(automatic="bounce", bounced_ids=("<unknown@x>", *ids)))
    assert routed.effects == (Bounce(job_id="job1"),)
    assert routed.warning == "the mail of job job1 bounced"


def test_a_turn_that_must_wait_is_a_warning_and_an_hour_clears_the_count():
    desk = mail_desk(max_answers_per_hour=1)
    warnings = [desk.receive(letter(), now).warning for now in (0, 10, 7200)]
    assert warnings == ["", "over max_answers_per_hour, so this turn waits", ""]


def read(headers):
    return read_mail(email.message_from_string(headers + "\n\nhi"))


def test_the_headers_that_matter_are_read():
    assert read(
        "From: Ann <ann@example.org>\nReply-To: r@x.org\nTo: a@x.org\nTO: b@x.org\nCc: c@x.org\n"
        "Subject: =?utf-8?q?Caf=C3=A9?=\nSubject: second\nDate: Monday\nMessage-ID: <3@x>\n"
        "References: <1@x> <3@x>\nIn-Reply-To: <2@x>\nList-Id: <old> Team <Team.X>\n"
        "Authentication-Results: top\nAuthentication-Results: below"
    ) == Mail(
        id="<3@x>",
        authors=(Mailbox(ANN, "Ann"),),
        reply_to=("r@x.org",),
        to=("a@x.org", "b@x.org"),
        cc=("c@x.org",),
        subject="Café",
        date="Monday",
        references=("<1@x>", "<2@x>"),
        list_id="team.x",
        is_bulk=True,
        authentication_results=("top", "below"),
    )
    assert read("X-Other: 1") == Mail()


@pytest.mark.parametrize(
    ("header", "is_bulk"),
    [
        ("List-Unsubscribe: <x>", True),
        ("Precedence: Bulk ", True),
        ("Precedence: list", True),
        ("Precedence: junk", True),
        ("Precedence: first-class", False),
    ],
)
def test_bulk_mail_is_known_without_a_list_id(header, is_bulk):
    assert read(header).is_bulk is is_bulk


@pytest.mark.parametrize(
    "header", ["\n <1@x> <ann@x>", "Message from Ann <ann@x> and <bo@x> of Monday <1@x>"]
)
def test_an_address_in_in_reply_to_is_not_taken_for_the_parent(header):
    assert read(f"In-Reply-To: {header}").references == ("<1@x>",)


def test_a_long_chain_keeps_its_root_and_its_end():
    ids = [f"<{number}@x>" for number in range(150)]
    assert read(f"References: {' '.join(ids)}").references == (ids[0], *ids[-99:])


def test_a_long_subject_is_cut():
    assert len(read(f"Subject: {'a' * 2000}").subject) == 900


@pytest.mark.parametrize(("size", "name"), [(21, None), (22, "61" * 22), (27, "61" * 22)])
def test_outlooks_conversation_is_the_start_of_its_thread_index(size, name):
    index = base64.b64encode(b"a" * size).decode().rstrip("=")
    assert read(f"Thread-Index: {index}").outlook_thread == name
    assert read("Thread-Index: a").outlook_thread is None


def test_only_a_bounce_names_bounced_mail():
    assert read("From: mailer-daemon@x.org\nIn-Reply-To: <1@x>").bounced_ids == ("<1@x>",)
    assert read("From: ann@x.org\nIn-Reply-To: <1@x>").bounced_ids == ()


def test_the_library_gives_every_header_of_the_answer():
    message = built("hi", id="<2@x>", cc=[BO, "cy@x.org"], references="<1@x>")
    routing = route_mail(message, mail_policy(display_name="Ops"), {})
    assert routing.headers == {
        "From": "Ops <bot@example.org>",
        "To": ANN,
        "Cc": f"{BO}, cy@x.org",
        "Subject": "Re: Hello",
        "Message-ID": routing.headers["Message-ID"],
        "In-Reply-To": "<2@x>",
        "References": "<1@x> <2@x>",
        "Auto-Submitted": "auto-replied",
    }
    assert route_mail(message, mail_policy(allow=BO), {}).recipients == ()


def test_each_of_the_librarys_answers_has_an_id_of_its_own():
    routings = [
        route_mail(built("hi"), mail_policy(), {}),
        route_mail(built("hi"), mail_policy(), {}, now=1),
        route_mail(built("hi", id="<2@x>"), mail_policy(), {}),
        route_mail(built("hi"), mail_policy(address="other@example.org"), {}),
    ]
    assert len({routing.headers["Message-ID"] for routing in routings}) == 4


def test_the_librarys_answer_passes_any_relay_and_decodes_nothing_twice():
    message = email.message_from_string(
        "From: ann@x.org\nSubject: =?utf-8?q?=3D=3Futf-8=3Fq=3Fa=3F=3D?=\n\n"
    )
    reply = route_mail(message, mail_policy(), {}).reply("é " * 100)
    assert reply["Subject"] == "Re: = ?utf-8?q?a?="
    assert reply.get_content().strip() == ("é " * 100).strip()
    assert reply.as_bytes().isascii()
    assert max(map(len, reply.get_payload().splitlines())) <= 78
