"""The settings that decide which mail is answered, and to whom."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import permutations
from typing import Any, Literal

from attrs import field, frozen

from threadwise.domain.email.addresses import domain_of
from threadwise.domain.email.authentication import could_match
from threadwise.domain.inputs.addresses import comparable, is_address
from threadwise.domain.inputs.settings import AccountSettings, Fault, as_tuple, at_least


@frozen(kw_only=True)
class EmailPolicy(AccountSettings):
    """Whom a mail bot answers, and how. docs/configuration.md has each key."""

    name: str = "email"
    address: str
    aliases: tuple[str, ...] = field(default=(), converter=as_tuple)
    display_name: str = ""
    home_address: str | None = None
    allow: tuple[str, ...] = field(converter=as_tuple)
    allow_lists: tuple[str, ...] = field(default=(), converter=as_tuple)
    sender_authentication: Literal["required", "off"] = "required"
    trusted_authserv_ids: tuple[str, ...] = field(default=(), converter=as_tuple)
    trust_topmost_authentication_results: bool = False
    trust_logins: Literal["off", "named", "any", "exchange"] = "off"
    verify_dkim: tuple[str, ...] = field(default=(), converter=as_tuple)
    session_keying: Literal["thread", "gmail_thread_id", "subject", "sender"] = "thread"
    reply_all: bool = True
    max_cc: int = 20
    max_answers_per_hour: int = 60
    fold_window_seconds: float = 12
    fold_max_wait_seconds: float = 90
    review: Literal["off", "drafts", "chat"] = "off"
    review_account: str | None = None
    review_channel: str | None = None
    reviewers: tuple[str, ...] = field(default=("*",), converter=as_tuple)
    failure_notices: bool = True
    commands: bool = True
    staff: tuple[str, ...] = field(default=(), converter=as_tuple)

    def allows(self, address: str) -> bool:
        return not self._allowed.isdisjoint(("*", comparable(address), f"@{domain_of(address)}"))

    def covers(self, entries: tuple[str, ...], address: str) -> bool:
        """Whether entries such as those of `allow` cover the address."""
        names = {"*", comparable(address), f"@{domain_of(address)}"}
        return not names.isdisjoint(map(comparable, entries))

    def is_staff(self, address: str) -> bool:
        return bool(self.staff) and self.covers(self.staff, address)

    def verifies_dkim_of(self, address: str) -> bool:
        return self.covers(self.verify_dkim, address)

    def is_own(self, address: str) -> bool:
        """The bot's address or an alias, with or without a +tag."""
        address = comparable(address)
        local, _, domain = address.rpartition("@")
        return address in self._own or (
            "+" in local and f"{local.partition('+')[0]}@{domain}" in self._own
        )

    @cached_property
    def _allowed(self) -> frozenset[str]:
        return frozenset(map(comparable, self.allow))

    @cached_property
    def _own(self) -> frozenset[str]:
        return frozenset(map(comparable, (self.address, *self.aliases)))

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[Fault]:
        yield from super().faults(values)
        yield from at_least(0, values, "max_cc", "fold_window_seconds", "fold_max_wait_seconds")
        yield from at_least(1, values, "max_answers_per_hour")
        for key in ("address", "aliases", "home_address"):
            for address in as_tuple(() if values.get(key) is None else values[key]):
                if not is_address(address):
                    yield key, f'{address!r} is not a bare address, such as "bot@example.org"'
        for key in ("allow", "staff", "verify_dkim"):
            for entry in values.get(key, ()):
                if not is_entry(entry):
                    yield key, f'{entry!r} is not "ann@example.org", "@example.org" or "*"'
        yield from _trust_faults(values)
        yield from _review_faults(values)


def _trust_faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    """Beside a good id a bad one does no harm, so only `check` names it."""
    ids = values.get("trusted_authserv_ids")
    if (
        values.get("sender_authentication") != "required"
        or values.get("trust_topmost_authentication_results", True)
        or ids is None
        or any(map(could_match, ids))
    ):
        return
    for entry in ids:
        yield "trusted_authserv_ids", f"{entry!r} {NOT_AN_ID}"
    if not (ids or values.get("verify_dkim") or values.get("trust_logins", "off") != "off"):
        yield "trusted_authserv_ids", _NOTHING_TO_TRUST


def _review_faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    for key, other in permutations(("review_account", "review_channel")):
        if key not in values or values[key]:
            continue
        if values.get("review") == "chat":
            yield key, 'is missing, and review = "chat" needs it to show drafts'
        elif values.get(other):
            yield key, f"is missing, and {other} is of no use without it"
    if "reviewers" in values and not values["reviewers"]:
        yield "reviewers", 'is empty, so nobody could decide; list people, or "*" for all allowed'


def is_entry(entry: str) -> bool:
    """Whether `allow` takes it."""
    whole = f"x{entry}" if entry.startswith("@") else entry
    return entry == "*" or ("*" not in entry and is_address(whole))


NOT_AN_ID = 'is not one id, such as "mx.example.org" or "*.example.org": the header\'s first word'
_NOTHING_TO_TRUST = (
    "is empty, so no sender could be verified; name your server's id from Authentication-Results, "
    'or set trust_topmost_authentication_results (Microsoft 365) or sender_authentication = "off"'
)
