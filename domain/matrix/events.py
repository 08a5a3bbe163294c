"""Reading a Matrix event as a chat message. Servers accept any JSON as content."""

import re

from attrs import frozen

from threadwise.domain.chat.message import Author, ChatMessage
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json, dict_at, seconds_at, text_at
from threadwise.domain.matrix.contents import (
    POLLS,
    STICKER,
    starts_live_location,
    text_and_files,
    with_the_rest,
)
from threadwise.domain.matrix.mentions import (
    labels,
    mentioned,
    without_leading_mention,
    without_legacy_quote,
)
from threadwise.domain.matrix.room_changes import is_room_change
from threadwise.domain.matrix.rooms import Room

AUTOMATED = "org.matrix.msc1767.automated"
"""Marks content as a bot's (MSC3955). Two threadwise bots know each other by it."""
STEP_KEY = "org.threadwise.step"
"""In the content of the bot's events, unencrypted: the key of the step that sent each."""

_EVENT_ID = re.compile(r"\$[!-~]{1,254}")
_MAX_REACTION_CHARACTERS = 100


@frozen
class RoomEvent:
    """An event, the room as it was then, and the event that it replies or reacts to.

    The `parent` of an edit is that of the message which it changes.
    """

    event: Json
    room: Room
    parent: Json | None = None
    linked: tuple[Json, ...] = ()
    """Those of the room's events that it links to."""


@frozen(kw_only=True)
class Invite:
    id: str
    room_id: str
    sender: str


def is_routed(event: Json) -> bool:
    """Calls, votes and the like are nothing that a bot could answer."""
    if reacted_to(event) or starts_live_location(text_at(event, "type"), dict_at(event, "content")):
        return True
    kinds = ("m.room.message", "m.room.encrypted", "m.room.redaction", STICKER, *POLLS)
    return is_room_change(event) if "state_key" in event else event.get("type") in kinds


def replied_to(event: Json) -> str | None:
    """The id of the Matrix event that this one replies to. A thread's fallback is not a reply."""
    relation = dict_at(event, "content", "m.relates_to")
    if relation.get("rel_type") == "m.thread" and relation.get("is_falling_back") is True:
        return None
    return _event_id(relation.get("m.in_reply_to"))


def reacted_to(event: Json) -> str | None:
    is_reaction = event.get("type") == "m.reaction" and "state_key" not in event
    return related(event, "m.annotation") if is_reaction and _annotation(event) else None


def _annotation(event: Json) -> str:
    return one_line(text_at(event, "content", "m.relates_to", "key"), _MAX_REACTION_CHARACTERS)


def related(event: Json | None, rel_type: str) -> str | None:
    relation = dict_at(event, "content", "m.relates_to")
    return _event_id(relation) if relation.get("rel_type") == rel_type else None


def read_message(event: Json, room: Room, user_id: str, parent: Json | None = None) -> ChatMessage:
    """The event as `user_id`'s bot sees it."""
    sender = text_at(event, "sender")
    edits = related(event, "m.replace")
    content = dict_at(event, "content", "m.new_content") if edits else dict_at(event, "content")
    text, files = text_and_files(text_at(event, "type"), content)
    if text_at(content, "m.relates_to", "m.in_reply_to", "event_id"):
        text = without_legacy_quote(text)
    mentions = mentioned(content, text)
    if user_id in mentions:
        text = without_leading_mention(content, text, user_id, room.members.get(user_id, ""))
    has_rel_type = "rel_type" in dict_at(event, "content", "m.relates_to")
    parent = parent if replied_to(event) or reacted_to(event) else None
    return ChatMessage(
        id=text_at(event, "event_id"),
        channel=room.id,
        sender=sender,
        text=text if sender == user_id else with_the_rest(text, content),
        files=files,
        sender_name=room.members.get(sender, ""),
        channel_title=room.title_for(user_id),
        author="self" if sender == user_id else _author(content),
        is_direct=room.is_direct_for(user_id, sender),
        # A client without threads answers a threaded message with a plain reply.
        thread=related(event if has_rel_type else parent, "m.thread"),
        can_be_root=not has_rel_type,
        mentions_bot=user_id in mentions,
        mentions_others=bool(mentions - {user_id}),
        parent=read_message(as_edited(parent), room, user_id) if parent else None,
        edits=edits,
        deletes=_redacts(event),
        sent_at=seconds_at(event, "origin_server_ts") or None,
        reaction=_annotation(event) if reacted_to(event) else None,
        mention_names=labels(content, mentions, room.members),
        step_key=(sender == user_id and text_at(event, "content", STEP_KEY)) or None,
    )


def as_edited(event: Json) -> Json:
    """A fetched event with its latest text. Servers bundle the edit and keep the original."""
    edit = dict_at(event, "unsigned", "m.relations", "m.replace")
    content = dict_at(edit, "content", "m.new_content")
    if not content or edit.get("sender") != event.get("sender"):
        return event
    kept = {
        "m.relates_to": dict_at(event, "content", "m.relates_to"),
        STEP_KEY: text_at(event, "content", STEP_KEY),
    }
    return event | {"content": content | kept}


def _event_id(reference: object) -> str | None:
    event_id = text_at(reference, "event_id")
    return event_id if _EVENT_ID.fullmatch(event_id) else None


def _author(content: Json) -> Author:
    if content.get("msgtype") == "m.notice":
        return "automatic"
    return "bot" if content.get(AUTOMATED) is True else "person"


def _redacts(event: Json) -> str | None:
    if event.get("type") != "m.room.redaction":
        return None
    return text_at(event, "redacts") or text_at(event, "content", "redacts") or None
