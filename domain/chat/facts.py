"""What is recorded of a chat message: all that routing looked at, and none of its words."""

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.conversation.turn import RemoteFile
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import command_in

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
_SOME_COMMAND = "!help"
_SOME_FILE = RemoteFile(name=_SOME_TEXT, media_type="", source={})


def facts_of(message: ChatMessage) -> Json:
    facts: Json = {"kind": "chat"}
    for name, default in _DEFAULTS.items():
        if (value := getattr(message, name)) != default:
            facts[name] = value
    if message.reaction:
        facts["is_reaction"] = True
    elif not (message.text.strip() or message.files):
        facts["is_empty"] = True
    elif command_in(message.text):
        facts["is_command"] = True
    if message.parent:
        facts["parent"] = {"id": message.parent.id, "author": message.parent.author}
    return facts


def from_facts(message_id: str, channel: str, sender: str, facts: Json) -> ChatMessage:
    """A message that is routed as the recorded one was."""
    parent, is_reaction = facts.get("parent"), facts.get("is_reaction")
    if parent and is_reaction:
        parent = parent | {"thread": facts.get("thread")}
    text = _SOME_COMMAND if facts.get("is_command") else _SOME_TEXT
    return ChatMessage(
        id=message_id,
        channel=channel,
        sender=sender,
        text="" if facts.get("is_empty") or is_reaction else text,
        reaction=_SOME_TEXT if is_reaction else None,
        files=(_SOME_FILE,) if facts.get("has_files") else (),
        sent_at=facts.get("sent_at"),
        parent=ChatMessage(channel=channel, sender="", **parent) if parent else None,
        **{name: facts[name] for name in _DEFAULTS if name in facts},
    )
