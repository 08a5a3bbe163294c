"""Whether a mail is a person's, a click's or a machine's: from its bytes to the verdict."""

import pytest

from tests.domain.desk import ANN, BO, BOT, CY, letter, mail_desk
from threadwise.adapters.email.reading import read
from threadwise.domain.routing.effects import Observe

TEAM, EVE = "team@example.org", "eve@example.net"


def mail(body="Hello", sender=ANN, **headers):
    given = {"from": sender, "to": BOT, "subject": "Plan", "message_id": "<2@x>"} | headers
    head = "".join(f"{k.replace('_', '-')}: {v}\n" for k, v in given.items() if v is not None)
    return read(f"{head}\n{body}\n".encode())


def multipart(*parts, subtype="alternative"):
    body = "".join(f"--b\n{part}\n" for part in parts) + "--b--"
    return {"body": body, "content_type": f"multipart/{subtype}; boundary=b"}


def calendar(method, *lines, header="; method={}"):
    event = "\n".join(["BEGIN:VCALENDAR", f"METHOD:{method}", *lines, "END:VCALENDAR"])
    return f"Content-Type: text/calendar{header.format(method)}\n\n{event}"


GOOGLE = {"auto_submitted": "auto-generated", "Sender": "<calendar-notification@google.com>"}
GMAIL = (
    'Content-Type: text/vnd.google.email-reaction+json\n\n{"emoji":"\\ud83d\\udc4d","version":1}'
)
RFC_9078 = "Content-Disposition: reaction\n\n👍"
ORIGINAL = f"\n{'_' * 32}\nFrom: Bot <{BOT}>\nSent: Monday\nSubject: Plan\n\nFriday?"
LIKED = (
    '<table><tr><td><img alt="like" src="https://outlook-1.cdn.office.net/assets/reaction/like.png">'
    "</td>\n<td><b>Ann</b>&nbsp;reacted to\nyour message:</td></tr></table><hr>"
    "<div><b>From:</b> Bot<br><b>Sent:</b> Monday<br><b>Subject:</b> Plan</div><p>Friday?</p>"
)
HTML = {"content_type": "text/html"}
ATTACHED = "\nContent-Disposition: attachment; filename=a.ics"


@pytest.mark.parametrize(
    ("fields", "reason", "heard"),
    [
        (multipart("\nAnn reacted via Gmail", GMAIL), "reaction", "👍"),
        ({"body": "👍", "content_disposition": "reaction"}, "reaction", "👍"),
        ({"body": f"[like]  Ann reacted to your message:{ORIGINAL}"}, "reaction", "[like]"),
        ({"body": f"[sad] Ann hat auf Ihre Nachricht reagiert:{ORIGINAL}"}, "reaction", "[sad]"),
        (HTML | {"body": f"<style>p {{top: 0}}</style>\n{LIKED}"}, "reaction", "like"),
        (multipart("\n", f"Content-Type: text/html\n\n{LIKED}"), "reaction", "like"),
        (
            HTML
            | {"subject": "Recall: Plan"}
            | {"body": "<p>Holt, Ann would like to recall the message, &quot;Plan&quot;.</p>"},
            "recall",
            "would like to recall",
        ),
        (multipart("\nI will be late.", calendar("REPLY")), "calendar_response", "I will be late."),
        (
            multipart("\n", calendar("COUNTER", "COMMENT;LANGUAGE=en:Ten\\, ple\n ase", header="")),
            "calendar_response",
            "Ten, please",
        ),
        (
            GOOGLE
            | multipart("\nYes", calendar("REPLY", 'ATTENDEE;X-RESPONSE-COMMENT="By train":x')),
            "calendar_response",
            "By train",
        ),
        (
            multipart("\n", calendar("REPLY", header="; method={}" + ATTACHED), subtype="mixed")
            | {"subject": "Declined: Plan"},
            "calendar_response",
            "Declined: Plan",
        ),
        (
            {
                "subject": "Recall: Plan",
                "body": 'Holt, Ann would like to recall the message, "Plan".',
            },
            "recall",
            "would like to recall",
        ),
        (
            {"subject": "Rückruf: Plan", "body": f'{ANN} möchte die Nachricht "Plan" zurückrufen.'},
            "recall",
            "zurückrufen",
        ),
        (
            {"subject": "Anulare: Plan", "x_ms_exchange_recallreportgenerated": "true"},
            "recall",
            "Anulare",
        ),
    ],
)
def test_a_click_starts_no_turn_and_is_context_in_its_thread(fields, reason, heard):
    desk = mail_desk()
    session = desk.receive(first := letter(cc=(CY,))).session
    sent = desk.answer(first)
    cited = sent["message_id"] if reason == "reaction" else None
    routed = desk.receive(mail(**fields, in_reply_to=cited))
    (kept,) = [effect for effect in routed.effects if effect.scope == session]
    assert (routed.decision.verdict, routed.decision.reason) == ("observe", reason)
    assert all(isinstance(effect, Observe) for effect in routed.effects)
    assert heard in kept.line.text
    assert not kept.line.untrusted
    assert desk.post(desk.resolve(session=session).address)["cc"] == [CY]


