"""What all the platforms together know of references, checks and replay."""

from collections.abc import Sequence

from threadwise.app.config.registry import platforms
from threadwise.domain.audit.checks import Checklist
from threadwise.domain.audit.references import Reference, ids_in
from threadwise.domain.audit.replay import Replayer
from threadwise.domain.chat import audit as any_chat
from threadwise.ports.platform import PlatformWithRules
from threadwise.ports.transport import Account


def read_reference(text: str) -> Reference:
    return Reference(
        text,
        ids_in(text, (each.message_ids for each in platforms().values() if each.message_ids)),
        ids_in(text, (each.senders for each in platforms().values() if each.senders)),
    )


def checklists() -> list[Checklist]:
    return [*(each.checklist for each in _with_rules()), any_chat.CHECKLIST]


def replayers() -> list[Replayer]:
    return [*(each.replayer for each in _with_rules()), any_chat.REPLAYER]


def unrecorded(accounts: Sequence[Account]) -> dict[str, tuple[str, ...]]:
    """What leaves no record, on each platform that is in use."""
    return {
        account.platform: each.unrecorded
        for account in accounts
        for each in _with_rules()
        if isinstance(account, each.account)
    }


def _with_rules() -> list[PlatformWithRules]:
    return [each for each in platforms().values() if isinstance(each, PlatformWithRules)]
