"""The Mattermost and mail routers."""

import email
import json
import time
from email.policy import default

import pytest

from threadwise import MailRouter, MatrixRouter, MattermostRouter
from threadwise.domain import EmailPolicy, MatrixPolicy, MattermostPolicy, route_mattermost
from threadwise.testing import mail, mattermost_post

BOT = {"id": "b" * 26, "username": "ops"}
ANYONE = MattermostPolicy(allow="*")


def posted(post, channel_type="O"):
    return {"event": "posted", "data": {"post": json.dumps(post), "channel_type": channel_type}}


@pytest.mark.parametrize("sent", [dict, json.dumps, lambda frame: json.dumps(frame).encode()])
def test_mattermost_frames_are_routed_and_a_thread_is_followed(sent):
    router = MattermostRouter(ANYONE, {}, bot=BOT)
    frames = [
        posted(mattermost_post("@ops hi", id="root")),
        posted(mattermost_post("more", thread="root")),
        posted(mattermost_post("psst"), "D"),
    ]
    reasons = [router.route(sent(frame)).reason for frame in frames]
    assert reasons == ["mention", "followed_thread", "direct"]
    for other in ({"status": "OK", "seq_reply": 1}, frames[0] | {"event": "post_edited"}):
        assert router.route(sent(other)) is None


def test_a_frame_and_a_post_are_not_taken_for_each_other():
    post = mattermost_post("@ops hi")
    for wrong in (post, json.dumps(post), posted(post)["data"], None):
        with pytest.raises(TypeError, match="no websocket frame"):
            MattermostRouter(ANYONE, {}, bot=BOT).route(wrong)
    for wrong in (posted(post), json.dumps(posted(post)), json.dumps(post), None):
        with pytest.raises(TypeError, match="this is no post"):
            route_mattermost(wrong, ANYONE, {}, bot=BOT, channel_type="O")


def test_a_mattermost_router_that_could_not_work_is_refused_at_once():
    with pytest.raises(ValueError, match="names users, not ids: ann"):
        MattermostRouter(MattermostPolicy(allow=["ann"]), {}, bot=BOT)
    with pytest.raises(TypeError, match="username"):
        MattermostRouter(ANYONE, {}, bot="ops")


def test_another_platforms_policy_is_refused_at_once():
    with pytest.raises(TypeError, match="of type MatrixPolicy, not MattermostPolicy"):
        MatrixRouter(ANYONE, {}, bot="@bot:example.org")
    with pytest.raises(TypeError, match="of type MattermostPolicy, not MatrixPolicy"):
        MattermostRouter(MatrixPolicy(allow="*"), {}, bot=BOT)
    with pytest.raises(TypeError, match="of type EmailPolicy, not dict"):
        MailRouter({}, mail_policy())


def test_mattermosts_cap_on_bots_lapses_by_the_clock_and_a_person_clears_its_entry():
    policy, memory = MattermostPolicy(allow="*", allow_bots="*", max_bot_turns=1), {}
    router = MattermostRouter(policy, memory, bot=BOT, clock=iter([0, 3599, 3600, 3601]).__next__)
    frame = posted(mattermost_post("@ops hi") | {"props": {"from_bot": "true"}})
    assert [router.route(frame).reason for _ in range(3)] == ["mention", "bot_turn_cap", "mention"]
    router.route(posted(mattermost_post("@ops hi")))
    assert [key for key in memory if key.startswith("bot-turns")] == []


def mail_policy(**settings):
    return EmailPolicy(
        address="bot@example.org", allow="*", trusted_authserv_ids="mx.example.org", **settings
    )


def test_a_mail_is_read_and_its_reply_rendered():
    router, long_id = MailRouter(mail_policy(), {}), f"<{'a' * 90}@example.org>"
    message = mail("See this.\n\nOn Monday, Bo wrote:\n> Old", references=long_id)
    message.add_attachment(b"1,2", "text", "csv", filename="a.csv")
    routing = router.route(email.message_from_bytes(message.as_bytes(), policy=default))
    assert (routing.sender, routing.subject) == ("ann@example.org", "Hello")
    assert routing.text == "See this."
    assert [(file.name, file.data) for file in routing.files] == [("a.csv", b"1,2")]
    assert [(line.kind, "Old" in line.text) for line in routing.context] == [("quote", True)]

    raw = routing.reply("**é** " * 300).as_bytes()
    sent = email.message_from_bytes(raw, policy=default)
    assert f"References: {long_id} <mail@example.org>".encode() in raw
    assert max(map(len, raw.partition(b"\r\n\r\n")[2].splitlines())) <= 78
    assert sent.get_body("plain").get_content().startswith("**é**")
    assert "<strong>é</strong>" in sent.get_body("html").get_content()
    assert sent["Date"].datetime.year >= time.gmtime().tm_year - 1

    follow_up = mail("!reset", id="<2@example.org>", subject="Other", references=sent["Message-ID"])
    second = router.route(bytearray(follow_up.as_bytes()))
    assert (second.session, second.command) == (routing.session, "reset")


def test_a_mail_over_the_limit_cannot_be_answered_and_its_tries_do_not_count():
    clock = iter([100, 200, 300, 3700]).__next__
    router = MailRouter(mail_policy(max_answers_per_hour=1), {}, clock=clock)
    router.route(mail("one"))
    tries = [router.route(mail("two", id="<2@example.org>")) for _ in range(3)]
    assert [each.must_wait for each in tries] == [True, True, False]
    with pytest.raises(ValueError, match="over max_answers_per_hour"):
        tries[0].reply("hi")


def test_a_mail_that_cannot_be_read_is_neither_answered_nor_a_command():
    nested = b"Content-Type: message/rfc822\r\n\r\n" * 2_000
    head = mail("").as_bytes().partition(b"Content-Type")[0]
    routing = MailRouter(mail_policy(), {}).route(head + nested)
    assert (routing.reason, routing.command, routing.recipients) == ("too_large", None, ())


def test_text_is_no_mail():
    with pytest.raises(TypeError, match="not str"):
        MailRouter(mail_policy(), {}).route(mail("hi").as_string())
    with pytest.raises(TypeError, match="parsed from text"):
        MailRouter(mail_policy(), {}).route(email.message_from_string("Subject: a\n\né"))


def test_a_parsed_mail_keeps_its_long_headers():
    raw = mail("hi", sender=f"ann@{'b' * 60}.example.org").as_bytes()
    routing = MailRouter(mail_policy(), {}).route(email.message_from_bytes(raw, policy=default))
    assert routing.verdict == "answer"