def test_a_colleagues_click_takes_no_conversation_over():
    routed = mail_desk(staff=ANN).receive(mail(**multipart("\n", GMAIL), cc=EVE))
    assert routed.decision.reason == "reaction"


def test_a_strangers_click_is_not_kept():
    routed = mail_desk(allow=BO).receive(mail(**multipart("\n", GMAIL)))
    assert (routed.decision.reason, routed.effects) == ("sender_not_allowed", ())


RULE = {
    "auto_submitted": "auto-generated",
    "x_ms_exchange_generated_message_source": "Mailbox Rules Agent",
    "x_ms_exchange_inbox_rules_loop": BO,
}
REFUSAL = "550 5.1.1 <jo@example.net>: user unknown"
RETURNED = "Content-Type: message/rfc822\n\nMessage-ID: <sent@x>\n\nhi"
POSTMASTER = "postmaster@example.org"


@pytest.mark.parametrize(
    "fields",
    [
        RULE | {"resent_from": f"<{BO}>"},
        RULE | {"to": BO},
        RULE | {"resent_from": BO, "subject": "Re: Plan", "x_auto_response_suppress": "All"},
        multipart("\nCan you bring the figures?", calendar("REQUEST")),
        GOOGLE | multipart("\nCan you bring the figures?", calendar("REQUEST")),
        multipart("\nWhy this?", calendar("REPLY", header=ATTACHED), subtype="mixed"),
        multipart(
            "\nSee this.", f"Content-Type: message/rfc822\n\n{calendar('REPLY')}", subtype="mixed"
        ),
        multipart("\nAnd when do we start?", RFC_9078, subtype="mixed"),
        {"body": "👍"},
        HTML | {"body": f"Hello &#{'9' * 5_000};"},
        HTML | {"sender": f"Ann <{ANN}>", "body": f"<p>I meant no.</p><blockquote>{LIKED}"},
        HTML | {"body": f"<p>Why?</p>{LIKED.replace('Ann', 'Bo')}"},
        {"body": f"Why?\n\n[like] Bo reacted to your message:{ORIGINAL}"},
        {"subject": "Recall: brake hoses", "body": "Is my car affected?"},
        {"subject": "Rückruf: Angebot", "body": 'Bitte um Rückruf zu "Angebot".'},
        {"subject": "Re: Recall: Plan", "body": 'Bo would like to recall the message, "Plan".'},
        {"sender": POSTMASTER, "subject": "Re: Plan", "body": f"It is fixed. It said\n{REFUSAL}"},
        {"sender": POSTMASTER}
        | multipart(f"\nHi, why is this?\n{REFUSAL}", RETURNED, subtype="mixed"),
        {"sender": POSTMASTER, "subject": "Fwd: Plan"}
        | multipart(f"\n{REFUSAL}", RETURNED, subtype="mixed"),
        multipart(f"\n{REFUSAL}", RETURNED, subtype="mixed"),
        {"sender": "it-admin@example.org", "subject": "Jo is not a member of the board"},
        {"sender": "team-owner@example.org", "x_mlserver": "fml", "x_mail_count": "7"},
        {"sender": "Sympa Jones <jones@example.org>"},
    ],
)
def test_these_are_a_persons_mail(fields):
    assert mail_desk().receive(mail(**fields)).decision.reason == "direct"


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        (RULE, "auto_reply"),
        (RULE | {"sender": BO, "to": BO}, "auto_reply"),
        (
            RULE | {"resent_from": BO, "x_ms_exchange_inbox_rules_loop": f"{ANN}, {BO}"},
            "auto_reply",
        ),
        (RULE | {"resent_from": BO, "auto_submitted": "auto-replied"}, "auto_reply"),
        (
            RULE | {"resent_from": BO, "subject": "Automatic reply: Plan", "references": "<1@x>"},
            "auto_reply",
        ),
        (
            {"auto_submitted": "auto-generated"} | multipart("\nBooked", calendar("REQUEST")),
            "auto_reply",
        ),
        (
            {"sender": "post_master@example.org", "subject": "Re:Plan"}
            | {"body": f"Error: no such user\n\n{REFUSAL}\n\n  RCPT TO: jo@example.net"},
            "bounce",
        ),
        (
            {"sender": "Mail Delivery Service <gateway@example.org>", "subject": "Ei toimitettu"}
            | multipart(f"\nReceived >>> {REFUSAL}", RETURNED, subtype="mixed"),
            "bounce",
        ),
        (
            {"sender": "postmaster+7@example.org", "body": "Your mail couldn't be delivered."},
            "bounce",
        ),
        ({"sender": TEAM, "x_original_sender": "mailer-daemon@example.net"}, "bounce"),
        ({"sender": "mx-postmaster@example.org", "subject": "Undeliverable: Plan"}, "bounce"),
        (
            {
                "sender": "team-admin@example.org",
                "x_mlserver": "fml",
                "subject": "You are not member",
            },
            "bounce",
        ),
        ({"sender": "listserv@example.org", "subject": "Rejected posting to TEAM"}, "bounce"),
        ({"sender": "majordomo@example.org", "subject": "Majordomo results"}, "report"),
        ({"sender": "team-request@example.org", "x_list_administrivia": "yes"}, "report"),
        (
            {
                "sender": "team-bounces@example.org",
                "subject": "Your post awaits moderator approval",
            },
            "report",
        ),
    ],
)
def test_these_are_a_machines(fields, kind):
    assert mail(**fields).automatic == kind


