import pytest

from tests.domain.desk import ANN, BO, BOT, CY, letter, mail_desk
from threadwise import File
from threadwise.domain.email.threads import group


def thread(desk, mail):
    return desk.receive(mail).thread


def test_a_thread_is_named_after_the_oldest_id_that_its_first_mail_knows():
    assert thread(mail_desk(), letter("<1@x>")) == "<1@x>"
    assert thread(mail_desk(), letter("<3@x>", references=("<1@x>", "<2@x>"))) == "<1@x>"


def test_a_mail_that_comes_after_its_reply_joins_it():
    desk = mail_desk()
    reply = desk.receive(letter("<3@x>", references=("<1@x>", "<2@x>")))
    assert desk.receive(letter("<2@x>")).session == reply.session


def test_the_nearest_known_reference_decides_and_no_id_changes_its_thread():
    desk = mail_desk()
    desk.receive(letter("<1@x>"))
    desk.receive(letter("<2@x>"))
    assert thread(desk, letter("<3@x>", references=("<1@x>", "<2@x>"))) == "<2@x>"
    assert thread(desk, letter("<4@x>", references=("<1@x>",))) == "<1@x>"


def test_someone_who_joins_a_thread_gets_a_session_of_their_own():
    desk = mail_desk()
    desk.receive(letter("<1@x>"))
    desk.receive(letter("<2@x>", references=("<1@x>",)))
    joined = desk.receive(letter("<3@x>", BO, references=("<2@x>",)))
    assert joined.session == "email/thread/bo@example.org/<1@x>"


def test_nobody_elses_mail_can_move_a_senders_conversation():
    desk = mail_desk()
    desk.receive(letter("<1@x>"))
    desk.receive(letter("<2@x>", BO))
    assert thread(desk, letter("<3@x>", references=("<1@x>", "<2@x>"))) == "<1@x>"


def test_mails_without_any_id_are_threads_of_their_own():
    desk = mail_desk()
    assert thread(desk, letter(None, text="one")) != thread(desk, letter(None, text="two"))


def test_outlooks_thread_index_ties_mails_that_cite_nothing():
    desk = mail_desk()
    desk.receive(letter("<1@x>", outlook_thread="aa"))
    assert thread(desk, letter("<2@x>", outlook_thread="aa")) == "<1@x>"
    assert thread(desk, letter("<3@x>", outlook_thread="bb")) == "<3@x>"


@pytest.mark.parametrize(("keying", "name"), [("gmail_thread_id", "gmail:7"), ("thread", "<2@x>")])
def test_gmails_conversation_counts_only_when_asked_for(keying, name):
    desk = mail_desk(session_keying=keying)
    desk.receive(letter("<1@x>", gmail_thread="7"))
    assert thread(desk, letter("<2@x>", gmail_thread="7")) == name


def test_a_known_reference_wins_over_gmails_conversation():
    desk = mail_desk(session_keying="gmail_thread_id")
    desk.receive(letter("<1@x>", gmail_thread="7"))
    assert thread(desk, letter("<2@x>", gmail_thread="8", references=("<1@x>",))) == "gmail:7"
    assert thread(desk, letter("<3@x>")) == "<3@x>"


@pytest.mark.parametrize(
    ("reply", "joins"),
    [
        ({}, True),
        ({"cc": ("BO@example.org",)}, True),
        ({"to": (BOT, ANN, BO)}, True),
        ({"sender": BO}, True),
        ({"cc": (CY,)}, False),
        ({"sender": CY}, False),
        ({"subject": "Re: Other"}, False),
        ({"references": ()}, False),
    ],
)
def test_a_reply_to_a_rewritten_id_is_found_by_subject_unless_it_adds_a_reader(reply, joins):
    desk = mail_desk()
    desk.answer(letter("<1@x>", cc=(BO,)))
    mail = letter("<2@x>", **{"subject": "AW: plan", "references": ("<relay@x>",), **reply})
    assert (thread(desk, mail) == "<1@x>") is joins


@pytest.mark.parametrize("threads", [2, 3])
def test_a_subject_that_was_sent_in_several_threads_finds_none(threads):
    desk = mail_desk()
    for number in range(threads):
        desk.answer(letter(f"<{number}@x>"))
    assert thread(desk, letter("<9@x>", references=("<relay@x>",))) == "<relay@x>"


@pytest.mark.parametrize(
    ("keying", "key"),
    [
        ("thread", "email/thread/ann@example.org/<1@x>"),
        ("subject", "email/subject/ann@example.org/the%20plan"),
        ("sender", "email/sender/ann@example.org"),
    ],
)
def test_the_stored_formats_of_session_keys_do_not_change(keying, key):
    mail = letter(sender="Ann@Example.org", subject=" Fwd: RE[2]: The  Plan")
    assert mail_desk(session_keying=keying).receive(mail).session == key


def test_long_ids_give_short_keys_that_still_differ():
    desk = mail_desk()
    sessions = {desk.receive(letter(f"<{'a' * 800}{n}@x>")).session for n in (1, 2)}
    assert len(sessions) == 2
    assert max(map(len, [*sessions, *desk.memory])) < 200
    assert desk.receive(letter(f"<{'a' * 116}@x>")).session.endswith("a@x>")


def test_the_stored_format_of_the_memory_does_not_change():
    desk = mail_desk()
    desk.answer(letter(), files=(File("a.txt", b"a"),))
    first, sent = "3c13d06da6c4cddd145d1e5b3cecac95", "c6509ef0fa145d6e04e715fcca9ce484"
    session, answer = "email%2Fthread%2Fann@example.org%2F<1@x>", "<job1.0@example.org>"
    place = {"session": f"email/thread/{ANN}/<1@x>", "thread": "<1@x>", "correspondent": ANN}
    assert desk.memory == {
        f"carried-by/{first}": [place],
        f"carried-by/{sent}": [place],
        "copy/ce89f4f7d26b1348960adc8f3c5c8ac2": ["<1@x>6dd8b057d034a9fe", False, ""],
        f"file/{first}/ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb": [ANN],
        f"latest/{session}/{first}": {
            "to": [ANN],
            "cc": [],
            "subject": "Re: Plan",
            "in_reply_to": answer,
            "references": ["<1@x>", answer],
        },
        f"pace/{ANN}": [0],
        f"sent/{sent}": "job1",
        f"sent-subject/{ANN}/64879f7d6b960a01909762d911a32d45": {"<1@x>": [ANN]},
        f"session/{session}": {"place": place, "readers": [ANN]},
        f"sides/{first}": [place],
        **{f"thread-of/{scope}/{id_}": "<1@x>" for scope in ("", ANN) for id_ in ("<1@x>", answer)},
    }


def test_an_archive_is_grouped_through_any_chain_of_shared_ids():
    assert group([["a"], ["b"], ["c"], [], ["c", "b"], ["e"], ["b", "a"]]) == [0, 0, 0, 3, 0, 5, 0]


def test_only_prefixes_are_left_out_of_a_subjects_session():
    desk = mail_desk(session_keying="subject")
    sessions = {desk.receive(letter(subject=text)).session for text in ("Ask re: tax", "Ask tax")}
    assert len(sessions) == 2
