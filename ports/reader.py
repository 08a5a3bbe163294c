"""How a platform reads its saved messages for `threadwise explain`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from attrs import define

from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.inputs.settings import AccountSettings, ConfigError
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing.effects import Ask
from threadwise.ports.transport import Rules

Policy = TypeVar("Policy", bound=AccountSettings)


class UnreadableInput(Exception):
    """The message names the file and the cause."""


@define(kw_only=True)
class Reader(ABC):
    """One is made for each run. It gives a row for each message, as `explain --json` prints it."""

    reads: ClassVar[str]
    """For the help and for errors, such as "an Element export"."""
    suffix: ClassVar[str] = ""
    """Without one, it is given the files whose suffix is no other reader's."""

    _accounts: Sequence[object] | None
    bot: str
    warn: Callable[[str], None]
    advance: Callable[[int], None]
    """Moves the progress bar by so many bytes."""

    @abstractmethod
    def read(self, path: Path, document: Any) -> Iterable[Json] | None:
        """None if the file is another platform's. `document` is the content of a .json file."""

    def finish(self) -> Iterable[Json]:
        """The rows that had to wait until every file was read."""
        return ()

    def files_in(self, folder: Path) -> list[Path] | None:
        """None if the folder is another platform's."""
        return None

    def policy(self, default: Policy) -> Policy:
        """The configured account of that class; without `--config`, the default."""
        if self._accounts is None:
            return default
        fitting = [account for account in self._accounts if isinstance(account, type(default))]
        if len(fitting) != 1:
            problem = f"{len(fitting)} accounts fit the input; --account names one"
            raise ConfigError([(default.name, problem)])
        return fitting[0]

    def route_chat(
        self, path: Path, rules: Rules, events: Iterable[tuple[Any, ChatMessage, float]]
    ) -> Iterator[Json]:
        """The rows of a chat's events, each of which comes with its message and its time."""
        memory: Json = {}
        for event, message, seconds in events:
            routed = rules.route(event, memory, seconds)
            memory |= routed.remember
            yield {
                "source": str(path),
                "id": message.id,
                "sender": message.sender,
                "subject": message.channel_title,
                "text": message.text,
                "attachments": [file.name for file in message.files],
                "automatic": message.author == "automatic",
                "thread": routed.facts.get("thread")
                or message.edits
                or message.deletes
                or message.id,
                "session": routed.session,
                "verdict": routed.decision.verdict,
                "reason": routed.decision.reason,
                "reply": next((e.address for e in routed.effects if isinstance(e, Ask)), None),
            }
