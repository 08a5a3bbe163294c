"""The spool's part in `threadwise check`, `init` and `explain`."""

import os
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

from threadwise.domain import ChatRules
from threadwise.ports import Clock, Finding, Interview, Platform, Reader, Table, Vault, ask_allow
from threadwise_spool import SpoolAccount, read_lines, read_message


async def check(account: SpoolAccount, vault: Vault, clock: Clock) -> AsyncIterator[Finding]:
    """It only looks, whereas connecting would make the folder."""
    folder = account.directory.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        detail = f"{nearest} is not a folder that this user may write to"
        yield Finding("fault", "directory", detail, "set directory to one that is")
        return
    state = "can be written to" if nearest == folder else "will be made"
    yield Finding("ok", "directory", f"{folder} {state}")
    lines, _ = read_lines(folder / "inbox.jsonl")
    if bad := [number for number, line in enumerate(lines, start=1) if not read_message(line)]:
        detail = f"{len(bad)} of {len(lines)} lines are no messages; the first is line {bad[0]}"
        yield Finding("warning", "inbox", detail, "write JSON with id, sender and text")


def ask(interview: Interview, table: Table) -> None:
    """threadwise init spool --directory spool --allow ann"""
    question = "The spool's folder, from that of the configuration"
    table.set("directory", interview.ask("--directory", question, default="spool"))
    table.set("allow", ask_allow(interview, SpoolAccount, "ann, bo"), "Who may use the bot.")
    table.next_step = "Then append a message to inbox.jsonl in the spool's folder."


class InboxReader(Reader):
    reads, suffix = "a spool's inbox.jsonl", ".jsonl"

    def read(self, path: Path, document: None) -> Iterable[dict[str, Any]]:
        policy = self.policy(SpoolAccount(directory=path.parent, allow=["*"]))
        messages = filter(None, map(read_message, read_lines(path)[0]))
        events = ((message, message, 0) for message in messages)
        return self.route_chat(path, ChatRules(policy, identity="bot"), events)


PLATFORM = Platform(
    account=SpoolAccount,
    check=check,
    ask=ask,
    flags={"--directory FOLDER": "where inbox.jsonl and outbox.jsonl are"},
    reader=InboxReader,
)
