"""Mattermost's part in `why` and `replay`."""

import re
from collections.abc import Iterator, Sequence

from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.audit.replay import Replayed, Replayer
from threadwise.domain.chat.audit import replay_chat
from threadwise.domain.mattermost.policy import MattermostPolicy

_MENTION = re.compile(r"@[A-Za-z0-9._-]+")


def senders(pasted: str) -> list[str]:
    return [pasted, pasted[1:].lower()] if _MENTION.fullmatch(pasted) else []


def _replay(records: Sequence[MessageRecord], policy: MattermostPolicy) -> Iterator[Replayed]:
    ids = {each.sender_name: each.sender for each in records if "username" in each.facts}
    return replay_chat(records, policy.with_ids(ids))


UNRECORDED = (
    "it is a reaction, which has no id of its own: ask for the person who reacted",
    "it is a reaction to a post that is not the bot's, or one given and taken back while it was away",
)
REPLAYER = Replayer(MattermostPolicy, "chat", _replay)
