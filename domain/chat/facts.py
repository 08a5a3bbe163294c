"""What is recorded of a chat message: all that routing looked at, and none of its words."""

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json

_DEFAULTS = {
    "author": "person",
    "is_direct": False,
    "thread": None,
    "can_be_root": True,
    "mentions_bot": False,
    "mentions_others": False,
    "in_followed_thread": False,
    "edits": None,
    "deletes": None,
}
_SOME_TEXT = "…"


def facts_of(message: ChatMessage) -> Json:
    facts: Json = {"kind": "chat"}
    for name, default in _DEFAULTS.items():
        if (value := getattr(message, name)) != default:
            facts[name] = value
    if message.reaction:
        facts["is_reaction"] = True
    elif not (message.text.strip() or message.files):
        facts["is_empty"] = True
    if message.parent:
        facts["parent"] = {"id": message.parent.id, "author": message.parent.author}
    return facts


def from_facts(message_id: str, channel: str, sender: str, facts: Json) -> ChatMessage:
    """A message that is routed as the recorded one was."""
    parent = facts.get("parent")
    return ChatMessage(
        id=message_id,
        channel=channel,
        sender=sender,
        text="" if facts.get("is_empty") else _SOME_TEXT,
        parent=ChatMessage(channel=channel, sender="", **parent) if parent else None,
        **{name: facts[name] for name in _DEFAULTS if name in facts},
    )
