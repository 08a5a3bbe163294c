"""What an adapter reports to `threadwise check`.

A check connects and looks. It sends nothing and changes nothing, since a gateway may be running.
"""

from abc import ABC, abstractmethod
from typing import Literal

from attrs import frozen


@frozen
class Finding:
    """One thing that was tried. With a warning the bot works; with a fault, some of it does not."""

    status: Literal["ok", "warning", "fault"]
    topic: str
    detail: str
    fix: str = ""


class CheckedAgent(ABC):
    """A kind of agent that can be tried without a turn."""

    @abstractmethod
    async def check(self) -> Finding: ...
