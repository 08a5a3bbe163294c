"""Mail that waits for a person in the drafts folder."""

from threadwise.testing import Sandbox


async def agent(turn):
    yield f"answer to {turn.message.text}"


def test_a_draft_is_put_once_is_not_sent_and_goes_when_it_is_withdrawn():
    with Sandbox(agent, "email", review="drafts") as bot:
        bot.fail_next_sends("response_lost")
        mail = bot.say("ann", "hello", cc="cy")
        bot.restart()
        (draft,) = bot.drafts
        assert (draft.text, draft.reply_to) == ("answer to hello", mail.id)
        assert (draft.to, draft.cc) == (("ann@example.org",), ("cy@example.org",))
        assert (bot.sent, mail.answers) == ([], [])
        bot.say("ann", "!reset", thread=mail)
        assert (bot.sent, bot.drafts) == ([], [])
