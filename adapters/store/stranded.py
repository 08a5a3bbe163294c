"""Finding what a change of the configuration would leave behind, or has."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from threadwise.adapters.store.database import Transaction
from threadwise.adapters.store.queue import OPEN
from threadwise.adapters.store.state_folder import GATEWAY_LOCK, holds_state, is_held
from threadwise.ports.checks import Finding
from threadwise.ports.store import StoreError

_SUFFIX = "-state"


def awaited_agents(tx: Transaction, accounts: Collection[str]) -> set[str]:
    """The agents that have a turn to answer on one of those accounts."""
    sql = f"SELECT DISTINCT account, agent FROM jobs WHERE {OPEN} AND answer IS NULL"
    return {agent for account, agent in tx.rows(sql) if agent and account in accounts}


def folders_beside(directory: Path, config: Path) -> Iterator[Finding]:
    """A state is named after its configuration file, unless that names another folder."""
    if directory != config.absolute().with_name(config.stem + _SUFFIX):
        return
    for folder in sorted(directory.parent.glob(f"*{_SUFFIX}")):
        with suppress(OSError, StoreError):  # it is another user's
            if (
                folder != directory
                and holds_state(folder)
                and not _is_in_use(folder, config.suffix)
            ):
                problem = (
                    f"{folder} holds a state that no configuration beside it names. "
                    f"{config.name} uses {directory.name}, without those sessions and queued work"
                )
                fix = (
                    f'if the file was renamed, set directory = "{folder.name}" under [store] '
                    "and restart, which answers again what was answered under the new name; "
                    "otherwise move that folder away"
                )
                yield Finding("warning", "file name", problem, fix)


def _is_in_use(folder: Path, suffix: str) -> bool:
    stem = folder.name.removesuffix(_SUFFIX)
    files = filter(Path.is_file, folder.parent.iterdir())
    configs = [each for each in files if each.suffix in (".toml", suffix)]
    return is_held(folder / GATEWAY_LOCK) or any(
        each.stem == stem or (each.suffix and folder.name.encode() in each.read_bytes())
        for each in configs
    )
