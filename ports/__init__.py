"""What the gateway needs from the outside. docs/extending.md shows how to add a transport."""

from typing import TYPE_CHECKING

from threadwise.domain.delivery.steps import Delivered, NotSent, Rejected, Step, Unknown
from threadwise.domain.exports import lazy
from threadwise.ports.clock import Clock
from threadwise.ports.store import Store
from threadwise.ports.transport import (
    Account,
    AccountRefused,
    Archive,
    Batch,
    Presence,
    Transport,
    TransportError,
    Vault,
)

if TYPE_CHECKING:
    from threadwise.domain.inputs.draft import Table
    from threadwise.ports.checks import Finding
    from threadwise.ports.interview import Interview, ask_allow
    from threadwise.ports.platform import Platform
    from threadwise.ports.reader import Reader, UnreadableInput
else:  # a gateway that only serves never loads what the commands need
    _, __getattr__ = lazy(
        __name__,
        {
            "checks": ["Finding"],
            "interview": ["Interview", "Table", "ask_allow"],
            "platform": ["Platform"],
            "reader": ["Reader", "UnreadableInput"],
        },
    )

__all__ = [
    "Account",
    "AccountRefused",
    "Archive",
    "Batch",
    "Clock",
    "Delivered",
    "Finding",
    "Interview",
    "NotSent",
    "Platform",
    "Presence",
    "Reader",
    "Rejected",
    "Step",
    "Store",
    "Table",
    "Transport",
    "TransportError",
    "Unknown",
    "UnreadableInput",
    "Vault",
    "ask_allow",
]
