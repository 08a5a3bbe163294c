import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadwise.domain.matrix.events import Invite, RoomEvent, read_message
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules

BOT = "@bot:hs"
ROOM = Room(id="!r:hs", members={BOT: "Helper", "@ann:hs": "Ann", "@bo:hs": ""})
PAIR = Room(id="!r:hs", members={BOT: "Helper", "@ann:hs": "Ann"})


def event(body="hi", *, event_id="$1", sender="@ann:hs", relation=None, **content):
    content = {"msgtype": "m.text", "body": body, **content}
    if relation is not None:
        content["m.relates_to"] = relation
    return {"type": "m.room.message", "event_id": event_id, "sender": sender, "content": content}


def read(*arguments, room=ROOM, parent=None, **content):
    return read_message(event(*arguments, **content), room, BOT, parent)


def reply_to(event_id, /, **more):
    return {"m.in_reply_to": {"event_id": event_id}, **more}


def pill(target, label="Helper"):
    return f'<a href="{target}">{label}</a>'


@pytest.mark.parametrize(
    ("body", "content", "mentioned"),
    [
        ("hi", {"m.mentions": {"user_ids": [BOT]}}, True),
        (f"{BOT} hi", {"m.mentions": {}}, False),
        ("@room hi", {"m.mentions": {"room": True}}, False),
        (f"thanks {BOT}.", {}, True),
        (f"({BOT})", {}, True),
        (f"{BOT}.evil.org hi", {}, False),
        (f"{BOT}:8448 hi", {}, False),
        ("Helper: hi", {}, False),
        (f"see https://example.org/?u={BOT} and https://example.org/#{BOT}", {}, False),
        ("Helper: hi", {"formatted_body": pill(f"https://matrix.to/#/{BOT}")}, True),
        ("Helper: hi", {"formatted_body": pill("https://matrix.to/#/%40bot%3Ahs?via=hs")}, True),
        ("Helper: hi", {"formatted_body": pill("matrix:u/bot:hs")}, True),
        ("Helper: hi", {"formatted_body": pill("https://matrix.to/#/@eve:hs", BOT)}, False),
        (
            f"> <{BOT}> hi\n\nwhat?",
            {
                "formatted_body": f"<mx-reply>{pill(f'https://matrix.to/#/{BOT}')}</mx-reply>what?",
                "relation": reply_to("$0"),
            },
            False,
        ),
    ],
)
def test_what_counts_as_a_mention(body, content, mentioned):
    assert read(body, **content).mentions_bot is mentioned


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (f"{BOT}: !reset", "!reset"),
        ("Helper: a\n  b", "a\n  b"),
        ("Helper\n    indented", "    indented"),
        ("@bot", ""),
        ("Helpers are good", "Helpers are good"),
        ("ask Helper about it", "ask Helper about it"),
    ],
)
def test_only_a_leading_mention_is_removed(body, text):
    assert read(body, **{"m.mentions": {"user_ids": [BOT]}}).text == text


def test_only_a_replys_leading_legacy_quote_is_stripped():
    body = "> <@bot:hs> hi\n\n!run\n> mine"
    assert read(body, relation=reply_to("$0")).text == "!run\n> mine"
    assert read(body).text == body
    assert read("> my own quote\n\nyes", relation=reply_to("$0")).text == "> my own quote\n\nyes"


@pytest.mark.parametrize(
    ("flag", "genuine"),
    [({}, True), ({"is_falling_back": False}, True), ({"is_falling_back": True}, False)],
)
def test_a_fallback_is_not_a_reply_and_a_missing_flag_is_one(flag, genuine):
    relation = reply_to("$0", rel_type="m.thread", event_id="$root", **flag)
    message = read(relation=relation, parent=event(event_id="$0", sender=BOT))
    assert message.thread == "$root"
    assert (message.parent is not None) is genuine


