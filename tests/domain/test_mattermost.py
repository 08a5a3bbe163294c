import pytest

from threadwise import ConfigError
from threadwise.domain.conversation.answer import Answer
from threadwise.domain.delivery.layout import lay_out
from threadwise.domain.mattermost.catch_up import changes
from threadwise.domain.mattermost.mentions import (
    mentioned,
    without_channel_pings,
    without_leading_mention,
)
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.posts import PostEvent
from threadwise.domain.mattermost.rules import MattermostRules

ANN, BOT = "a" * 26, "b" * 26


@pytest.mark.parametrize(
    "text",
    [
        "thanks @Ops.",
        "@ops:",
        "(@ops)",
        "@ops's",
        "end.@ops",
        "_@ops_",
        "> @ops",
        "`a` @ops `b`",
        "` @ops",
        "a\n    @ops",
        "- a\n\n    @ops",
        "```\nx\n```\n@ops",
    ],
)
def test_these_mention_ops(text):
    assert mentioned(text, "ops") == (True, False)


@pytest.mark.parametrize(
    ("text", "others"),
    [
        *((text, True) for text in ("@ops-eu", "@ops.lee", "@ops2")),
        *(
            (text, False)
            for text in (
                "me@ops",
                "`@ops`",
                "``a ` @ops``",
                "```\n@ops\n```",
                "~~~\n```\n@ops",
                "    @ops",
            )
        ),
        *(
            (text, False)
            for text in ("https://x.example/@ops", "@all", "@channel.", "@here", "a @ b")
        ),
    ],
)
def test_these_do_not(text, others):
    assert mentioned(text, "ops") == (False, others)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("@Ops: /reset", "/reset"),
        ("@ops\n    a\n  b  c ", "    a\n  b  c "),
        ("@ops", ""),
        ("@ops\xa0!reset", "!reset"),
        ("@ops\u3000!reset", "!reset"),
        ("**@ops**:!reset", "!reset"),
        ("@ops :tada: thanks", ":tada: thanks"),
        ("ask  @ops now", "ask  @ops now"),
        ("@ops-eu @ops", "@ops-eu @ops"),
    ],
)
def test_removing_the_mention_changes_nothing_else(text, left):
    assert without_leading_mention(text, "ops") == left


def test_the_output_pings_no_whole_channel_but_code_and_people_are_left_alone():
    assert (
        without_channel_pings("@ALL _@here_ &#64;channel @&#97;ll")
        == "@\u200bALL _@\u200bhere_ &#64;\u200bchannel @\u200b&#97;ll"
    )
    assert without_channel_pings("@allen\n```\n@all\n```") == "@allen\n```\n@all\n```"


def test_a_fence_inside_a_code_block_does_not_end_it():
    assert without_channel_pings("```\n    ```\n```\n@all").endswith("@\u200ball")


def test_what_was_said_while_the_bot_was_out_of_a_channel_is_not_news():
    posts = [
        {"id": "in", "create_at": 1},
        {
            "id": "",
            "create_at": 2,
            "type": "system_remove_from_channel",
            "props": {"removedUserId": BOT},
        },
        {"id": "out", "create_at": 3},
        {"id": "", "create_at": 4, "type": "system_join_channel", "user_id": BOT},
        {"id": "back", "create_at": 5},
    ]
    assert [post["id"] for post, _ in changes(posts, BOT, after_ms=0) if post["id"]] == [
        "in",
        "back",
    ]


def rules(**settings):
    policy = MattermostPolicy(**{"allow": ["@Ann"], **settings}).with_ids({"ann": ANN})
    return MattermostRules(policy, BOT, "ops", max_post_characters=100)


def test_quieting_a_ping_does_not_push_a_post_over_the_servers_limit():
    parts = lay_out(Answer(text="@all " * 100), rules(max_message_length=5000).layout)
    assert max(len(part.text) for part in parts) <= 100


def route(kind="O", *, settings=None, **post):
    post = {"id": "p", "channel_id": "c", "user_id": ANN, "message": "@ops hi", **post}
    return rules(**settings or {}).route(PostEvent(post, kind), {}, 0)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "mention"),
        ({"user_id": "e" * 26, "props": {"override_username": "ann"}}, "sender_not_allowed"),
        ({"type": "system_auto_responder"}, "automatic"),
        ({"type": "me"}, "mention"),
        ({"props": {"from_bot": "true"}}, "bot_not_allowed"),
        ({"props": {"from_webhook": "true"}}, "bot_not_allowed"),
        (
            {"props": {"from_webhook": "true"}, "settings": {"allow_bots": ["ann"]}},
            "bot_not_allowed",
        ),
        (
            {"props": {"from_webhook": "true"}, "settings": {"allow_bots": ["webhook:ann"]}},
            "mention",
        ),
        ({"kind": "G", "message": "hi"}, "not_addressed"),
        ({"kind": "D", "message": ""}, "empty"),
        ({"kind": "D", "message": "", "file_ids": ["f"]}, "direct"),
        ({"kind": "D", "message": "", "props": {"attachments": [{"fallback": "hi"}]}}, "direct"),
        (
            {"message": "", "props": {"attachments": [1, {"fields": [{"value": "@ops"}]}]}},
            "mention",
        ),
    ],
)
def test_verdicts(options, reason):
    assert route(**options).decision.reason == reason


def test_a_channel_has_one_key_whether_open_or_private():
    assert route("O").session == route("P").session == "mattermost/thread/c/p"


def test_a_username_that_looks_like_an_allowed_id_gains_nothing():
    assert MattermostPolicy(allow=[ANN]).with_ids({ANN: "e" * 26}).allow == (ANN,)


def test_a_channels_name_in_place_of_its_id_is_an_error():
    with pytest.raises(ConfigError, match="not a channel id"):
        MattermostPolicy(allow="*", ambient_channels=["town-square"])


def test_catching_up_sorts_and_sifts_what_the_server_lists():
    posts = [
        {"id": "new", "create_at": 40},
        {"id": "earlier text", "create_at": 5, "original_id": "edited", "delete_at": 30},
        {"id": "edited", "create_at": 5, "edit_at": 30},
        {"id": "old root with a new reply", "create_at": 1},
        {"id": "before the bot came", "create_at": 15},
        {
            "id": "added",
            "create_at": 20,
            "type": "system_add_to_channel",
            "props": {"addedUserId": BOT},
        },
        {"id": "gone", "create_at": 35, "delete_at": 36},
    ]
    assert [(post["id"], change) for post, change in changes(posts, BOT, after_ms=10)] == [
        *(("edited", "edited"), ("added", "posted"), ("gone", "deleted"), ("new", "posted"))
    ]


def test_a_star_admits_everyone_whatever_else_is_listed():
    assert route(user_id="e" * 26, settings={"allow": ["ann", "*"]}).decision.reason == "mention"
