"""Posts as Mattermost's."""

import re
from typing import Any

from attrs import evolve

from threadwise.domain.delivery.steps import Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.mattermost.policy import MattermostPolicy
from threadwise.domain.mattermost.posts import PostEvent, Reaction, read_post
from threadwise.domain.mattermost.rules import MattermostRules
from threadwise.testing.builders import mattermost_post
from threadwise.testing.posts import Post
from threadwise.testing.server import Change, MemoryServer


class MattermostDialect:
    reads_around_threads = True

    def __init__(self, settings: dict[str, Any]) -> None:
        self.rules = MattermostRules(MattermostPolicy(**settings), identity="bot", username="bot")

    @staticmethod
    def user(name: str) -> str:
        return name

    @staticmethod
    def channel(name: str) -> str:
        return re.sub("[^a-z0-9]", "", name.lower()).ljust(26, "0")

    def decider(self, entry: str, address: Json) -> Decider | None:
        if (name := entry.removeprefix("@")) == "*":
            return Decider(name)
        return Decider(name, f"@{name}") if self.rules.policy.allows(name) else None

    def message_id(self, number: int) -> str:
        return f"post{number}"

    def reaction_id(self, reaction: Post, server: MemoryServer) -> str:
        # Only its time tells it from the same one before, and the clock may not have moved.
        while (id_ := read_post(self.event(reaction, "posted", server), "", "").id) in server.posts:
            reaction.sent_at = (reaction.sent_at or 0) + 0.001
        return id_

    def event(self, post: Post, change: Change, server: MemoryServer) -> PostEvent:
        if post.reacts_to:
            at_ms = round((post.sent_at or 0) * 1000)
            return evolve(
                self.event(server.posts[post.reacts_to], change, server),
                username=post.sender,
                reaction=Reaction(user_id=post.sender, emoji=post.text, at_ms=at_ms),
            )
        files = [
            {"id": f"{number} {post.id}", "name": file.name, "mime_type": file.media_type}
            for number, file in enumerate(post.files)
        ]
        names = [*["bot"] * post.mentions_bot, *post.mentions]
        text = "".join(f"@{name} " for name in names) + post.text
        wire = mattermost_post(
            text, id=post.id, sender=post.sender, channel=post.channel, thread=post.thread
        ) | {
            "create_at": round((post.sent_at or 0) * 1000),
            "edit_at": post.edits,
            "file_ids": [file["id"] for file in files],
            "metadata": {"files": files},
        }
        kind = "D" if post.channel in server.direct_chats else "O"
        return PostEvent(wire, kind, post.channel.rstrip("0"), post.sender, change)

    def place(self, step: Step, server: MemoryServer) -> dict[str, Any]:
        if "post_id" in step.envelope:
            return {"reacts_to": step.envelope["post_id"]}
        return {"channel": step.envelope["channel_id"], "thread": step.envelope["root_id"] or None}
