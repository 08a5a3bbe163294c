"""Noticing that an account was renamed, and what carrying its state over changes.

1. A stored account that nobody serves may have been renamed to one that began after it had
   ended. Only a person can tell, so that is said and never acted on.
2. If both names have a state, the earlier one's cursor counts, so that nothing is skipped. What it
   reads again is known by the later one's records, so those must not have expired.
3. Session keys and scopes begin with the account's name. People's words are never rewritten.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from attrs import frozen

from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.keys import join_key, split_key
from threadwise.domain.routing.pauses import quotes_of
from threadwise.domain.routing.slots import slot_of


@frozen(kw_only=True)
class StoredAccount:
    """One that has listened. `unfinished` counts its jobs, and `later` its timers and questions."""

    name: str
    heard_at: float
    began_at: float
    is_served: bool
    unfinished: int
    later: int

    def follows(self, other: "StoredAccount") -> bool:
        return self.began_at > other.heard_at

    def days_after(self, other: "StoredAccount") -> float:
        return (self.heard_at - other.heard_at) / (24 * 3600)


@frozen
class Stranded:
    """An account that is not configured, and the configured ones that it may have become."""

    account: StoredAccount
    successors: Sequence[str]

    @property
    def problem(self) -> str:
        name, waiting = self.account.name, self.account.unfinished + self.account.later
        problem = f"the state has an account {name!r} that is not configured"
        if waiting:
            problem += f", with work that waits ({waiting:,} turns, sends, timers or questions)"
        if self.successors:
            problem += f"; {' or '.join(map(repr, self.successors))} starts without its sessions"
            problem += " and skips the messages in between"
        return problem

    @property
    def fix(self) -> str:
        new = self.successors[0] if len(self.successors) == 1 else "NEW"
        command = f"threadwise rename {self.account.name} {new}"
        return f"if it was renamed, stop the gateway and run `{command}`; otherwise do nothing"


def stranded(
    stored: Sequence[StoredAccount], configured: Collection[str], retention_days: float
) -> Iterator[Stranded]:
    by_name = {each.name: each for each in stored}

    def may_succeed(name: str, old: StoredAccount) -> bool:
        new = by_name.get(name)
        return not new or (new.follows(old) and new.days_after(old) < retention_days)

    for old in stored:
        if old.name not in configured and not old.is_served:
            successors = [name for name in configured if may_succeed(name, old)]
            if successors or old.unfinished or old.later:
                yield Stranded(old, successors)


def obstacle(earlier: StoredAccount, later: StoredAccount, retention_days: float) -> str | None:
    """Why two states cannot become one."""
    both = f"{earlier.name!r} and {later.name!r}"
    if not later.follows(earlier):
        return f"{both} have both been in use at the same time, so they are not one account"
    if later.days_after(earlier) >= retention_days:
        return (
            f"{both} were last served more than record_retention_days apart, "
            "so messages would be answered twice"
        )
    if later.unfinished:
        return (
            f"{later.name!r} has turns, sends or drafts of its own that are not finished "
            f"({later.unfinished:,}); let the gateway finish them under that name first"
        )
    return None


@frozen
class Renaming:
    old: str
    new: str
    sessions: Collection[str]
    """The keys that the store has under the old name."""

    def key(self, key: str) -> str:
        """Of a session or a scope. Another account's stays as it is."""
        return self.new + key[len(self.old) :] if key.startswith(f"{self.old}/") else key

    def quotes(self) -> dict[str, str]:
        """The scopes that are named by a session's digest."""
        return {quotes_of(each): quotes_of(self.key(each)) for each in self.sessions}

    def lane(self, lane: str) -> str:
        kind, space, place = lane.partition(" ")
        if place.startswith(f"{self.old} "):  # a send to an address that has no session
            return f"{kind} {self.new}{place[len(self.old) :]}"
        return kind + space + self.key(place)

    def within(self, value: Any, field: str = "") -> Any:
        """In an address or an entry of the memory. Users' own rules name their fields as they like."""
        if isinstance(value, dict):
            return {name: self.within(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [self.within(each, field) for each in value]
        if not isinstance(value, str) or field in ("subject", "note", "text"):
            return value
        return self.key(value) if field == "session" or value in self.sessions else value

    def memory_key(self, key: str, value: Any) -> str:
        kind, *ids = split_key(key)
        parts = slot.parts if (slot := slot_of(key, value)) else [""] * len(ids)
        renamed = list(map(self.within, ids, parts))
        return key if renamed == ids else join_key(kind, *renamed)

    def request(self, request: Json, quotes: dict[str, str]) -> Json:
        """As it is stored."""
        changed = dict(request)
        if scopes := request.get("overhears"):
            changed["overhears"] = [quotes.get(each) or self.key(each) for each in scopes]
        if scope := request.get("takes_notes_of"):
            changed["takes_notes_of"] = self.key(scope)
        for name in ("draft", "correction"):
            if part := request.get(name):
                changed[name] = part | {"address": self.within(part["address"])}
                changed[name] |= {"account": self.new} if part.get("account") == self.old else {}
        return changed
