"""Whether the accounts and the store can do the review that an account asks for."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.inputs.settings import Fault
from threadwise.ports.transport import Account

NEEDS_OUR_STORE = "needs `store` to be a directory or a PostgreSQL URL; yours holds no drafts"


@runtime_checkable
class Reviewed(Protocol):
    """An account with the settings of review."""

    review: str
    review_account: str | None
    review_channel: str | None
    reviewers: tuple[str, ...]


def channels_on(chat: Account, accounts: Sequence[Account]) -> set[str]:
    """The review channels that it has to serve."""
    reviewed = (each for each in accounts if isinstance(each, Reviewed))
    return {each.review_channel or "" for each in reviewed if each.review_account == chat.name}


def review_faults(accounts: Sequence[Account], *, keeps_drafts: bool = True) -> Iterator[Fault]:
    for account in accounts:
        if not isinstance(account, Reviewed):
            continue
        if not keeps_drafts and (account.review != "off" or account.review_account):
            key = "review" if account.review != "off" else "review_account"
            yield f"{account.name}.{key}", NEEDS_OUR_STORE
        for key, problem in _channel_faults(account, accounts):
            yield f"{account.name}.{key}", problem


def _channel_faults(mail: Reviewed, accounts: Sequence[Account]) -> Iterator[Fault]:
    name, channel = mail.review_account, mail.review_channel
    if not (name and channel):
        return
    chats = {each.name: each for each in accounts if each.platform != "email"}
    if (chat := chats.get(name)) is None:
        choice = f"choose {' or '.join(chats)}" if chats else "add [matrix] or [mattermost]"
        yield "review_account", f"{name!r} is not the name of a chat account; {choice}"
    elif isinstance(chat, ChatPolicy):
        keys = {"allow_channels": "review_channel", "allow": "reviewers"}
        as_its_own = {"allow_channels": (channel,), "allow": mail.reviewers}
        yield from ((keys[key], what) for key, what in chat.faults(as_its_own) if key in keys)
        if chat.allow_channels and channel not in chat.allow_channels:
            yield "review_channel", f"{name} does not serve it; add it to allow_channels there"
