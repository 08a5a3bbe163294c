import pytest

from tests.domain.desk import ANN, BO, CY, letter, mail_desk
from threadwise.domain.routing.targets import UnknownTarget


def test_a_send_to_an_address_starts_a_thread_with_an_anchor_in_references():
    desk = mail_desk()
    assert desk.post(desk.resolve(to=ANN, subject="The\nreport", send_id="s").address) == {
        "to": [ANN],
        "cc": [],
        "subject": "The report",
        "in_reply_to": None,
        "references": ["<s.thread@example.org>"],
        "message_id": "<job1.0@example.org>",
        "auto_submitted": "auto-generated",
        "attach": [],
        "postscript": "",
    }


@pytest.mark.parametrize("keying", ["thread", "subject", "sender"])
@pytest.mark.parametrize("cited", ["<s.thread@example.org>", "<job1.0@example.org>", "<relay@x>"])
def test_a_reply_to_a_send_continues_its_session(keying, cited):
    desk = mail_desk(session_keying=keying)
    destination = desk.resolve(to="Ann@example.org", subject="Report", send_id="s")
    desk.post(destination.address)
    reply = letter(references=(cited,), subject="Re: Report")
    assert desk.receive(reply).session == destination.session


@pytest.mark.parametrize(("name", "sender"), [("Ops", "Ops"), ("", "bot@example.org")])
def test_a_send_home_without_a_subject_says_who_it_is_from(name, sender):
    desk = mail_desk(home_address=BO, display_name=name)
    sent = desk.post(desk.resolve(to="home").address)
    assert (sent["to"], sent["subject"]) == ([BO], f"Message from {sender}")


def test_a_long_subject_is_cut_to_fit_a_header_line():
    desk = mail_desk()
    assert len(desk.post(desk.resolve(to=ANN, subject="a" * 2000).address)["subject"]) == 900


@pytest.mark.parametrize(
    "target",
    [
        {"session": "email/thread/ann@example.org/<1@x>"},
        {"reply_to": "1@x"},
        {"thread": "<job1.0@example.org>"},
    ],
)
def test_a_send_into_a_thread_follows_its_latest_mail(target):
    desk = mail_desk()
    desk.answer(letter(cc=(BO,)))
    destination = desk.resolve(**target)
    sent = desk.post(destination.address)
    assert destination.session == "email/thread/ann@example.org/<1@x>"
    assert (sent["to"], sent["cc"], sent["subject"]) == ([ANN], [BO], "Re: Plan")
    assert (sent["in_reply_to"], sent["auto_submitted"]) == (
        "<job1.0@example.org>",
        "auto-generated",
    )
    assert sent["references"] == ["<1@x>", "<job1.0@example.org>"]


def test_a_second_send_into_the_bots_own_thread_is_a_reply_to_the_first():
    desk = mail_desk()
    first = desk.resolve(to=ANN, subject="Report")
    with pytest.raises(UnknownTarget, match="has not left yet"):
        desk.resolve(session=first.session)
    desk.post(first.address)
    sent = desk.post(desk.resolve(session=first.session).address)
    assert (sent["subject"], sent["in_reply_to"]) == ("Re: Report", "<job1.0@example.org>")


def test_a_queued_send_reaches_nobody_who_was_added_or_removed_since():
    desk = mail_desk()
    queued = desk.resolve(session=desk.receive(letter(cc=(BO, CY))).session)
    desk.receive(
        letter("<2@x>", references=("<1@x>",), cc=(BO, "di@x.org"), reply_to=("ed@x.org",))
    )
    sent = desk.post(queued.address)
    assert (sent["to"], sent["cc"], sent["in_reply_to"]) == ([ANN], [BO], "<2@x>")


def test_a_queued_send_goes_to_the_sender_once_their_reply_to_has_changed():
    desk = mail_desk()
    queued = desk.resolve(session=desk.receive(letter(reply_to=(BO,))).session)
    desk.receive(letter("<2@x>", references=("<1@x>",)))
    assert desk.post(queued.address)["to"] == [ANN]


def test_a_slow_answer_does_not_bring_back_someone_who_was_taken_off_the_thread():
    desk = mail_desk()
    first = desk.receive(letter(cc=(BO,)))
    desk.receive(letter("<2@x>", references=("<1@x>",)))
    assert desk.post(first.effects[0].address)["cc"] == [BO]
    assert desk.post(desk.resolve(session=first.session).address)["cc"] == []


def test_a_private_send_keeps_others_out_of_its_session_even_before_it_leaves():
    desk = mail_desk(session_keying="sender")
    desk.resolve(to=ANN, subject="Your salary")
    assert desk.answer(letter(cc=(BO,)))["cc"] == []


def test_sends_fold_only_with_those_for_the_same_person_and_subject_or_the_same_thread():
    desk = mail_desk(fold_window_seconds=5, fold_max_wait_seconds=30, session_keying="sender")
    for mail in (letter("<1@x>"), letter("<2@x>")):
        desk.receive(mail)
    folds = [
        desk.resolve(to=ANN, subject="A", send_id="1").fold,
        desk.resolve(to=ANN, subject="B").fold,
        desk.resolve(to=BO, subject="A").fold,
        desk.resolve(thread="<1@x>").fold,
        desk.resolve(thread="<2@x>").fold,
        mail_desk(name="other").resolve(to=ANN, subject="A").fold,
    ]
    assert len({fold.key for fold in folds}) == len(folds)
    assert desk.resolve(to="ANN@example.org", subject="A", send_id="2").fold == folds[0]
    assert (folds[0].idle_seconds, folds[0].max_wait_seconds) == (5, 30)


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ({}, "^a mail needs a session"),
        ({"to": "ann"}, "^a mail needs a session"),
        ({"to": "home"}, "^home_address is not set$"),
        ({"session": "s"}, "^there is no session 's'"),
        ({"session": "s", "to": ANN}, "^a mail into a thread takes its recipients"),
        ({"thread": "<1@x>", "subject": "New"}, "^a mail into a thread takes its recipients"),
        ({"thread": "<cited@x>"}, "^no session has the mail <cited@x>"),
        ({"thread": "<1@x>"}, "^several sessions have the mail <1@x>"),
    ],
)
def test_a_target_that_names_no_single_conversation_is_refused(target, problem):
    desk = mail_desk()
    desk.receive(letter("<1@x>", references=("<cited@x>",)))
    desk.receive(letter("<1@x>", BO))
    with pytest.raises(UnknownTarget, match=problem):
        desk.resolve(**target)


def test_a_mail_that_came_twice_still_names_one_session():
    desk = mail_desk()
    desk.receive(letter())
    assert desk.receive(letter()).session == desk.resolve(thread="<1@x>").session
