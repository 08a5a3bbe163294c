"""Matrix's part in `why` and `replay`."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from attrs import evolve

from threadwise.domain.audit.checks import Check
from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.audit.replay import Replayed, Replayer
from threadwise.domain.chat import audit as chat
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.wire import Json
from threadwise.domain.matrix.policy import MatrixPolicy, inherited, names_channel
from threadwise.domain.routing.verdict import Reason

_USER_LINK = re.compile(r"#/(?:user/)?((?:@|%40)[^/?&]+)")
_BY_THEMSELVES = {
    Reason.ROOM_CHANGE: Check("Is it a change to the room?", True),
    Reason.INVITE_ACCEPTED: Check("Is the inviter allowed?", True, "allow"),
    Reason.INVITE_DECLINED: Check("Is the inviter allowed?", False, "allow"),
    Reason.ENCRYPTED: Check("Could it be decrypted?", False, "encryption"),
}


def senders(pasted: str) -> list[str]:
    return [unquote(link[1])] if (link := _USER_LINK.search(pasted)) else []


def _replay(records: Sequence[MessageRecord], policy: MatrixPolicy) -> Iterator[Replayed]:
    def in_its_room(message: ChatMessage, facts: Json) -> tuple[ChatMessage, MatrixPolicy]:
        here = inherited(policy, facts.get("predecessors", ()), message.channel)
        is_direct = facts.get("two_members", False) and not names_channel(here, message.channel)
        return evolve(message, is_direct=is_direct), here

    return chat.replay_chat(records, policy, in_its_room)


UNRECORDED = (
    "it is a call, a vote, a change of members or another event that is no message",
    "it is a reaction that was taken back before the bot read it",
    "it is encrypted, and still waits for its key",
)
CHECKLIST = evolve(chat.CHECKLIST, by_themselves=_BY_THEMSELVES)
REPLAYER = Replayer(MatrixPolicy, "chat", _replay)
