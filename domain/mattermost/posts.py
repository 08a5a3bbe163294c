"""Reading a Mattermost post as a chat message."""

import re
from typing import Literal

from attrs import evolve, frozen

from threadwise.domain.chat.message import Author, ChatMessage
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.inputs.wire import Json, dict_at, list_at, seconds_at, text_at
from threadwise.domain.mattermost import attachments
from threadwise.domain.mattermost.mentions import mentioned, without_leading_mention
from threadwise.domain.mattermost.policy import WEBHOOK, handle
from threadwise.domain.routing.keys import digest

Change = Literal["posted", "edited", "deleted"]

STEP_PROP = "threadwise_step"
"""On the bot's posts: the key of the step that made each."""
QUESTION_PROP = "threadwise_question"

_PERMALINK = re.compile(r"/pl/([a-z0-9]{26})\b")


@frozen(kw_only=True)
class Reaction:
    """`emoji` is the emoji itself, and `at_ms` when it was given or taken back."""

    user_id: str
    emoji: str
    at_ms: int
    is_by_bot: bool = False


@frozen
class PostEvent:
    """A post, with what it does not say itself: its channel's type and title, and its author's name."""

    post: Json
    channel_type: str = "O"
    channel_title: str = ""
    username: str = ""
    change: Change = "posted"
    reaction: Reaction | None = None
    """With it, `change` and `username` are not the post's but this reaction's to it."""
    forwarded_username: str = ""
    """Of whoever wrote the post that it forwards."""
    bot_username: str = ""
    """The bot's own at that time, if it is known: a bot can be renamed while it runs."""


def root_of(post: Json) -> str:
    """Threads are one level deep, and the server takes no `root_id` that is a reply."""
    return text_at(post, "root_id") or text_at(post, "id")


def forwarded_in(post: Json) -> Json:
    """Forwarding posts a permalink, and the server embeds that post for those who may read it.

    The bot may read more than the sender, so only what clients offer to forward is taken: a post
    of an open channel, or of this one.
    """
    for embed in list_at(post, "metadata", "embeds"):
        forwarded = dict_at(embed, "data", "post") if text_at(embed, "type") == "permalink" else {}
        is_open = text_at(embed, "data", "channel_type") == "O"
        if forwarded and (is_open or forwarded.get("channel_id") == post.get("channel_id")):
            return forwarded
    return {}


def read_post(event: PostEvent, user_id: str, username: str) -> ChatMessage:
    """The post as the bot with that id and name sees it."""
    if event.reaction:
        return _read_reaction(event, event.reaction, user_id, username)
    post = event.post
    post_id, sender = text_at(post, "id"), text_at(post, "user_id")
    is_webhook = _flag(post, "from_webhook")
    typed = text_at(post, "message")
    text = "\n\n".join(filter(None, [typed, *attachments.shown(post)]))
    spoken = "\n\n".join(filter(None, [typed, *attachments.spoken(post)]))
    mentions_bot, mentions_others = mentioned(spoken, username)
    forwarded = None
    if embedded := forwarded_in(post):
        inner = PostEvent(embedded, username=event.forwarded_username)
        forwarded = read_post(inner, user_id, username)
    unread = set(_PERMALINK.findall(typed)) - {text_at(embedded, "id")}
    message = ChatMessage(
        id=post_id,
        channel=text_at(post, "channel_id"),
        # A webhook posts under its owner's id, but anyone with its URL may have written it.
        sender=WEBHOOK + sender if is_webhook else sender,
        sender_name="webhook" if is_webhook else event.username,
        sender_handle="" if is_webhook else handle(event.username),
        text=without_leading_mention(text, username) if mentions_bot else text,
        files=_files(post),
        channel_title=event.channel_title,
        author=_author(post, user_id),
        is_direct=event.channel_type == "D",
        thread=text_at(post, "root_id") or None,
        mentions_bot=mentions_bot,
        mentions_others=mentions_others,
        sent_at=seconds_at(post, "create_at") or None,
        step_key=(sender == user_id and text_at(post, "props", STEP_PROP)) or None,
        forwarded=forwarded,
        linked=(None,) if unread else (),
    )
    match event.change:
        case "posted":
            return message
        case "edited":
            return evolve(message, id=f"{post_id}:edit:{post.get('edit_at')}", edits=post_id)
        case "deleted":
            return evolve(message, id=f"{post_id}:deletion", deletes=post_id)


def _read_reaction(
    event: PostEvent, reaction: Reaction, user_id: str, username: str
) -> ChatMessage:
    """The server gives it no id, and so cannot say which one is taken back."""
    post = read_post(evolve(event, username="", change="posted", reaction=None), user_id, username)
    author: Author = "bot" if reaction.is_by_bot else "person"
    kind = "reaction" if event.change == "posted" else "unreaction"
    return ChatMessage(
        id=f"{post.id}:{kind}:{digest(reaction.user_id, reaction.emoji)[:12]}:{reaction.at_ms}",
        channel=post.channel,
        sender=reaction.user_id,
        sender_name=event.username,
        sender_handle=handle(event.username),
        channel_title=post.channel_title,
        author="self" if reaction.user_id == user_id else author,
        is_direct=post.is_direct,
        parent=post,
        sent_at=reaction.at_ms / 1000 or None,
        reaction=reaction.emoji,
    )


def _author(post: Json, user_id: str) -> Author:
    if text_at(post, "type").startswith("system_"):
        return "automatic"
    if _flag(post, "from_webhook"):
        return "bot"
    if post.get("user_id") == user_id:
        return "self"
    return "bot" if _flag(post, "from_bot") else "person"


def _flag(post: Json, name: str) -> bool:
    return dict_at(post, "props").get(name) in ("true", True)


def _files(post: Json) -> tuple[RemoteFile, ...]:
    described = {text_at(info, "id"): info for info in list_at(post, "metadata", "files")}
    return tuple(
        RemoteFile(
            name=text_at(described.get(file_id), "name") or "file",
            media_type=text_at(described.get(file_id), "mime_type").partition(";")[0]
            or "application/octet-stream",
            source={"id": file_id},
        )
        for file_id in list_at(post, "file_ids")
        if isinstance(file_id, str)
    )