def test_plain_replies_to_a_threaded_event_belong_to_its_thread_however_long_the_chain():
    rules, memory = MatrixRules(MatrixPolicy(allow="*", require_mention=False), BOT), {}
    parent = event(event_id="$0", relation={"rel_type": "m.thread", "event_id": "$root"})
    for event_id in ("$1", "$2"):
        reply = event(event_id=event_id, relation=reply_to(parent["event_id"]))
        routed = rules.route(RoomEvent(reply, ROOM, parent), memory, 0)
        assert routed.session == "matrix/thread/!r:hs/$root"
        memory |= routed.remember
        parent = reply


def test_an_event_with_a_rel_type_cannot_be_a_root_but_a_plain_reply_can():
    assert not read(relation={"rel_type": "m.reference", "event_id": "$0"}).can_be_root
    assert read(relation=reply_to("$0")).can_be_root


def test_notices_are_automatic_and_marked_messages_are_a_bots():
    assert read(msgtype="m.notice").author == "automatic"
    assert read(**{"org.matrix.msc1767.automated": True}).author == "bot"
    assert read(sender=BOT, msgtype="m.notice").author == "self"


@pytest.mark.parametrize(
    ("members", "direct"),
    [
        ([BOT, "@ann:hs"], True),
        ([BOT], False),
        ([], False),
        (["@ann:hs", "@bo:hs"], False),
        ([BOT, "@ann:hs", "@bo:hs"], False),
    ],
)
def test_a_direct_chat_is_the_bot_and_one_other(members, direct):
    assert read(room=Room(id="!r:hs", members=dict.fromkeys(members, ""))).is_direct is direct


@pytest.mark.parametrize("key", ["allow_channels", "ambient_channels", "free_response_channels"])
def test_a_room_named_in_the_settings_is_a_channel_whatever_its_size(key):
    rules = MatrixRules(MatrixPolicy(allow="*", **{key: [PAIR.id]}), BOT)
    assert rules.route(RoomEvent(event(BOT), PAIR), {}, 0).session == "matrix/thread/!r:hs/$1"


def test_an_unnamed_room_is_titled_from_joined_members_only():
    invited = {"type": "m.room.member", "state_key": "@cy:hs", "content": {"membership": "invite"}}
    assert ROOM.after(invited).title_for(BOT) == "@bo:hs, Ann"
    crowd = Room(id="!r:hs", members={f"@{name}:hs": name for name in "abcde"})
    assert crowd.title_for(BOT) == "a, b, c and 2 more"
    named = {"type": "m.room.name", "state_key": "", "content": {"name": "Team"}}
    assert ROOM.after(named).title_for(BOT) == "Team"


@pytest.mark.parametrize(
    ("sender", "reason"), [("@ann:hs", "invite_accepted"), ("@eve:evil", "invite_declined")]
)
def test_an_invite_is_decided_by_its_sender(sender, reason):
    rules = MatrixRules(MatrixPolicy(allow="*:hs"), BOT)
    assert (
        rules.route(Invite(id="$i", room_id="!r:hs", sender=sender), {}, 0).decision.reason
        == reason
    )


def test_an_ignored_message_leaves_its_facts_but_not_its_words():
    rules = MatrixRules(MatrixPolicy(allow="@bo:hs"), BOT)
    secret = event(
        "classified", relation=reply_to("$0"), msgtype="m.file", filename="classified.pdf"
    )
    routed = rules.route(RoomEvent(secret, ROOM, event("classified too", event_id="$0")), {}, 0)
    assert routed.facts["parent"]["id"] == "$0"
    assert "classified" not in repr(routed)


KEYS = [
    "body",
    "msgtype",
    "m.relates_to",
    "m.in_reply_to",
    "event_id",
    "rel_type",
    "m.mentions",
    "user_ids",
]
KEYS += ["formatted_body", "m.new_content", "info", "url", "filename", "is_falling_back"]
leaves = st.sampled_from(["m.thread", "m.replace", "m.file", BOT, "\ud800", 1, None, True])
nonsense = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
)


@given(st.dictionaries(st.sampled_from(KEYS), nonsense, max_size=5))
def test_content_of_any_shape_gets_a_verdict(content):
    odd = event() | {"content": content}
    routed = MatrixRules(MatrixPolicy(allow="*"), BOT).route(RoomEvent(odd, PAIR, odd), {}, 0)
    assert routed.decision.reason in ("direct", "empty", "edit")
