"""Matrix events and Mattermost posts. Servers vouch for a few fields; the rest is anybody's."""

import json

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.carrying import first_steps
from tests.fuzz.strategies import LONG_NUMBER, damaged, json_values, soup
from threadwise.adapters.mattermost.listener import _post_in
from threadwise.domain.matrix.events import RoomEvent, is_routed
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules, parent_to_look_up, rooms_to_enter
from threadwise.domain.mattermost.catch_up import changes
from threadwise.domain.mattermost.mentions import mentioned, without_channel_pings
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.posts import PostEvent
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.testing import matrix_event, mattermost_post

BOT, ANN, ROOM = "@bot:example.org", "@ann:example.org", "!room:example.org"

# fmt: off
matrix_values = json_values(soup(
    BOT, ANN, "$0", "$1", "!new:example.org", "m.thread", "m.replace", "m.file", "m.notice", "join", "!stop", "!reset",
    "> <", "> ", '<a href="https://matrix.to/#/%40', '">', "&#", ";", LONG_NUMBER, "%ff", "</mx-reply>", "$file",
    max_size=4,
))
_FILE = {"url": "mxc://a/b", "key": {"k": "k"}, "iv": "i", "hashes": {"sha256": "h"}}
_PILL = f'<a href="https://matrix.to/#/{BOT}">'
_EDIT = {"m.new_content": {"body": f"{BOT} new"}, "m.relates_to": {"rel_type": "m.replace", "event_id": "$0"}}
EVENTS = [
    matrix_event("hi"),
    matrix_event("Bot: hi", mentions=BOT, thread="$0", reply_to="$0"),
    matrix_event(f"> <{ANN}> old\n\nhi", reply_to="$0") | {"unsigned": {"m.relations": {"m.replace": {"sender": ANN, "content": _EDIT}}}},
    *(matrix_event("") | fields for fields in [
        {"content": {"body": "Bot: hi", "formatted_body": f"{_PILL}Bot</a>: hi"}},
        {"content": {"msgtype": "m.image", "body": BOT, "filename": "a", "info": {"mimetype": "a/b"}, "file": _FILE}},
        {"content": _EDIT},
        {"type": "m.sticker", "content": {"body": "cat", "url": "mxc://a/b"}},
        {"type": "m.poll.start", "content": {"m.poll": {"question": {"m.text": [{"body": "q"}]}, "answers": [{"m.text": "a"}]}}},
        {"content": {"msgtype": "m.gallery", "itemtypes": [{"file": _FILE}], "geo_uri": "geo:1,2", "body": "https://matrix.to/#/!r/$0"}},
        {"type": "m.room.redaction", "redacts": "$0", "content": {"redacts": "$0"}},
        {"type": "m.room.encrypted", "content": {"session_id": "s", "m.relates_to": {"rel_type": "m.thread", "event_id": "$0"}}},
        {"type": "m.room.name", "state_key": "", "content": {"name": "n"}, "unsigned": {"prev_content": {"name": "o"}}},
        {"type": "m.room.tombstone", "state_key": "", "content": {"replacement_room": "!new:example.org"}},
        {"type": "m.room.member", "state_key": BOT, "content": {"membership": "join", "displayname": "Bot"}},
    ]),
]
# fmt: on


@given(
    st.lists(damaged(EVENTS, matrix_values, spare=("event_id", "sender")), min_size=1, max_size=3),
    st.sampled_from([[BOT, ANN], [BOT, ANN, "@bo:example.org"]]),
)
def test_any_matrix_events_are_stored_and_answered_only_in_their_room(events, members):
    rules = MatrixRules(MatrixPolicy(allow="*", ambient_channels=[ROOM] * (len(events) == 2)), BOT)
    room, described = Room(id=ROOM, members=dict.fromkeys(members, "")), []
    for number, event in enumerate(events):
        room = room.after(event)
        parent = events[0] if parent_to_look_up(event, rules.policy) else None
        described += [RoomEvent(event | {"event_id": f"${number}"}, room, parent)] * is_routed(
            event
        )
    assert all(room_id.startswith("!") for room_id in rooms_to_enter(described, rules.policy))
    rules.thread_context(described, "")
    assert all(step.envelope["room_id"] == ROOM for step in first_steps(rules, described))


@given(soup("&#", "&#x", "&amp", ";", "0", "d800", LONG_NUMBER, "<", "Bot"))
def test_a_pill_mentions_the_bot_whatever_its_label(label):
    event = matrix_event("") | {"content": {"body": "hi", "formatted_body": _PILL + label}}
    rules = MatrixRules(MatrixPolicy(allow="*"), BOT)
    assert len(first_steps(rules, [RoomEvent(event, Room(id=ROOM))])) == 1


# fmt: off
markdown = soup(
    "@bot", "@all", "@here", "@ann", "@", "&#64;", "all", " ", "\n", "`", "```", "~~~", "    ", "> ", "- ", ".", ":", "_",
    "https://", "true", "system_", "!stop", "$file",
)
_POST = mattermost_post("@bot hi") | {"create_at": 5, "edit_at": 0, "delete_at": 0, "original_id": ""}
POSTS = [
    _POST,
    _POST | {"root_id": "root", "edit_at": 6, "props": {"from_bot": "true", "from_webhook": "true"}},
    _POST | {"file_ids": ["f"], "metadata": {"files": [{"id": "f", "name": "a", "mime_type": "a/b"}]}},
    _POST | {"props": {"attachments": [{"title": "t", "text": "@bot", "fallback": "f", "fields": [{"title": "a", "value": 1}]}]}},
    _POST | {"type": "system_add_to_channel", "props": {"addedUserId": "bot"}},
]
# fmt: on
posts = damaged(POSTS, json_values(markdown), spare=("channel_id",))


@given(st.lists(posts, min_size=1, max_size=3), st.sampled_from("DO"), st.booleans())
def test_any_mattermost_posts_are_stored_and_answered_only_in_their_channel(wire, kind, is_live):
    frames = [{"data": {"post": json.dumps(post)}} for post in wire]
    readable = list(filter(None, map(_post_in, frames)))
    news = (
        zip(readable, ("posted", "edited", "deleted"), strict=False)
        if is_live
        else changes(readable, "bot", after_ms=0)
    )
    rules = MattermostRules(MattermostPolicy(allow="*", allow_bots="*"), "bot", "bot")
    steps = first_steps(rules, [PostEvent(post, kind, change=change) for post, change in news])
    assert all(step.envelope["channel_id"] == _POST["channel_id"] for step in steps)


@given(markdown)
def test_silencing_pings_changes_nothing_else(text):
    quiet = without_channel_pings(text)
    assert quiet.replace("\u200b", "") == text.replace("\u200b", "")
    assert not any(mentioned(quiet, name)[0] for name in ("all", "here"))
