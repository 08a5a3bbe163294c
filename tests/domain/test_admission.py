import pytest
from attrs import evolve

from threadwise import ConfigError
from threadwise.domain.chat.admission import admit
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.matrix.policy import MatrixPolicy

ROOM = "!room:hs"
HELLO = ChatMessage(id="$1", channel=ROOM, sender="@ann:hs", text="hello")
MENTION = evolve(HELLO, mentions_bot=True)
FROM_THE_BOT = evolve(HELLO, id="$0", sender="@bot:hs", author="self")


def decide(message, **settings):
    decision = admit(message, MatrixPolicy(**{"allow": ["*:hs"], **settings}))
    return f"{decision.verdict} {decision.reason}"


@pytest.mark.parametrize(
    ("settings", "unaddressed"),
    [
        ({}, "ignore not_addressed"),
        ({"free_response_channels": [ROOM]}, "answer free_response"),
        ({"free_response_channels": ["!other:hs"]}, "ignore not_addressed"),
        ({"require_mention": False}, "answer free_response"),
        ({"ambient_channels": [ROOM]}, "observe ambient"),
        ({"ambient_channels": [ROOM], "require_mention": False}, "observe ambient"),
    ],
)
def test_the_channel_decides_about_messages_that_do_not_address_the_bot(settings, unaddressed):
    assert decide(HELLO, **settings) == unaddressed
    assert decide(MENTION, **settings) == "answer mention"


def test_a_direct_chat_needs_no_mention_and_no_place_in_allow_channels():
    assert decide(evolve(HELLO, is_direct=True), allow_channels=["!other:hs"]) == "answer direct"


def test_checks_run_from_the_author_to_the_sender_to_the_channel_to_the_address():
    settings = {"allow_channels": ["!other:hs"]}
    stranger = evolve(HELLO, sender="@eve:evil")
    assert decide(evolve(stranger, author="self"), **settings) == "ignore own_message"
    assert decide(evolve(stranger, author="automatic"), **settings) == "ignore automatic"
    assert decide(stranger, **settings) == "ignore sender_not_allowed"
    assert decide(HELLO, **settings) == "ignore channel_not_allowed"
    assert decide(HELLO, allow_channels=[ROOM]) == "ignore not_addressed"


@pytest.mark.parametrize(
    ("allow", "sender", "allowed"),
    [
        (["@ann:hs"], "@ann:hs", True),
        (["@ann:hs"], "@Ann:hs", False),
        (["@ann:hs"], "@ann:hs.evil", False),
        (["*:example.org"], "@ann:example.org", True),
        (["*:example.org"], "@ann:evil-example.org", False),
        (["*:example.org"], "@ann:sub.example.org", False),
        (["*:example.org"], "@ann:example.org:8448", False),
        (["*:8448"], "@ann:example.org:8448", False),
        (["@bo:hs", "*"], "@eve:evil", True),
    ],
)
def test_allow_matches_whole_ids_and_whole_servers(allow, sender, allowed):
    message = evolve(MENTION, sender=sender, sender_name="@ann:hs")
    assert decide(message, allow=allow) == (
        "answer mention" if allowed else "ignore sender_not_allowed"
    )


@pytest.mark.parametrize("allow", [[], ["ann"], ["@ann"], ["example.org"], ["@*:hs"]])
def test_an_allow_list_that_cannot_mean_what_it_says_is_an_error(allow):
    with pytest.raises(ConfigError, match="allow: "):
        MatrixPolicy(allow=allow)


def test_a_genuine_reply_addresses_the_bot_only_if_the_bot_wrote_the_parent():
    assert decide(evolve(HELLO, parent=FROM_THE_BOT)) == "answer reply"
    assert decide(evolve(HELLO, parent=HELLO)) == "ignore not_addressed"


def test_a_follow_up_is_answered_unless_it_is_meant_for_others():
    follow_up = evolve(HELLO, thread="$root", in_followed_thread=True)
    assert decide(follow_up) == "answer followed_thread"
    assert decide(follow_up, follow_threads=False) == "ignore not_addressed"
    assert decide(evolve(follow_up, mentions_others=True)) == "observe mentions_others"
    assert decide(evolve(follow_up, mentions_others=True, mentions_bot=True)) == "answer mention"


def test_a_bare_mention_is_a_turn_but_an_empty_message_is_not():
    assert decide(evolve(MENTION, text="")) == "answer mention"
    assert decide(evolve(HELLO, text=" ", is_direct=True)) == "ignore empty"


def test_a_bot_is_answered_only_if_listed_and_only_on_a_mention():
    bot = evolve(MENTION, sender="@ci:hs", author="bot")
    assert decide(bot, allow=["*"]) == "ignore bot_not_allowed"
    assert decide(bot, allow_bots=["@ci:hs"]) == "answer mention"
    unmarked = evolve(HELLO, sender="@ci:hs", is_direct=True)
    assert decide(unmarked, allow_bots=["@ci:hs"]) == "ignore bot_without_mention"
