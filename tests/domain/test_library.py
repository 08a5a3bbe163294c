import email
import json
import subprocess
import sys

import pytest

from threadwise.domain import (
    ConfigError,
    Decision,
    EmailPolicy,
    MatrixPolicy,
    MattermostPolicy,
    route_mail,
    route_matrix,
    route_mattermost,
)
from threadwise.testing import mail, matrix_event, mattermost_post

BOT = "@bot:example.org"


def through_json(memory):
    return json.loads(json.dumps(memory))


def test_a_matrix_response_quotes_once_and_then_falls_back():
    policy, place = MatrixPolicy(allow="*"), {"bot": BOT, "room_id": "!r"}
    memory = route_matrix(
        matrix_event(f"{BOT}: hi", id="$root", mentions=BOT), policy, {}, **place
    ).remember
    routing = route_matrix(
        matrix_event("more", id="$2", thread="$root"), policy, through_json(memory), **place
    )
    assert (routing.verdict, routing.reason, routing.session, routing.text) == (
        "answer",
        "followed_thread",
        "matrix/thread/!r/$root",
        "more",
    )
    thread = {"rel_type": "m.thread", "event_id": "$root"}
    assert routing.content("ok") == {
        "msgtype": "m.text",
        "body": "ok",
        "m.mentions": {},
        "m.relates_to": thread | {"is_falling_back": False, "m.in_reply_to": {"event_id": "$2"}},
    }
    routing = routing.after_send("$3", through_json(memory | routing.remember))
    assert routing.relates_to == thread | {
        "is_falling_back": True,
        "m.in_reply_to": {"event_id": "$3"},
    }


def test_matrix_members_make_a_direct_chat_and_commands_are_named():
    event, policy = matrix_event("!reset"), MatrixPolicy(allow="*")
    assert (
        route_matrix(
            event, policy, {}, bot=BOT, room_id="!r", members=[BOT, "@ann:example.org"]
        ).command
        == "reset"
    )
    ignored = route_matrix(event, policy, {}, bot=BOT, room_id="!r")
    assert (ignored.verdict, ignored.command, ignored.relates_to) == ("ignore", None, None)
    with pytest.raises(ValueError, match="no response"):
        ignored.after_send("$1", {})


def test_a_mattermost_post_gets_its_root():
    options = {"bot": {"id": "b" * 26, "username": "ops"}, "channel_type": "O"}
    policy = MattermostPolicy(allow=["ann"])
    with pytest.raises(ValueError, match="names users, not ids: ann"):
        route_mattermost(mattermost_post("@ops hi"), policy, {}, **options)
    routing = route_mattermost(
        mattermost_post("@ops hi", thread="root"), policy.with_ids({"ann": "a" * 26}), {}, **options
    )
    assert (routing.text, routing.post("@all")) == (
        "hi",
        {"channel_id": "c" * 26, "root_id": "root", "message": "@\u200ball"},
    )


def test_a_mail_gets_its_headers_and_a_reply_to_the_answer_finds_the_session():
    policy = EmailPolicy(
        address="bot@example.org",
        display_name="Bot, Í",
        allow="*",
        trusted_authserv_ids="mx.example.org",
    )
    long_id = f"<{'a' * 90}@example.org>"
    first = route_mail(mail("hi", id=long_id, cc="bo@example.org"), policy, {})
    raw = first.reply("é " * 100).as_bytes()
    sent = email.message_from_bytes(raw, policy=email.policy.default)
    assert first.recipients == ("ann@example.org", "bo@example.org")
    assert f"In-Reply-To: {long_id}".encode() in raw
    assert (sent["Subject"], sent["From"].addresses[0].display_name, sent["Auto-Submitted"]) == (
        "Re: Hello",
        "Bot, Í",
        "auto-replied",
    )
    second = route_mail(
        mail("more", subject="Other", references=sent["Message-ID"]),
        policy,
        through_json(first.remember),
    )
    assert second.session == first.session
    forged = route_mail(mail("hi", vouched_by=None), policy, {})
    assert (forged.reason, forged.headers) == ("not_authenticated", {})
    with pytest.raises(ValueError, match="no reply"):
        forged.reply("hi")


def mail_policy(**settings):
    return EmailPolicy(
        address="bot@example.org", allow="*", trusted_authserv_ids="mx.example.org", **settings
    )


def test_a_reply_is_dated_if_the_time_is_given():
    dated = route_mail(mail("hi"), mail_policy(), {}, now=86_400)
    assert dated.reply("ok")["Date"] == "Fri, 02 Jan 1970 00:00:00 -0000"
    assert "Date" not in route_mail(mail("hi"), mail_policy(), {}).headers


def test_the_text_of_a_mail_reaches_commands_and_a_policy_of_ones_own():
    policy = mail_policy(admission=lambda message, policy: Decision("answer", message.text))
    routing = route_mail(mail("!reset"), policy, {}, text="!reset")
    assert (routing.reason, routing.command) == ("!reset", "reset")


def test_a_sender_over_the_hourly_limit_has_to_wait():
    policy = mail_policy(max_answers_per_hour=1)
    first = route_mail(mail("one"), policy, {}, now=100)
    second = route_mail(mail("two", id="<2@example.org>"), policy, first.remember, now=200)
    ignored = route_mail(mail("three", vouched_by=None), policy, first.remember, now=300)
    assert (first.not_before, second.not_before, ignored.not_before) == (100, 3700, 300)


