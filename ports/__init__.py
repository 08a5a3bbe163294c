"""What the gateway needs from the outside. docs/extending.md shows how to add a transport."""

# ruff: noqa: F403, F405, RUF022
from typing import TYPE_CHECKING

from threadwise.domain.conversation.answer import Answer, Revision
from threadwise.domain.conversation.drafts import Letter
from threadwise.domain.conversation.turn import *
from threadwise.domain.conversation.wishes import State
from threadwise.domain.delivery.layout import *
from threadwise.domain.delivery.steps import *
from threadwise.domain.exports import lazy
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.job import *
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.routing.effects import *
from threadwise.domain.routing.headings import Heading
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.pauses import Paused
from threadwise.domain.routing.targets import *
from threadwise.domain.routing.verdict import Decision, Verdict
from threadwise.ports.clock import Clock
from threadwise.ports.store import LeaseLost, Store, StoreError
from threadwise.ports.transport import *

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
    "Account", "HasReader", "ResolvesOffline", "SingleWriter", "Clock", "Vault", "Json",
    "Transport", "Archive", "Presence", "Recoverable", "Unrepeatable",
    "Batch", "AccountRefused", "TransportError",
    "Rules", "Memory", "Updates", "Routed", "Heading", "Decision", "Verdict",
    "Effect", "Ask", "Say", "Reset", "Stop", "Observe", "Note", "Amend", "Retract", "Bounce",
    "Request", "Conversation", "Message", "Context", "HistoryEntry", "File", "RemoteFile",
    "Target", "Destination", "Fold", "UnknownTarget",
    "Answer", "Layout", "ChatLayout", "LetterLayout", "Part", "PartKind", "RateLimit",
    "Step", "Action", "Envelope", "Outcome", "Delivered", "NotSent", "Rejected", "Unknown",
    "Store", "StoreError", "LeaseLost", "Job", "Claims", "Claimable", "Renewal",
    "Change", "Answered", "Stepped", "Postponed", "Ended", "Ending",
    "Asks", "KnowsPeople", "Decider", "Choose", "Choice", "Revision", "Timer", "NewQuestion", "State",
    "Pause", "Resume", "Paused", "Draft", "Letter", "Correction", "SentByHand",
    "Platform", "Finding", "Interview", "Table", "ask_allow", "Reader", "UnreadableInput",
]  # fmt: skip
