"""Mail that waits for a person in the drafts folder, and what people send from the mailbox."""

import pytest
from attrs import evolve

from threadwise import Later, Question
from threadwise.adapters.email.reading import read
from threadwise.domain.conversation.drafts import HAS_VANISHED
from threadwise.domain.email.mail import Mail
from threadwise.testing import Sandbox, mail

REMINDER = "It is time. Please call us."


async def agent(turn):
    yield REMINDER if turn.trigger == "timer" else f"answer to {turn.message.text}"
    if turn.message.text == "remind me":
        yield Later(60, "the reminder")
    if turn.message.text == "ask":
        yield Question("Shall I?")


def said(turn):
    return [entry.text for entry in turn.history if entry.role == "assistant"]


def told(turn):
    return [line.text for line in turn.context]


def sees(bot, message, **fields):
    bot._server.report(evolve(read(message.as_bytes()), **fields))
    bot.wait()


def waiting(bot):
    sql = "SELECT COUNT(*) FROM jobs WHERE state = 'held'"
    return bot._database._connection.execute(sql).fetchone()[0]


@pytest.fixture
def bot():
    with Sandbox(agent, "email", review="drafts", staff=["bo"]) as bot:
        yield bot


def test_a_draft_is_put_once_is_not_sent_and_goes_when_it_is_withdrawn(bot):
    bot.fail_next_sends("response_lost")
    asked = bot.say("ann", "hello", cc="cy")
    bot.restart()
    (draft,) = bot.drafts
    assert (draft.text, draft.reply_to) == ("answer to hello", asked.id)
    assert (draft.to, draft.cc) == (("ann@example.org",), ("cy@example.org",))
    assert (bot.sent, asked.answers) == ([], [])
    bot.say("ann", "!reset", thread=asked)
    assert (bot.sent, bot.drafts) == ([], [])
    assert bot.answer_by_hand(asked, "my own words").reason == "answered_by_hand"


@pytest.mark.parametrize("vanishes_first", [False, True])
@pytest.mark.parametrize("new_id", [False, True])
def test_what_was_really_sent_is_the_history(bot, new_id, vanishes_first):
    asked = bot.say("ann", "hello")
    (draft,) = bot.drafts
    bot.restart()
    if vanishes_first:
        bot.delete_draft(draft)
    sent = bot.send_draft(draft, "Better words.\n\nOn Monday Ann wrote:\n> hello", new_id=new_id)
    assert (sent.reason, sent.session, waiting(bot)) == ("draft_sent", asked.session, 0)
    sees(bot, mail("thanks", id="<r@x>", subject="Other", references=sent.id))
    turn = bot.turns[-1]
    assert (turn.session, said(turn), told(turn)) == (asked.session, ["Better words."], [])
    assert bot.sent == []


def test_a_second_sighting_adds_nothing_and_a_second_mail_is_a_persons(bot):
    asked = bot.say("ann", "hello")
    sent = bot.send_draft(bot.drafts[0], new_id=True)
    for copy in (evolve(sent, text="with a footer"), evolve(sent, id="<relayed@x>")):
        bot._server.report(bot._server.dialect.event(copy, "posted", bot._server))
    assert said(bot.say("ann", "more", thread=asked).turn) == ["answer to hello"]
    assert bot.answer_by_hand(asked, "And another thing").reason == "answered_by_hand"


@pytest.mark.parametrize("inbox_first", [False, True])
def test_a_copy_in_the_inbox_of_a_draft_that_staff_sent_as_themselves_changes_nothing(
    bot, inbox_first
):
    asked = bot.say("ann", "hello")
    id_ = bot.drafts[0].id if inbox_first else "<new@x>"
    copy = mail("Mine", id=id_, sender="bo@example.org", to=asked.sender, references=asked.id)
    for is_sent in (not inbox_first, inbox_first):
        sees(bot, copy, is_from_sent_folder=is_sent)
    turn = bot.say("ann", "more", thread=asked).turn
    assert (said(turn), told(turn)) == (["Mine"], [])


@pytest.mark.parametrize("new_id", [False, True])
def test_a_question_in_a_draft_can_be_answered_once_a_person_has_sent_it(bot, new_id):
    bot.say("ann", "ask")
    bot.wait(2 * 86_400)  # its time has not begun
    sent = bot.send_draft(bot.drafts[0], new_id=new_id)
    assert bot.say("ann", "yes", reply_to=sent).turn.choice.option == "yes"


def test_a_deleted_draft_is_discarded(bot):
    asked = bot.say("ann", "hello")
    bot.delete_draft(bot.drafts[0])
    assert waiting(bot) == 0
    turn = bot.say("ann", "more", thread=asked).turn
    assert (said(turn), told(turn)) == ([], [HAS_VANISHED])


