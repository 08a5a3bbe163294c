"""The other side of a spool, for threadwise's contract suites."""

from pathlib import Path
from uuid import uuid4

from threadwise_spool import SpoolAccount, append_line, read_lines


class SpoolPeer:
    def __init__(self, directory: Path) -> None:
        self.account = SpoolAccount(directory=directory, allow=["ann"], poll_seconds=0.01)

    async def say(self, text: str, thread: str | None = None) -> str:
        id = uuid4().hex
        line = {"id": id, "sender": "ann", "text": text, "thread": thread, "mention": True}
        append_line(self.account.directory / "inbox.jsonl", line)
        return id

    async def answers(self) -> list[tuple[str | None, str]]:
        lines, _ = read_lines(self.account.directory / "outbox.jsonl")
        latest = {line["id"]: line for line in lines}.values()
        return [(line["thread"], line["text"]) for line in latest if line["action"] != "delete"]
