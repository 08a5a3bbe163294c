"""What the gateway needs from the outside. docs/extending.md shows how to add a transport."""

from threadwise.domain.delivery.steps import Delivered, NotSent, Rejected, Step, Unknown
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

__all__ = [
    "Account",
    "AccountRefused",
    "Archive",
    "Batch",
    "Clock",
    "Delivered",
    "NotSent",
    "Presence",
    "Rejected",
    "Step",
    "Store",
    "Transport",
    "TransportError",
    "Unknown",
    "Vault",
]
