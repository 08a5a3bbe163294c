"""Mail that waits for a person in a review channel."""

from contextlib import contextmanager

import pytest

from threadwise import File, HandOver, Later, Question
from threadwise.domain.conversation import commands, drafts
from threadwise.testing import MemoryAccount, Sandbox

REPORT = File("report.txt", b"figures", "text/plain")


async def agent(turn):
    text = turn.message.text
    if text == "fail":
        raise RuntimeError("out of order")
    if text == "say nothing":
        return
    yield f"answer to {text}"
    if text == "file":
        yield REPORT
    if text == "remind me":
        yield Later(3600, "the reminder")
    if text == "refund":
        yield HandOver("wants a refund")
    if text == "ask":
        yield Question("Shall I?")


class Desk:
    def __init__(self, bot, chat):
        self.bot, self.chat = bot, chat

    @property
    def questions(self):
        return [post for post in self.chat.sent if post.text.startswith(drafts.HOW_TO_REVIEW)]

    def reply(self, text, *, under=None, by="bo"):
        self.chat.say(by, text, thread=under or self.questions[-1])
        self.bot.wait(1)

    def history(self, post):
        turn = self.bot.say("ann", "more", thread=post).turn
        return [(entry.role, entry.text) for entry in turn.history]


@pytest.fixture
def desk(platform):
    @contextmanager
    def desk(**settings):
        chat = MemoryAccount(platform)
        where = {"review_account": platform, "review_channel": chat._server.dialect.channel("desk")}
        with Sandbox(
            agent, "email", beside=[chat], **{"review": "chat", **where, **settings}
        ) as bot:
            yield Desk(bot, chat)

    return desk


def test_a_draft_is_shown_in_one_thread_and_leaves_once_as_shown(desk):
    with desk() as at:
        mail = at.bot.say("ann", "file", cc="cy")
        root, files, question = at.chat.sent
        assert (files.thread, question.thread, files.files) == (root.id, root.id, (REPORT,))
        for shown in ("\nfile\n", "answer to file", "To: ann@example.org", "Cc: cy@example.org"):
            assert shown in root.text
        at.bot.say("ann", "later mail", thread=mail, cc="di")
        at.bot.restart()
        at.bot.wait(40 * 86_400)
        assert at.bot.sent == []
        at.reply("Send!", under=root)
        at.reply("send", under=root, by="cy")
        (sent,) = at.bot.sent
        assert (sent.text, sent.files, sent.reply_to) == ("answer to file", (REPORT,), mail.id)
        assert (sent.to, sent.cc) == (("ann@example.org",), ("cy@example.org",))
        assert "chose **send**" in question.text
        assert at.chat.sent[-1].text == drafts.NONE_WAITS
        assert at.history(mail) == [
            ("user", "file"),
            ("user", "later mail"),
            ("assistant", "answer to file\n(file: report.txt)"),
        ]


def test_a_timers_draft_does_not_follow_later_mail(desk):
    with desk() as at:
        mail = at.bot.say("ann", "remind me", cc="cy")
        at.bot.wait(3601)
        question = at.questions[-1]
        at.bot.say("ann", "later mail", thread=mail, subject="Something else")
        at.reply("send", under=question)
        (sent,) = at.bot.sent
        assert (sent.cc, sent.subject, sent.reply_to) == (("cy@example.org",), "Re: Hello", mail.id)


def test_a_discarded_draft_is_no_history_and_the_agent_is_told(desk):
    with desk() as at:
        mail = at.bot.say("ann", "ask")
        at.reply("discard")
        assert at.history(mail) == [("user", "ask")]
        assert [line.text for line in at.bot.turns[-1].context] == [drafts.WAS_DISCARDED]
        assert at.bot.say("ann", "yes", thread=mail).turn.choice is None
        assert at.bot.sent == []


def test_a_correction_gives_a_new_draft_in_the_same_thread_for_the_same_people(desk):
    with desk() as at:
        mail = at.bot.say("ann", "hello", cc="cy")
        root = at.chat.sent[0]
        at.bot.say("ann", "other", thread=mail, cc="di")
        at.reply("shorter", under=root)
        at.reply("kinder", under=root)
        told = " ".join(line.text for line in at.bot.turns[-1].context)
        assert ("shorter" in told, "answer to hello" in told) == (True, False)
        assert [post.thread for post in at.questions][-1] == root.id
        at.reply("send", under=root)
        assert [(p.text, p.cc) for p in at.bot.sent] == [("answer to kinder", ("cy@example.org",))]
        assert "shorter" not in str(at.history(mail))


@pytest.mark.parametrize("platform", ["matrix"])
def test_the_agent_is_told_which_files_the_corrected_draft_had(desk):
    with desk() as at:
        at.bot.say("ann", "file")
        at.reply("shorter")
        assert "report.txt" in at.bot.turns[-1].context[0].text


@pytest.mark.parametrize("platform", ["matrix"])
def test_what_a_correction_points_at_reaches_the_agent(desk):
    with desk() as at:
        at.bot.say("ann", "hello")
        root = at.chat.sent[0]
        pointer = at.chat.say("cy", "the price is 40", thread=root, mentions=["bo"])
        at.bot.wait(1)
        at.chat.say("bo", "use this", thread=root, reply_to=pointer)
        at.bot.wait(1)
        turn = at.bot.turns[-1]
        assert turn.message.text == "use this"
        assert [line.text for line in turn.context if line.kind == "quote"] == [
            "@bo:example.org the price is 40"
        ]


