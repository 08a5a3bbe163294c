"""Saying so when an account, or the configuration file, seems to have been renamed."""

from contextlib import suppress
from pathlib import Path

from threadwise.app.config.file import OperatorConfig
from threadwise.domain.audit.renaming import stranded
from threadwise.ports.checks import Finding
from threadwise.ports.store import StoreError


async def left_behind(config: OperatorConfig, path: Path) -> list[Finding]:
    """Only warnings: it may all be meant. A store that does not open is reported elsewhere."""
    found = config.store.folders_left_behind(path)
    names = [account.name for account in config.accounts]
    with suppress(StoreError):
        stored = await config.store.stored_accounts()
        found += [
            Finding("warning", "account name", each.problem, each.fix)
            for each in stranded(stored, names, config.limits.record_retention_days)
        ]
    return found
