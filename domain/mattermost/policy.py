"""The chat policy, in Mattermost's kinds of id."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from attrs import evolve, frozen

from threadwise.domain.chat.policy import CHANNEL_SETTINGS, ChatPolicy
from threadwise.domain.inputs.settings import Fault

WEBHOOK = "webhook:"
"""Before an owner's id or name, it stands for their webhooks."""

_ID = re.compile(r"[a-z0-9]{26}")
_USERNAME = re.compile(r"@?[A-Za-z0-9._:-]{1,64}")


@frozen(kw_only=True)
class MattermostPolicy(ChatPolicy):
    """Whom a Mattermost bot answers, and where."""

    name: str = "mattermost"

    def usernames(self) -> set[str]:
        """The names in `allow` and `allow_bots`. They admit nobody until `with_ids` resolves them."""
        return set(filter(None, map(username_in, self.allow + self.allow_bots)))

    def covers(self, entries: tuple[str, ...], sender: str) -> bool:
        """`sender` is an id or a `handle`."""
        names = (username_in(entry) for entry in entries if not entry.startswith(WEBHOOK))
        return super().covers(entries, sender) or sender in map(handle, filter(None, names))

    def with_ids(self, ids: Mapping[str, str]) -> Self:
        """The same policy, with each username that `ids` knows replaced by its user's id."""

        def resolved(entry: str) -> str:
            user_id = ids.get(username_in(entry))
            return WEBHOOK * entry.startswith(WEBHOOK) + user_id if user_id else entry

        return evolve(
            self, allow=map(resolved, self.allow), allow_bots=map(resolved, self.allow_bots)
        )

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        for key in ("allow", "allow_bots"):
            for entry in values.get(key, ()):
                if not is_entry(entry):
                    yield key, f'{entry!r} is not a username, a user id or "*"'
        for key in CHANNEL_SETTINGS:
            for entry in values.get(key, ()):
                if not _ID.fullmatch(entry):
                    yield (
                        key,
                        f"{entry!r} is not a channel id; find it under the channel's View Info",
                    )


def is_entry(entry: str) -> bool:
    """Whether `allow` takes it."""
    return entry == "*" or bool(_USERNAME.fullmatch(entry))


def username_in(entry: str) -> str:
    """Empty if the entry of `allow` is no name."""
    # What looks like an id is one: anybody could register it as their name.
    user = entry.removeprefix(WEBHOOK)
    return "" if user == "*" or _ID.fullmatch(user) else user.removeprefix("@").lower()


def handle(username: str) -> str:
    """No id looks like it."""
    return username and f"@{username}"
