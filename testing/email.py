"""Posts as mail."""

from datetime import UTC, datetime
from typing import Any

from attrs import evolve

from threadwise.adapters.email.reading import read
from threadwise.domain.delivery.steps import Step
from threadwise.domain.email.deciders import decider
from threadwise.domain.email.mail import Mail
from threadwise.domain.email.policy import EmailPolicy
from threadwise.domain.email.rules import EmailRules
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.sequels import Decider
from threadwise.testing.builders import mail
from threadwise.testing.posts import Post
from threadwise.testing.server import Change, MemoryServer


class EmailDialect:
    reads_around_threads = False

    def __init__(self, settings: dict[str, Any]) -> None:
        defaults: dict[str, Any] = {
            "address": "bot@example.org",
            "trusted_authserv_ids": ["mx.example.org"],
        }
        self.rules = EmailRules(EmailPolicy(**defaults | settings))

    @staticmethod
    def user(name: str) -> str:
        return name if "@" in name or name in ("*", "home") else f"{name}@example.org"

    @staticmethod
    def channel(name: str) -> str:
        return "inbox"

    def decider(self, entry: str, address: Json) -> Decider | None:
        is_wildcard = entry == "*" or entry.startswith("@")
        return decider(entry, address) if is_wildcard or self.rules.policy.allows(entry) else None

    def message_id(self, number: int) -> str:
        return f"<{number}@example.org>"

    def reaction_id(self, reaction: Post, server: MemoryServer) -> str:
        raise ValueError("a mail cannot be reacted to")

    def event(self, post: Post, change: Change, server: MemoryServer) -> Mail | None:
        if post.envelope:
            return None
        if change != "posted":
            raise ValueError("a mail cannot be edited or deleted")
        parent = server.posts.get(post.reply_to or "")
        chain = parent.envelope.get("references", ()) if parent else ()
        message = mail(
            post.text,
            id=post.id,
            sender=f"{post.sender.partition('@')[0].title()} <{post.sender}>",
            to=post.to or self.rules.identity,
            cc=post.cc,
            subject=post.subject,
            references=dict.fromkeys(filter(None, [*chain, post.thread, post.reply_to])),
            vouched_by=next(iter(self.rules.policy.trusted_authserv_ids), "mx"),
        )
        for file in post.files:
            maintype, _, subtype = file.media_type.partition("/")
            message.add_attachment(
                file.data, maintype=maintype, subtype=subtype, filename=file.name
            )
        if post.sent_at is not None:
            message["Date"] = datetime.fromtimestamp(post.sent_at, UTC)
        return evolve(
            read(message.as_bytes()), arrived_at=post.sent_at, is_from_sent_folder=post.is_by_hand
        )

    def place(self, step: Step, server: MemoryServer) -> dict[str, Any]:
        envelope = step.envelope
        parent = server.posts.get(envelope["in_reply_to"])
        return {
            "id": envelope["message_id"],
            "text": "\n\n".join(filter(None, [step.part.text, envelope["postscript"]])),
            "files": tuple(step.part.files[number] for number in envelope["attach"]),
            "channel": "inbox",
            "thread": parent and (parent.thread or parent.id),
            "reply_to": envelope["in_reply_to"],
            "subject": envelope["subject"],
            "to": tuple(envelope["to"]),
            "cc": tuple(envelope["cc"]),
        }
