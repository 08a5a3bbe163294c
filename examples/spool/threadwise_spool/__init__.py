"""A platform made of two files of JSON lines in a folder.

Programs append to `inbox.jsonl`: `id`, `sender` and `text`, and optionally `channel`, `thread` and
`mention`. The bot appends to `outbox.jsonl`: `key`, `action`, `id`, `channel`, `thread` and `text`.
An edit or deletion has the `id` of the post that it changes.
"""

import json
import logging
import os
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from attrs import frozen

from threadwise.domain import ChatMessage, ChatPolicy, ChatRules
from threadwise.ports import (
    Batch,
    Clock,
    Delivered,
    Rejected,
    Step,
    Transport,
    TransportError,
    Unknown,
    Vault,
)

logger = logging.getLogger(__name__)


@frozen(kw_only=True)
class SpoolAccount(ChatPolicy):
    """The `[spool]` table: these keys, and those that every chat has."""

    platform: ClassVar[str] = "spool"

    name: str = "spool"
    directory: Path
    poll_seconds: float = 0.5

    @classmethod
    def faults(cls, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        yield from super().faults(values)
        if not values.get("poll_seconds", 1) > 0:
            yield "poll_seconds", "must be more than 0"

    def transport(self, vault: Vault, clock: Clock) -> Transport:
        return SpoolTransport(self, clock)


class SpoolTransport:
    def __init__(self, account: SpoolAccount, clock: Clock) -> None:
        self._account, self._clock = account, clock
        self._inbox = account.directory / "inbox.jsonl"
        self._outbox = account.directory / "outbox.jsonl"

    async def connect(self) -> ChatRules:
        try:
            self._account.directory.mkdir(parents=True, exist_ok=True)
            self._inbox.touch()
        except OSError as error:
            raise TransportError(str(error)) from error
        return ChatRules(self._account, identity="bot")

    async def receive(self, cursor: dict[str, Any] | None) -> AsyncGenerator[Batch]:
        try:
            lines, offset = read_lines(self._inbox, cursor["offset"] if cursor else 0)
            lines = lines if cursor else []
            while True:
                messages = list(filter(None, map(read_message, lines)))
                if skipped := len(lines) - len(messages):
                    logger.warning("skipped %d lines of the inbox that are no messages", skipped)
                yield Batch(messages, {"offset": offset})
                lines = []
                while not lines:
                    await self._clock.sleep(self._account.poll_seconds)
                    lines, offset = read_lines(self._inbox, offset)
        except OSError as error:
            raise TransportError(str(error)) from error

    async def perform(self, step: Step) -> Delivered | Rejected | Unknown:
        if step.part.files:
            return Rejected("a spool carries no files", file=0)
        line = {
            "key": step.key,
            "action": step.action,
            "id": step.message_id or step.key,
            "channel": step.envelope["channel"],
            "thread": step.envelope["thread"],
            "text": step.part.text,
        }
        try:
            if not (step.tries and line in read_lines(self._outbox)[0]):
                append_line(self._outbox, line)
        except OSError as error:
            return Unknown(str(error))
        return Delivered(line["id"])

    async def close(self) -> None:
        pass


def read_lines(path: Path, offset: int = 0) -> tuple[list[Any], int]:
    """The whole lines after `offset`, None for each that is not JSON, and where they end."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        offset = file.seek(offset if offset <= path.stat().st_size else 0)  # it may be emptied
        *lines, _unfinished = file.read().split(b"\n")
        return [_parsed(line) for line in lines], offset + sum(len(line) + 1 for line in lines)
    return [], 0


def append_line(path: Path, line: Mapping[str, Any]) -> None:
    with path.open("a") as file:
        file.write(json.dumps(line) + "\n")
        file.flush()
        os.fsync(file.fileno())


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def read_message(line: Any) -> ChatMessage | None:
    """A bad line must not hold up those behind it."""
    match {"channel": "general", "thread": None} | line if isinstance(line, dict) else None:
        case {
            "id": str(id),
            "sender": str(sender),
            "text": str(text),
            "channel": str(channel),
            "thread": str() | None as thread,
        }:
            return ChatMessage(
                id=id,
                channel=channel,
                sender=sender,
                text=text,
                thread=thread,
                mentions_bot=line.get("mention") is True,
            )
    return None
