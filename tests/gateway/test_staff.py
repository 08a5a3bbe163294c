"""Colleagues take a mail thread over, and mail that is only observed."""

import asyncio

import pytest

from tests.gateway.test_drafts import sees, told
from threadwise import ConfigError, HandOver, Later
from threadwise.domain import EmailPolicy, route_mail
from threadwise.domain.conversation import commands
from threadwise.domain.email.admission import admit
from threadwise.domain.email.staff import NO_CONVERSATION
from threadwise.domain.routing.verdict import observe
from threadwise.testing import Sandbox, mail

ANN, CY, BOT = "ann@example.net", "cy@example.net", "bot@example.org"


async def agent(turn):
    text = turn.message.text
    if text == "slow":
        await asyncio.sleep(100)
    yield f"answer to {text}"
    if text == "refund":
        yield HandOver("wants a refund")
    if text == "remind me":
        yield Later(60, "the reminder")


def desk(**settings):
    return Sandbox(agent, "email", staff=["@example.org"], **settings)


@pytest.mark.parametrize("keying", ["thread", "subject", "sender"])
@pytest.mark.parametrize("allow", ["*", "@example.net"])
def test_a_colleague_in_cc_takes_it_over_and_gives_it_back(allow, keying):
    with desk(allow=allow, session_keying=keying) as bot:
        asked = bot.say(ANN, "hello", cc="bo")
        mine = bot.say("bo", "I'll take this one", reply_to=asked.answer, to=ANN, cc=[BOT, CY])
        assert (mine.verdict, mine.reason) == ("observe", "taken_over")
        bot.restart()
        for sender in (ANN, CY):
            assert bot.say(sender, f"{sender} waits", reply_to=mine, cc="bo").reason == "paused"
        assert (len(bot.turns), len(bot.sent)) == (1, 1)
        done = bot.say("bo", "Hi,\n!resume\nThanks\nBo", reply_to=mine, cc=ANN).answer
        assert (done.text, done.to, done.cc) == (commands.RESUMED, ("bo@example.org",), ())
        for sender in (ANN, CY):
            turn = bot.say(sender, "more", reply_to=mine).turn
            assert told(turn) == ["I'll take this one", f"{sender} waits"]


def test_it_pauses_the_colleagues_session_and_none_that_was_not_written_to():
    with desk() as bot:
        asked = bot.say(ANN, "hello")
        bot.say(CY, "me too", thread=asked)
        bot.say("bo", "for Ann", thread=asked, to=[ANN, BOT])
        assert told(bot.say(CY, "more", thread=asked).turn) == []
        assert bot.say("bo", "just us", thread=asked).answer.to == ("bo@example.org",)
        assert bot.say(ANN, "still there?", thread=asked).reason == "paused"
        bot.say("bo", "!pause", thread=asked)
        assert bot.say("bo", "a note", thread=asked).reason == "paused"
        assert bot.say("bo", "!help", thread=asked).answer.text == commands.HELP
        assert bot.say("bo", "another matter").answer


def test_who_joins_a_paused_conversation_does_not_make_the_bot_write_to_its_person():
    with desk() as bot:
        asked = bot.say(ANN, "refund", cc=CY)
        assert bot.say(CY, "me too", reply_to=asked.answer, cc=ANN).reason == "paused"
        assert bot.say("di@example.net", "only me", thread=asked).answer.cc == ()
        bot.say("bo", "!resume", thread=asked)
        assert told(bot.say(CY, "more", thread=asked, cc=ANN).turn) == ["me too"]


def test_a_customer_is_taken_over_at_their_reply_to_too():
    with desk() as bot:
        asked = mail("hello", id="<a@x>", sender=ANN)
        asked["Reply-To"] = CY
        sees(bot, asked)
        bot.say("bo", "mine", reply_to=bot.sent[0], to=[CY, BOT])
        assert bot.say(ANN, "more", reply_to=bot.sent[0]).reason == "paused"


def test_staff_among_themselves_are_answered_and_pause_nothing():
    with desk() as bot:
        asked = bot.say(ANN, "hello")
        assert bot.say("bo", "who is this?", thread=asked, cc="di").answer.cc == ("di@example.org",)
        assert told(bot.say(ANN, "more", thread=asked).turn) == []


@pytest.mark.parametrize("text", ["mine", "!pause"])
def test_forged_or_automatic_staff_mail_pauses_nothing(text):
    with desk() as bot:
        asked = bot.say(ANN, "hello")
        headers = {"sender": "bo@example.org", "to": [ANN, BOT], "references": asked.id}
        sees(bot, mail(text, vouched_by=None, **headers))
        sees(bot, mail(text, id="<away@x>", **headers), automatic="auto_reply")
        assert told(bot.say(ANN, "more", thread=asked).turn) == []