def test_a_reply_finds_its_session_if_the_sent_folder_never_shows_the_draft(bot):
    asked = bot.say("ann", "hello")
    sees(bot, mail("thanks", id="<r@x>", subject="Other", references=bot.drafts[0].id))
    assert [turn.session for turn in bot.turns] == [asked.session] * 2


@pytest.mark.parametrize("vanishes_first", [False, True])
@pytest.mark.parametrize(
    ("number", "text"), [(0, None), (1, "Dear Ann! It is\ntime."), (0, "New"), (1, "New")]
)
def test_of_two_drafts_to_one_mail_the_other_stays(bot, number, text, vanishes_first):
    asked = bot.say("ann", "remind me")
    bot.wait(61)
    both = bot.drafts
    assert [draft.reply_to for draft in both] == [asked.id] * 2
    if vanishes_first:
        bot.delete_draft(both[number])
    sent = bot.send_draft(both[number], text, new_id=True)
    assert (bot.drafts, waiting(bot)) == ([both[1 - number]], 1)
    last = bot.send_draft(bot.drafts[0], "Last", new_id=True)
    assert waiting(bot) == 0
    turn = bot.say("ann", "more", thread=asked).turn
    assert (said(turn), told(turn)) == ([sent.text, last.text], [])


@pytest.mark.parametrize("is_other_deleted", [False, True])
def test_the_draft_whose_words_were_sent_is_closed_and_leaves_the_folder(bot, is_other_deleted):
    asked = bot.say("ann", "remind me")
    bot.wait(61)
    other = bot.drafts[0]
    if is_other_deleted:
        bot.delete_draft(other)
    bot.answer_by_hand(asked, "Dear Ann! It is\ntime.")
    assert bot.drafts == ([] if is_other_deleted else [other])
    turn = bot.say("ann", "more", thread=asked).turn
    assert told(turn) == [HAS_VANISHED] * is_other_deleted


def test_a_forward_is_not_the_draft_and_is_no_context_for_the_customer(bot):
    asked = bot.say("ann", "hello")
    assert bot.answer_by_hand(asked, "a known fraud", to="bo").reason == "answered_by_hand"
    assert (len(bot.drafts), bot.say("ann", "well?", thread=asked).reason) == (1, "paused")
    bot.say("bo", "!resume", thread=asked)
    turn = bot.say("ann", "more", thread=asked).turn
    assert (said(turn), told(turn), bot.sent) == ([], ["well?"], [])


def test_an_answer_from_the_shared_mailbox_pauses_the_thread_and_is_context():
    with Sandbox(agent, "email", staff=["bo"]) as bot:
        asked = bot.say("ann", "hello")
        answer = bot.answer_by_hand(asked, "I will call you", cc="cy")
        sees(bot, mail(answer.text, id=answer.id, sender=answer.sender, references=asked.id))
        sees(bot, mail("when?", id="<r@x>", subject="Other", references=answer.id))
        assert bot.say("cy", "me too", reply_to=answer).reason == "paused"
        assert len(bot.turns) == 1
        bot.say("bo", "!resume", thread=asked)
        assert told(bot.say("ann", "more", thread=asked).turn) == ["I will call you", "when?"]


@pytest.mark.parametrize("reply_to", ["ann@example.org", "desk@example.net"])
def test_a_mail_that_a_person_answered_before_the_bot_read_it_is_not_answered_again(reply_to):
    """After a downtime the sent folder is read first."""
    asked = mail("hello", id="<q@x>", sender="ann@example.org")
    asked["Reply-To"] = reply_to
    answer = mail(
        "I am here", id="<a@x>", sender="bot@example.org", to=reply_to, references="<q@x>"
    )
    with Sandbox(agent, "email") as bot:
        sees(bot, answer, is_from_sent_folder=True)
        sees(bot, asked)
        assert (bot.turns, bot.sent) == ([], [])
        assert bot.say("ann", "another matter").answer


def test_what_is_of_no_interest_in_the_folders_pauses_nothing_and_leaves_one_record():
    with Sandbox(agent, "email") as bot:
        asked = bot.say("ann", "hello")
        ours = {"sender": "bot@example.org", "to": asked.sender}
        relayed = mail("answer", id="<relayed@x>", references=asked.id, **ours)
        relayed["Auto-Submitted"] = "auto-generated"
        stripped = mail("answer", id=asked.answer.id, references=asked.id, **ours)
        for message in (relayed, stripped, mail("private", id="<other@x>", **ours)):
            sees(bot, message, is_from_sent_folder=True)
        bot._server.report(Mail(vanished_draft="<unknown@x>"))
        assert told(bot.say("ann", "more", thread=asked).turn) == []
        assert len(bot._record.routed) == 3


def test_only_a_draft_can_be_sent_as_one(bot):
    with pytest.raises(ValueError, match="not one of this account's `drafts`"):
        bot.send_draft(bot.say("ann", "hello"))