def test_a_send_that_was_typed_before_the_new_draft_came_does_not_send_it(desk):
    with desk() as at:
        at.bot.say("ann", "hello")
        root = at.chat.sent[0]
        at.reply("shorter", under=root)
        at.chat._server.now = lambda: at.questions[-1].sent_at - 0.5
        at.reply("send", under=root)
        assert at.bot.sent == []


def test_only_reviewers_decide(desk, platform):
    with desk(reviewers={"matrix": "@bo:example.org", "mattermost": "@Bo"}[platform]) as at:
        at.bot.say("ann", "hello")
        at.reply("send", by="cy")
        at.reply("change it", by="cy")
        assert (at.bot.sent, len(at.bot.turns)) == ([], 1)
        at.reply("1")
        assert len(at.bot.sent) == 1


def test_a_customers_words_cannot_leave_their_code_block(desk):
    with desk() as at:
        at.bot.say("ann", "```\n@all @bo @bo:example.org\n````\n@room", subject="@channel")
        layout = at.chat._server.dialect.rules.layout
        assert not any(layout.mentions(post.text) for post in at.chat.sent)
        assert "`````\nFrom: ann" in at.chat.sent[0].text


def test_nothing_but_a_send_leaves_unreviewed(desk):
    with desk() as at:
        mail = at.bot.say("ann", "remind me")
        at.bot.wait(3601)
        assert len(at.questions) == 2
        for text in ("!help", "!stop", "!reset", "fail"):
            at.bot.say("ann", text, thread=mail)
        assert (at.bot.sent, at.questions) == ([], [])
        assert "RuntimeError: out of order" in at.chat.sent[-1].text
        at.bot.send("explicit", to="ann")
        assert [post.text for post in at.bot.sent] == ["explicit"]


def test_a_reviewed_mail_that_is_refused_is_not_altered_and_reviewers_hear_of_it(desk):
    with desk() as at:
        at.bot.say("ann", "file")
        at.bot.fail_next_sends("rejected")
        at.reply("send")
        assert at.bot.sent == []
        assert "not delivered: the server refused it" in at.chat.sent[-1].text


def test_a_question_in_a_reviewed_mail_can_be_answered_once_it_has_left(desk):
    with desk() as at:
        at.bot.say("ann", "ask")
        at.reply("send")
        assert at.bot.say("ann", "yes", thread=at.bot.sent[0]).turn.choice.option == "yes"
        assert len(at.bot.sent) == 1


def test_a_hand_over_is_told_and_only_its_own_answer_does_not_wait(desk):
    with desk() as at:
        mail = at.bot.say("ann", "hello")
        at.bot.say("ann", "refund", thread=mail)
        assert any("wants a refund" in post.text for post in at.chat.sent)
        for question in at.questions:
            at.reply("send", under=question)
        assert [post.text for post in at.bot.sent] == ["answer to refund"]
        assert at.bot.say("ann", "hello?", thread=mail, wait=False).verdict == "observe"


@pytest.mark.parametrize("corrections", [[], ["kinder", "shorter"]])
def test_a_hand_overs_draft_can_be_corrected_and_is_not_said_to_wait(desk, corrections):
    with desk() as at:
        at.bot.say("ann", "refund")
        thread = at.questions[-1]
        for text in (*corrections, "send"):
            at.reply(text, under=thread)
        assert [post.text for post in at.bot.sent] == [f"answer to {['refund', *corrections][-1]}"]
        assert drafts.WAITS_FOR_RESUME not in [post.text for post in at.chat.sent]


def test_reviewers_are_told_when_a_correction_gives_no_draft(desk):
    with desk() as at:
        at.bot.say("ann", "hello")
        root = at.chat.sent[0]
        at.reply("say nothing")
        assert (at.chat.sent[-1].thread, "no new draft" in at.chat.sent[-1].text) == (root.id, True)


@pytest.mark.parametrize(("hours_later", "option"), [(23, "yes"), (25, None)])
def test_a_questions_time_runs_from_its_drafts_approval(desk, hours_later, option):
    with desk() as at:
        at.bot.say("ann", "ask")
        at.bot.wait(3 * 86_400)
        assert len(at.bot.turns) == 1
        at.reply("send")
        at.bot.wait(hours_later * 3600)
        at.bot.say("ann", "yes", thread=at.bot.sent[0])
        assert at.bot.turns[1].choice.option == option
        assert any("has expired" in post.text for post in at.chat.sent) == (option is None)


@pytest.mark.slow
def test_a_draft_expires_after_a_year(desk):
    with desk() as at:
        at.bot.say("ann", "hello")
        question = at.questions[-1]
        at.bot.wait(367 * 86_400)
        assert commands.EXPIRED in question.text


def test_failure_notices_can_be_switched_off():
    with Sandbox(agent, "email", failure_notices=False) as bot:
        assert bot.say("ann", "fail").answers == []
        assert bot.say("ann", "hello").answer.text == "answer to hello"