def test_the_domain_needs_no_package_but_attrs():
    code = """
import sys
before = set(sys.modules)
from threadwise.domain import *
from threadwise.testing import mail, matrix_event, mattermost_post
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == {
        "attr",
        "attrs",
        "threadwise",
    }


def test_the_later_messages_of_a_flat_matrix_response_have_no_relation():
    policy = MatrixPolicy(allow="*", auto_thread=False)
    routing = route_matrix(matrix_event("hi", mentions=BOT), policy, {}, bot=BOT, room_id="!r")
    assert routing.content("one")["m.relates_to"] == {"m.in_reply_to": {"event_id": "$event"}}
    assert "m.relates_to" not in routing.after_send("$1", {}).content("two")


def test_an_observed_message_has_nothing_to_send():
    policy, place = MatrixPolicy(allow="*"), {"bot": BOT, "room_id": "!r"}
    memory = route_matrix(matrix_event("hi", id="$0", mentions=BOT), policy, {}, **place).remember
    aside = matrix_event("!reset", thread="$0", mentions="@bo:example.org")
    routing = route_matrix(aside, policy, memory, **place)
    assert (routing.verdict, routing.command, routing.relates_to) == ("observe", None, None)


def matrix_bot(memory, now):
    policy = MatrixPolicy(allow="*", allow_bots="*", max_bot_turns=1)
    event = matrix_event("hi", mentions=BOT)
    event["content"]["org.matrix.msc1767.automated"] = True
    return route_matrix(event, policy, memory, bot=BOT, room_id="!r", now=now)


def mattermost_bot(memory, now):
    policy = MattermostPolicy(allow="*", allow_bots="*", max_bot_turns=1)
    post = mattermost_post("@ops hi") | {"props": {"from_bot": "true"}}
    bot = {"id": "b" * 26, "username": "ops"}
    return route_mattermost(post, policy, memory, bot=bot, channel_type="O", now=now)


@pytest.mark.parametrize("route", [matrix_bot, mattermost_bot])
def test_the_cap_on_bots_lapses_with_the_time_that_is_given(route):
    memory = route({}, 0).remember
    assert [route(memory, now).reason for now in (3599, 3600)] == ["bot_turn_cap", "mention"]


def test_a_mailed_command_is_due_at_once_and_the_bots_address_may_be_quoted():
    policy = EmailPolicy(address='"a@b"@example.org', allow="*", sender_authentication="off")
    routing = route_mail(mail("!help"), policy, {}, text="!help", now=5)
    assert (routing.not_before, routing.headers["From"]) == (5, policy.address)


@pytest.mark.parametrize(
    ("setting", "fault"),
    [
        ({"auto_thread": "false"}, "auto_thread: must be True or False"),
        ({"max_bot_turns": "5"}, "max_bot_turns: must be a number"),
        ({"context_from": "all"}, "context_from: must be one of 'allowed', 'anyone'"),
    ],
)
def test_a_setting_of_the_wrong_type_is_refused(setting, fault):
    with pytest.raises(ConfigError, match=f"^{fault}$"):
        MatrixPolicy(allow="*", **setting)


def test_what_is_not_a_message_is_refused_by_name():
    policy, bot = MattermostPolicy(allow="*"), {"id": "b", "username": "bot"}
    with pytest.raises(ValueError, match="this is no post"):
        route_mattermost({"event": "posted"}, policy, {}, bot=bot, channel_type="O")
    with pytest.raises(ValueError, match=r"channel_type must be .* not 'direct'"):
        route_mattermost(mattermost_post("hi"), policy, {}, bot=bot, channel_type="direct")
    with pytest.raises(ValueError, match="whole user id"):
        route_matrix(matrix_event("hi"), MatrixPolicy(allow="*"), {}, bot="bot", room_id="!r")
    with pytest.raises(TypeError, match="parsed first"):
        route_mail(
            b"From: a@b.c", EmailPolicy(address="b@b.c", allow="*", sender_authentication="off"), {}
        )


def test_an_ignored_message_has_no_response_to_post():
    bot = {"id": "b", "username": "bot"}
    post = route_mattermost(
        mattermost_post("hi"), MattermostPolicy(allow="*"), {}, bot=bot, channel_type="O"
    )
    event = route_matrix(matrix_event("hi"), MatrixPolicy(allow="*"), {}, bot=BOT, room_id="!r")
    for respond in (post.post, event.content):
        with pytest.raises(ValueError, match="the verdict was ignore"):
            respond("hello")


def test_a_bridges_echo_is_answered_only_if_it_is_listed_and_addresses_the_bot():
    def reason(text, **settings):
        echo = mattermost_post(text) | {"user_id": "bridge", "props": {"from_bot": "true"}}
        policy, bot = MattermostPolicy(allow="*", **settings), {"id": "b", "username": "bot"}
        return route_mattermost(echo, policy, {}, bot=bot, channel_type="O").reason

    assert reason("@bot hi") == "bot_not_allowed"
    assert reason("@bot hi", allow_bots="*") == "mention"
    assert reason("hi", allow_bots="*", require_mention=False) == "bot_without_mention"
