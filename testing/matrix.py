"""Posts as Matrix events."""

from typing import Any

from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json, dict_at, text_at
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.matrix.events import RoomEvent
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.testing.builders import matrix_event
from threadwise.testing.posts import Post
from threadwise.testing.server import Change, MemoryServer

BOT = "@bot:example.org"


class MatrixDialect:
    reads_around_threads = False

    def __init__(self, settings: dict[str, Any]) -> None:
        self.rules = MatrixRules(MatrixPolicy(**settings), BOT)

    @staticmethod
    def user(name: str) -> str:
        return name if name.startswith(("@", "*")) else f"@{name}:example.org"

    @staticmethod
    def channel(name: str) -> str:
        return name if name.startswith("!") else f"!{name}:example.org"

    def decider(self, entry: str, address: Json) -> Decider | None:
        if entry.startswith("*"):
            return Decider(entry)
        return Decider(entry, entry) if self.rules.policy.allows(entry) else None

    def message_id(self, number: int) -> str:
        return f"${number}"

    def reaction_id(self, reaction: Post, server: MemoryServer) -> str:
        return server.new_id()

    def event(self, post: Post, change: Change, server: MemoryServer) -> RoomEvent:
        event = _message(post)
        if change == "edited":
            replaces = {"rel_type": "m.replace", "event_id": post.id}
            content = {"m.new_content": event["content"], "m.relates_to": replaces}
            event |= {"event_id": f"{post.id}.{post.edits}", "content": content}
        elif change == "deleted":
            event |= {
                "event_id": f"{post.id}.x",
                "type": "m.room.redaction",
                "content": {"redacts": post.id},
            }
        parent = server.posts.get(post.reacts_to or post.reply_to or "")
        others = [] if post.channel in server.direct_chats else ["@a:x", "@b:x"]
        members = [BOT, post.sender, (parent or post).sender, *others]
        room = Room(
            id=post.channel,
            name="" if post.channel in server.direct_chats else post.channel[1:].partition(":")[0],
            members={user: user[1:].partition(":")[0].title() for user in members},
        )
        return RoomEvent(event, room, _message(parent) if parent else None)

    def place(self, step: Step, server: MemoryServer) -> dict[str, Any]:
        relation = dict_at(step.envelope, "relates_to")
        if relation.get("rel_type") == "m.annotation":
            return {"reacts_to": relation["event_id"]}
        quoted = (
            ""
            if relation.get("is_falling_back")
            else text_at(relation, "m.in_reply_to", "event_id")
        )
        return {
            "channel": step.envelope["room_id"],
            "thread": relation.get("event_id"),
            "reply_to": quoted or None,
        }


def _message(post: Post) -> Json:
    event = matrix_event(
        " ".join([*["Bot:"] * post.mentions_bot, *post.mentions, post.text]),
        id=post.id,
        sender=post.sender,
        mentions=[*[BOT] * post.mentions_bot, *post.mentions],
        thread=post.thread,
        reply_to=post.reply_to,
    )
    if post.sent_at is not None:
        event["origin_server_ts"] = round(post.sent_at * 1000)
    if post.reacts_to:
        relation = {"rel_type": "m.annotation", "event_id": post.reacts_to, "key": post.text}
        return event | {"type": "m.reaction", "content": {"m.relates_to": relation}}
    content = event["content"]
    content["msgtype"] = "m.notice" if post.is_notice else "m.text"
    if len(post.files) > 1:
        raise ValueError("a Matrix message holds one file")
    for file in post.files:
        content |= {"msgtype": "m.file", "filename": file.name, "url": f"0 {post.id}"}
        content |= {"body": content["body"] or file.name, "info": {"mimetype": file.media_type}}
    return event
