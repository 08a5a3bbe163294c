"""Email, as the commands see it. Its client is imported only to connect."""

from collections.abc import AsyncIterator

from threadwise.adapters.email import questions
from threadwise.adapters.email.account import EmailAccount
from threadwise.adapters.email.explain import MailReader
from threadwise.domain.email import audit
from threadwise.ports import Clock, Finding, Vault
from threadwise.ports.platform import PlatformWithRules


def _check(account: EmailAccount, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    from threadwise.adapters.email.checks import check

    return check(account, vault, clock)


PLATFORM = PlatformWithRules(
    account=EmailAccount,
    check=_check,
    check_may_save=True,  # a refresh token that the provider replaces must reach the gateway
    ask=questions.ask,
    flags=questions.FLAGS,
    reader=MailReader,
    message_ids=audit.message_ids,
    senders=audit.senders,
    checklist=audit.CHECKLIST,
    replayer=audit.REPLAYER,
    unrecorded=audit.UNRECORDED,
)
