"""Mattermost, as the commands see it. Its client is imported only to connect."""

from collections.abc import AsyncIterator

from threadwise.adapters.mattermost import questions
from threadwise.adapters.mattermost.account import MattermostAccount
from threadwise.adapters.mattermost.explain import PostListReader
from threadwise.domain.chat.audit import CHECKLIST
from threadwise.domain.mattermost import audit, permalinks
from threadwise.ports import Clock, Finding, Vault
from threadwise.ports.platform import PlatformWithRules


def _check(account: MattermostAccount, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    from threadwise.adapters.mattermost.checks import check

    return check(account, clock)


PLATFORM = PlatformWithRules(
    account=MattermostAccount,
    check=_check,
    ask=questions.ask,
    flags=questions.FLAGS,
    reader=PostListReader,
    message_ids=permalinks.post_ids,
    senders=audit.senders,
    checklist=CHECKLIST,
    replayer=audit.REPLAYER,
    unrecorded=audit.UNRECORDED,
)