BANNERS = [
    "CAUTION: This mail came from outside. Do you know the sender?\n\n",
    "External sender\n________________________________\n",
]
LIKED = "[like]    {} reacted to your message:\n________________________________\nFrom: Bot\n"


@pytest.mark.parametrize("banner", BANNERS)
def test_a_gateway_s_banner_hides_no_reaction_or_recall(banner):
    ann = f'"Lee, Ann" <{ANN}>'
    assert mail(banner + LIKED.format("Lee, Ann"), ann).gesture == "reaction"
    recall = banner + 'Lee, Ann would like to recall the message, "Plan".'
    assert mail(recall, ann, subject="[EXT] Recall: Plan").gesture == "recall"


@pytest.mark.parametrize(
    ("body", "subject"),
    [
        ("What is this?\n\n" + LIKED.format("Bo"), "Re: Plan"),
        ("What is this?\n\n" + LIKED.format("Joann Leeds"), "Re: Plan"),
        ("I meant no.\n\nFrom: Ann Lee\nSent: Monday\n\n" + LIKED.format("Ann Lee"), "Re: Plan"),
        ("I meant no.\n\n" + LIKED.format("Ann Lee"), "Fw: Plan"),
        ('Why?\n\nBo would like to recall the message, "Plan".', "Recall: Plan"),
    ],
)
def test_words_above_a_pasted_or_quoted_gesture_are_a_mail(body, subject):
    assert mail(body, f"Ann Lee <{ANN}>", subject=subject).gesture is None


@pytest.mark.parametrize(
    "headers",
    [
        {"subject": "Out of office: next week", "x_auto_response_suppress": "DR, OOF, AutoReply"},
        *(
            {"sender": "root@example.org", "subject": "Undeliverable: parcel 5", "x_mailer": client}
            for client in ("Apple Mail (2.3774)", "iPhone Mail (21E236)", "Microsoft Outlook 16.0")
        ),
    ],
)
def test_what_a_person_s_client_writes_marks_no_machine(headers):
    assert mail(**headers).automatic is None


@pytest.mark.parametrize(
    ("kind", "attendee", "gesture"),
    [
        ("application/ics; method=REPLY", ANN, "calendar_response"),
        ("text/calendar; name=iCal-Reply.ics", ANN, "calendar_response"),
        ("text/calendar; name=iCal-Reply.ics", BO, None),
    ],
)
def test_an_attached_acceptance_is_one_if_declared_or_the_sender_s_own(kind, attendee, gesture):
    calendar = f"METHOD:REPLY\nATTENDEE;PARTSTAT=ACCEPTED:mailto:{attendee}"
    attached = f"Content-Type: {kind}\nContent-Disposition: attachment\n\n{calendar}"
    assert mail(**multipart("\nAccepted", attached, subtype="mixed")).gesture == gesture


@pytest.mark.parametrize(
    ("subject", "suppressed"),
    [("Out of office: Plan", "OOF"), ("Automatic reply: Plan", "DR, OOF, AutoReply")],
)
def test_an_absence_notice_that_suppresses_responses_is_a_machine_s(subject, suppressed):
    assert mail(subject=subject, x_auto_response_suppress=suppressed).automatic == "auto_reply"