@pytest.mark.parametrize("has_commands", [True, False])
def test_only_staff_pause_and_resume_and_it_holds_for_the_whole_thread(has_commands):
    with desk(commands=has_commands) as bot:
        asked = bot.say(ANN, "remind me")
        assert bot.say(CY, "!pause", thread=asked).answer.text == "answer to !pause"
        assert bot.say("bo", "!pause").answer.text == NO_CONVERSATION
        assert bot.say("bo", "!resume", thread=asked).answer.text == commands.NOT_PAUSED
        assert bot.say("bo", "!pause", thread=asked).answer.text == commands.PAUSED
        before = bot.sent
        for text in ("!resume", "!help", "!reset", "!stop"):
            assert bot.say(CY, text, thread=asked).reason == "paused"
        sees(bot, mail("", sender=ANN, references=asked.id), unreadable="it is too large")
        bot.wait(600)
        assert bot.sent == before
        bot.say("bo", "!resume", thread=asked)
        bot.wait(1)
        assert (bot.sent[-1].text, bot.sent[-1].to) == ("answer to the reminder", (ANN,))
        assert told(bot.turns[-1]) == ["(a mail that was not read: it is too large)"]
        assert len(bot.say(CY, "more", thread=asked).turn.history) == 2


def test_without_commands_they_are_text():
    with desk(commands=False) as bot:
        assert bot.say(ANN, "!help").answer.text == "answer to !help"


def test_of_a_kept_mails_quote_the_news_is_kept_once():
    known = "the parcel that you sent me last week came with a broken lid"
    quote = f"\n\nOn Monday Bo wrote:\n> The price is 40.\n>\n> answer to {known}"
    with desk() as bot:
        asked = bot.say(ANN, known)
        bot.say(ANN, "refund", thread=asked)
        for text in ("one", "two"):
            bot.say(ANN, text + quote, thread=asked)
        bot.say("bo", "!resume", thread=asked)
        one, news, two = told(bot.say(ANN, "more", thread=asked).turn)
        assert (one, two, "price is 40" in news, "parcel" in news) == ("one", "two", True, False)


def test_a_waiting_mails_quote_outlasts_a_pause():
    with desk() as bot:
        asked = bot.say(ANN, "slow", wait=False)
        bot.say(ANN, "see\n\nOn Monday Di wrote:\n> The price is 40.", thread=asked, wait=False)
        bot.say("bo", "!pause", thread=asked)
        bot.say("bo", "!resume", thread=asked)
        assert "price is 40" in told(bot.say(ANN, "more", thread=asked).turn)[-1]


def test_kept_quotes_stay_within_the_limit_on_context():
    with desk() as bot:
        asked = bot.say(ANN, "refund")
        for letter in "abcde":
            bot.say(ANN, f"see\n\nOn Monday Di wrote:\n> {letter * 19_000}", thread=asked)
        bot.say("bo", "!resume", thread=asked)
        assert 50_000 < len("".join(told(bot.say(ANN, "more", thread=asked).turn))) <= 60_000


def observing(message, policy):
    return observe("fyi") if message.text.startswith("fyi") else admit(message, policy)


def test_an_observed_mail_is_context_for_those_who_had_it():
    with Sandbox(agent, "email", admission=observing, allow=["ann", "bo", "cy"]) as bot:
        asked = bot.say("ann", "hello")
        bot.say("cy", "me too", thread=asked)
        assert bot.say("bo", "fyi", thread=asked, cc="ann").answers == []
        bot.say("eve", "fyi too", thread=asked, cc="ann")
        contexts = [
            bot.say(name, "more", thread=asked).turn.context for name in ("ann", "bo", "cy")
        ]
        assert [[(line.text, line.untrusted) for line in each] for each in contexts] == [
            [("fyi", False), ("fyi too", True)],
            [("fyi", False)],
            [],
        ]


def test_where_a_session_spans_threads_a_kept_mail_narrows_who_may_read_along():
    with Sandbox(agent, "email", admission=observing, session_keying="sender") as bot:
        bot.say("ann", "hello", cc="cy")
        bot.say("ann", "fyi, not for Cy")
        assert bot.say("ann", "more", cc="cy").answer.cc == ()


def test_route_mail_pauses_and_resumes_too():
    policy = EmailPolicy(
        address=BOT, allow="*", staff="@example.org", trusted_authserv_ids="mx.example.org"
    )
    memory = {}

    def route(text, sender, **headers):
        message = mail(text, id=f"<{len(memory)}@x>", sender=sender, references="<r@x>", **headers)
        routing = route_mail(message, policy, memory, text=text)
        memory.update(routing.remember)
        return routing.reason, routing.command, routing.recipients, bool(routing.session)

    assert route("mine", "bo@example.org", cc=ANN) == ("taken_over", None, (), False)
    assert route("hello", ANN) == ("paused", None, (), False)
    resumed = route("!resume", "bo@example.org", cc=ANN)
    assert resumed == ("staff_command", "resume", ("bo@example.org",), True)
    assert route("hello", ANN) == ("direct", None, (ANN,), True)


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"review": "chat"}, "(?s)review_account.*needs it.*review_channel"),
        ({"review_account": "matrix"}, "review_channel.*is missing"),
        ({"review_channel": "!desk:example.org"}, "review_account.*is missing"),
        ({"reviewers": []}, "reviewers.*is empty"),
        ({"staff": ["bo"]}, "staff.*'bo' is not"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, fault):
    with pytest.raises(ConfigError, match=fault):
        EmailPolicy(address=BOT, allow="*", sender_authentication="off", **settings)
