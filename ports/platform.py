"""A platform as one object: all that the commands need to know of it."""

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from attrs import field, frozen

from threadwise.domain.audit.checks import Checklist
from threadwise.domain.audit.references import Reading
from threadwise.domain.audit.replay import Replayer
from threadwise.domain.inputs.draft import Table
from threadwise.ports.checks import Finding
from threadwise.ports.clock import Clock
from threadwise.ports.interview import Interview
from threadwise.ports.reader import Reader
from threadwise.ports.transport import Account, Vault


@frozen(kw_only=True)
class Platform:
    """What an entry point in `threadwise.platforms` names. docs/extending.md has each field."""

    account: type[Account]
    check: Callable[[Any, Vault, Clock], AsyncIterator[Finding]] | None = None
    check_may_save: bool = False
    """Whether what `check` saves reaches the gateway's vault."""
    ask: Callable[[Interview, Table], None] | None = None
    """The questions of `init`. Its docstring is shown by `init --help`."""
    flags: Mapping[str, str] = field(factory=dict)
    """The help for each, as in {"--url URL": "the server"}. "--trust IDS..." may be repeated."""
    reader: type[Reader] | None = None
    message_ids: Reading | None = None
    senders: Reading | None = None


@frozen(kw_only=True)
class PlatformWithRules(Platform):
    """One whose rules are not just `ChatRules`. It is not public, since `why`'s records are not."""

    checklist: Checklist
    replayer: Replayer
    unrecorded: tuple[str, ...] = ()
    """Why something that happened there may have no record."""
