"""Matrix, as the commands see it. Its client is imported only to connect."""

from collections.abc import AsyncIterator

from threadwise.adapters.matrix import questions
from threadwise.adapters.matrix.account import MatrixAccount
from threadwise.adapters.matrix.explain import ExportReader
from threadwise.domain.matrix import audit, permalinks
from threadwise.ports import Clock, Finding, Vault
from threadwise.ports.platform import PlatformWithRules


def _check(account: MatrixAccount, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    from threadwise.adapters.matrix.checks import check

    return check(account, vault)


PLATFORM = PlatformWithRules(
    account=MatrixAccount,
    check=_check,
    ask=questions.ask,
    flags=questions.FLAGS,
    reader=ExportReader,
    message_ids=permalinks.event_ids,
    senders=audit.senders,
    checklist=audit.CHECKLIST,
    replayer=audit.REPLAYER,
    unrecorded=audit.UNRECORDED,
)
