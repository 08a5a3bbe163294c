"""Messages as each platform has them on the wire."""

from collections.abc import Iterable
from email import policy
from email.message import EmailMessage
from typing import Any

from threadwise.domain.inputs.settings import as_tuple
from threadwise.domain.inputs.wire import Json


def matrix_event(
    text: str,
    *,
    id: str = "$event",
    sender: str = "@ann:example.org",
    mentions: Iterable[str] = (),
    thread: str | None = None,
    reply_to: str | None = None,
    room_id: str = "!room:example.org",
) -> Json:
    """An `m.room.message`. In a thread, without `reply_to`, it has a fallback as clients write it."""
    content: Json = {
        "msgtype": "m.text",
        "body": text,
        "m.mentions": {"user_ids": list(as_tuple(mentions))},
    }
    if reply_to or thread:
        content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to or thread}}
    if thread:
        content["m.relates_to"] |= {
            "rel_type": "m.thread",
            "event_id": thread,
            "is_falling_back": not reply_to,
        }
    return {
        "type": "m.room.message",
        "event_id": id,
        "room_id": room_id,
        "sender": sender,
        "origin_server_ts": 0,  # clients need one; the rules take 0 for an unknown time
        "content": content,
    }


def mattermost_post(
    text: str,
    *,
    id: str = "post",
    sender: str = "a" * 26,
    channel: str = "c" * 26,
    thread: str | None = None,
) -> Json:
    """A post, as in a `posted` event once that is parsed."""
    return {
        "id": id,
        "channel_id": channel,
        "user_id": sender,
        "root_id": thread or "",
        "message": text,
        "type": "",
        "props": {},
    }


def mail(
    text: str,
    *,
    id: str = "<mail@example.org>",
    sender: str = "ann@example.org",
    to: Iterable[str] = "bot@example.org",
    cc: Iterable[str] = (),
    subject: str = "Hello",
    references: Iterable[str] = (),
    vouched_by: str | None = "mx.example.org",
) -> EmailMessage:
    """A mail. `vouched_by` is the server that gives its sender a DMARC pass; None forges it."""
    references = as_tuple(references)
    domain = sender.rstrip(">").rpartition("@")[2]
    headers: dict[str, Any] = {
        "Authentication-Results": vouched_by and f"{vouched_by}; dmarc=pass header.from={domain}",
        "From": sender,
        "To": ", ".join(as_tuple(to)),
        "Cc": ", ".join(as_tuple(cc)),
        "Subject": subject,
        "Message-ID": id,
        "In-Reply-To": references and references[-1],
        "References": " ".join(references),
    }
    message = EmailMessage(policy.SMTP.clone(max_line_length=998))
    for name, value in headers.items():
        if value:
            message[name] = value
    message.set_content(text)
    return message
