import pytest

from tests.domain.desk import ANN, BO, BOT, CY, letter, mail_desk
from threadwise import File
from threadwise.domain.delivery.steps import Delivered, Rejected

CHART, TABLE = File("chart.png", b"chart"), File("table.csv", b"table")


def readers(envelope):
    return envelope["to"], envelope["cc"]


def test_an_answer_cites_its_mail_and_says_that_a_machine_wrote_it():
    mail = letter("<2@x>", references=("<1@x>",), subject="AW: Plan", cc=(BO,))
    assert mail_desk().answer(mail) == {
        "to": [ANN],
        "cc": [BO],
        "subject": "Re: Plan",
        "in_reply_to": "<2@x>",
        "references": ["<1@x>", "<2@x>"],
        "message_id": "<job1.0@example.org>",
        "auto_submitted": "auto-replied",
        "attach": [],
        "postscript": "",
    }


@pytest.mark.parametrize(
    ("settings", "mail", "to", "cc"),
    [
        ({}, {"to": (BO, BOT), "cc": (CY, "BO@example.org", "ANN@example.org")}, ANN, [BO, CY]),
        ({}, {"to": (BO,), "cc": ("bot+tag+more@example.org",)}, ANN, [BO]),
        ({"aliases": "help@example.org"}, {"to": ("Help@example.org", BO)}, ANN, [BO]),
        ({"reply_all": False}, {"cc": (BO,)}, ANN, []),
        ({"max_cc": 1}, {"cc": (BO, CY)}, ANN, [BO]),
        ({}, {"reply_to": (BO, CY), "cc": (BO,)}, BO, []),
        ({}, {"reply_to": (BOT,)}, ANN, []),
        ({"allow": ANN}, {"reply_to": (BO,)}, ANN, []),
        ({"allow": "@example.org"}, {"reply_to": ("eve@example.net", BO)}, BO, []),
    ],
)
def test_who_gets_the_answer(settings, mail, to, cc):
    assert readers(mail_desk(**settings).answer(letter(**mail))) == ([to], cc)


def test_a_blind_copy_is_answered_to_its_sender_alone():
    assert readers(mail_desk().answer(letter(to=(BO,), cc=(CY,), reply_to=(BO,)))) == ([ANN], [])


def test_references_hold_the_root_and_the_nineteen_latest_ids():
    ids = [f"<{number}@x>" for number in range(30)]
    sent = mail_desk().answer(letter(ids[-1], references=tuple(ids[:-1])))
    assert sent["references"] == [ids[0], *ids[-19:]]


@pytest.mark.parametrize("own_id", [None, "<é@x>"])
def test_an_id_that_a_header_cannot_carry_is_not_cited(own_id):
    sent = mail_desk().answer(letter(own_id, references=("<ü@x>", "<1@x>")))
    assert (sent["in_reply_to"], sent["references"]) == (None, ["<1@x>"])


def test_the_bots_ids_are_ascii_whatever_its_domain():
    sent = mail_desk(address="bot@bücher.example").answer(letter())
    assert sent["message_id"] == "<job1.0@xn--bcher-kva.example>"


def test_a_notice_goes_to_the_sender_alone_and_drops_nobody_from_the_thread():
    desk = mail_desk()
    routed = desk.receive(letter(reply_to=(BO,), cc=(CY,)))
    assert readers(desk.post(routed.effects[0].address, notice=True)) == ([ANN], [])
    assert readers(desk.post(desk.resolve(session=routed.session).address)) == ([BO], [CY])


@pytest.mark.parametrize(
    "settings",
    [
        {"session_keying": "sender"},
        {"session_keying": "subject"},
        {"session_key": lambda *_: "one"},
    ],
)
def test_where_a_history_spans_threads_only_those_on_all_of_it_read_along(settings):
    desk = mail_desk(**settings)
    assert readers(desk.answer(letter("<1@x>", cc=("Bo@example.org",)))) == (
        [ANN],
        ["Bo@example.org"],
    )
    assert readers(desk.answer(letter("<2@x>", cc=(BO, CY)))) == ([ANN], [BO])
    assert readers(desk.answer(letter("<3@x>", reply_to=(BO,)))) == ([BO], [])
    assert readers(desk.answer(letter("<4@x>", reply_to=(CY,), cc=(CY,)))) == ([ANN], [])


def test_an_answer_that_waited_leaves_out_whoever_missed_a_later_mail_of_its_session():
    desk = mail_desk(session_keying="sender")
    first = desk.receive(letter("<1@x>", cc=(BO,)))
    desk.receive(letter("<2@x>"))
    assert readers(desk.post(first.effects[0].address)) == ([ANN], [])


def test_within_one_thread_a_sender_may_add_a_reader():
    desk = mail_desk()
    desk.answer(letter("<1@x>"))
    assert readers(desk.answer(letter("<2@x>", references=("<1@x>",), cc=(BO,)))) == ([ANN], [BO])


def attached(desk, *files, cc=(), root="<1@x>", outcome=None):
    mail = letter(f"<mail{desk.jobs}@x>", references=(root,), subject=root, cc=cc)
    sent = desk.answer(mail, files=files, outcome=outcome)
    return [files[number] for number in sent["attach"]]


def test_files_that_everyone_has_are_named_instead_of_attached():
    desk = mail_desk()
    assert attached(desk, CHART) == [CHART]
    assert attached(desk, CHART, TABLE) == [TABLE]
    sent = desk.answer(letter("<9@x>", references=("<1@x>",)), files=(CHART, TABLE))
    assert sent["postscript"] == "Sent earlier in this thread: chart.png, table.csv"


def test_a_file_is_attached_again_on_request_in_another_thread_or_for_a_new_reader():
    desk, again = mail_desk(), File("chart.png", b"chart", resend=True)
    attached(desk, CHART)
    assert attached(desk, again) == [again]
    assert attached(desk, CHART, root="<2@x>") == [CHART]
    assert attached(desk, CHART, cc=(BO,)) == [CHART]
    assert attached(desk, CHART, cc=(CY,)) == [CHART]
    assert attached(desk, CHART, cc=("BO@example.org", CY)) == []


@pytest.mark.parametrize("outcome", [Rejected("550"), Delivered("", refused=(BO,))])
def test_a_file_that_did_not_reach_everyone_is_attached_again(outcome):
    desk = mail_desk()
    attached(desk, CHART, cc=(BO,), outcome=outcome)
    assert attached(desk, CHART, cc=(BO,)) == [CHART]
