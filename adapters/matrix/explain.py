"""Routing saved chat: Element's JSON export, and Mattermost's post lists."""

from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json, dict_at, list_at, text_at
from threadwise.domain.matrix.events import RoomEvent, is_routed, read_message, replied_to
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room, joined_members
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.posts import PostEvent, read_post
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.domain.routing.effects import Ask, Routed


def is_element_export(document: object) -> bool:
    return isinstance(dict_at(document).get("messages"), list)


def is_post_list(document: object) -> bool:
    posts = document if isinstance(document, list) else dict_at(document).get("posts")
    return isinstance(posts, dict) or (
        isinstance(posts, list) and all(text_at(p, "channel_id") for p in posts)
    )


def explain_element_export(
    source: str, export: Json, policy: MatrixPolicy, bot: str
) -> Iterator[Json]:
    events = [dict_at(event) for event in export["messages"]]
    by_id = {text_at(event, "event_id"): event for event in events}
    room = Room(id=text_at(next(iter(events), None), "room_id"), name=text_at(export, "room_name"))
    # Only an export from the room's first day says who its members are.
    if any(event.get("type") == "m.room.create" for event in events):
        room = evolve(room, members=dict(list(joined_members(events).items())[:1]))
    rules, memory = MatrixRules(policy, bot), dict[str, object]()
    for event in events:
        room = room.after(event)
        if is_routed(event) and "state_key" not in event:
            parent = by_id.get(replied_to(event) or "")
            routed = rules.route(
                RoomEvent(event, room, parent), memory, _seconds(event.get("origin_server_ts"))
            )
            memory |= routed.remember
            yield _row(source, read_message(event, room, bot, parent), routed)


def explain_post_list(
    source: str, document: object, policy: MattermostPolicy, bot: str
) -> Iterator[Json]:
    """`bot` is "username" or "username=id". A post list does not say which channels are direct."""
    username, _, user_id = bot.removeprefix("@").lower().partition("=")
    listed = (
        document
        if isinstance(document, list)
        else list_at(document, "posts") or dict_at(document, "posts").values()
    )
    rules, memory = MattermostRules(policy, user_id or "-", username or "-"), dict[str, object]()
    for post in sorted(map(dict_at, listed), key=lambda post: _seconds(post.get("create_at"))):
        if not post.get("original_id"):
            event = PostEvent(post, change="deleted" if post.get("delete_at") else "posted")
            routed = rules.route(event, memory, _seconds(post.get("create_at")))
            memory |= routed.remember
            yield _row(source, read_post(event, rules.identity, rules.username), routed)


def _seconds(milliseconds: object) -> float:
    with suppress(OverflowError):
        return milliseconds / 1000 if isinstance(milliseconds, int) else 0
    return 0


def _row(source: str, message: ChatMessage, routed: Routed) -> Json:
    return {
        "source": source,
        "id": message.id,
        "sender": message.sender,
        "subject": message.channel_title,
        "text": message.text,
        "attachments": [file.name for file in message.files],
        "automatic": message.author == "automatic",
        "thread": routed.facts.get("thread") or message.edits or message.deletes or message.id,
        "session": routed.session,
        "verdict": routed.decision.verdict,
        "reason": routed.decision.reason,
        "reply": next(
            (effect.address for effect in routed.effects if isinstance(effect, Ask)), None
        ),
    }
