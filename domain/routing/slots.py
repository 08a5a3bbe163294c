"""Every entry that our rules remember. Keys and values are stored data.

They are declared here, not beside each platform's rules, so that retention and erasure hold for a
whole state, whichever platforms are configured today.
"""

from typing import Any

from threadwise.domain.inputs.wire import Json, list_at
from threadwise.domain.routing.keys import split_key
from threadwise.domain.routing.memory import Lifetime, Memory, Slot


def _of_thread(_ids: list[str], record: Json, _memory: Memory) -> Lifetime:
    return "session" if record["answered"] or record["sent"] else "record"


def _of_link(ids: list[str], thread: Any, memory: Memory) -> Lifetime:
    """Mail is linked only if it was admitted. A room's event ("$...") is linked in any case."""
    room, message = ids
    if not message.startswith("$"):
        return "session"
    answered = list_at(THREAD.get(memory, room, str(thread)), "answered")
    return "session" if message in answered else "record"


# A channel can be someone's: some platforms name a direct chat after its person.
FOLLOWED = Slot[bool]("followed", ("channel", "root"), whose=("channel",))
"""The bot started this thread or was drawn into it."""
UNANSWERED = Slot[Json](
    "unanswered",
    ("channel", "message"),
    ("sender", "thread", "can_be_root"),
    whose=("channel", "sender"),
    lifetime=lambda *_: "record",
)
"""A message that an edit could still turn into a request."""
BOT_TURNS = Slot[list[float]]("bot-turns", ("channel", "root"), whose=("channel",))
"""How many turns in a row other bots took in a thread or at the top level (""), and when last."""
LATELY = Slot[Json]("lately", ("channel",), ("hashes", "threads", "senders"), whose=("channel",))
"""Hashes of what the bot has lately posted in a channel, where it did, and who repeats it."""
ADDRESS = Slot[Json](
    "address", ("session",), ("channel", "thread", "anchor"), whose=("session", "channel")
)
"""Where a chat session takes place."""
DIRECT = Slot[str]("direct", ("channel",), whose=("channel", "value"))
"""The person with whom a channel is a direct chat, or "" if it is none."""
GATHERING = Slot[Json](
    "gathering",
    ("channel", "sender"),
    ("at", "was_answered", "root", "files"),
    whose=("channel", "sender"),
    lifetime=lambda *_: "record",
)
"""Someone's latest line at a channel's top level: the thread that it was answered in, or its files."""
REACTED = Slot[str](
    "reacted",
    ("channel", "post", "sender", "emoji"),
    whose=("channel", "sender"),
    lifetime=lambda *_: "record",
)
"""The record of someone's reaction, on a platform that gives reactions no ids."""
QUESTIONS = Slot[list[Json]]("threadwise-questions", ("channel", "thread", "post"), whose=())
"""The open questions there. The store keeps them in a table, and rules only read them."""
PAUSED = Slot[Json]("paused", ("session",), ("by", "by_name", "since", "note"), whose=("session",))
"""A person has taken the session over."""

THREAD = Slot[Json](
    "thread", ("room", "root"), ("latest", "answered", "sent"), whose=(), lifetime=_of_thread
)
PREDECESSORS = Slot[list[str]]("predecessors", ("room",), whose=())
"""The rooms that a room was upgraded from."""
THREAD_OF = Slot[str]("thread-of", ("scope", "message"), whose=("scope",), lifetime=_of_link)
"""In a room, the thread that a plain reply was taken into. In mail, that of each id that was had,
cited or sent: for everyone (""), and for its sender, so that nobody else can move a conversation."""

SENT_SUBJECT = Slot[dict[str, list[str]]](
    "sent-subject", ("recipient", "topic"), whose=("recipient", "value")
)
"""The threads in which the bot sent someone a subject, with their recipients."""
LATEST = Slot[Json](
    "latest",
    ("session", "thread"),
    ("to", "cc", "subject", "in_reply_to", "references"),
    whose=("session", "to", "cc"),
)
"""How to reply to the latest mail of a session in one thread."""
SESSION = Slot[Json](
    "session", ("session",), ("place", "readers"), whose=("session", "place", "readers")
)
"""A mail session's latest place, and who was on all of its mail."""
CARRIED_BY = Slot[list[dict[str, str]]]("carried-by", ("message",), whose=("value",))
"""The places that received or sent a Message-ID. Citing an id does not count."""
SIDES = Slot[list[dict[str, str]]]("sides", ("thread",), whose=("value",))
"""The places in a mail thread."""
DRAFT = Slot[Json](
    "draft",
    ("message",),
    ("id", "question", "place", "to", "sentences", "state"),
    whose=("place", "to"),
)
"""A draft that was put into the mailbox, and what became of it."""
DRAFTS_TO = Slot[list[str]]("drafts-to", ("message",), whose=())
"""The ids of the drafts that reply to a mail."""
BY_HAND = Slot[bool]("by-hand", ("mail",), whose=())
"""A person's mail was seen in the sent folder."""
SENT = Slot[str]("sent", ("message",), whose=())
"""The job that sent a Message-ID, for when it bounces."""
FILE = Slot[list[str]]("file", ("thread", "content"), whose=("value",))
"""Who already got a file in a thread."""
PACE = Slot[list[float]]("pace", ("sender",), whose=("sender",))
"""When a correspondent's latest turns were due."""
COPY = Slot[list[Any]]("copy", ("mail",), whose=())
"""The record of a mail that may come again, whether it came in bulk, and a digest of its bytes."""

SLOTS = {slot.kind: slot for slot in globals().values() if isinstance(slot, Slot)}


def slot_of(key: str, value: Any) -> Slot[Any] | None:
    """None for an entry of users' own rules, which may begin its key with the same word."""
    kind, *ids = split_key(key)
    if (slot := SLOTS.get(kind)) is None or len(ids) != len(slot.parts):
        return None
    has_its_fields = isinstance(value, dict) and value.keys() == set(slot.fields)
    return slot if has_its_fields or not slot.fields else None


def lifetime(key: str, value: Any, memory: Memory) -> Lifetime:
    """What is only about messages that were not answered goes when their records do."""
    slot = slot_of(key, value)
    return slot.lifetime(split_key(key)[1:], value, memory) if slot else "session"
