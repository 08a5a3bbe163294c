"""A messaging platform: an `Account` names it, a `Transport` talks to it, `Rules` decide for it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any, Generic, Protocol, runtime_checkable

from attrs import frozen
from typing_extensions import TypeVar

from threadwise.domain.conversation.turn import Context, RemoteFile
from threadwise.domain.delivery.layout import Layout
from threadwise.domain.delivery.steps import Envelope, Outcome, Step
from threadwise.domain.inputs.wire import Json
from threadwise.domain.jobs.review import Frozen, Review
from threadwise.domain.jobs.sequels import Decider
from threadwise.domain.routing.effects import Routed
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.targets import Destination, Target
from threadwise.ports.clock import Clock

# The type of a transport's events. Left out, it is not checked.
E = TypeVar("E", default=Any)
E_co = TypeVar("E_co", default=Any, covariant=True)
E_contra = TypeVar("E_contra", default=Any, contravariant=True)


class TransportError(Exception):
    """The platform cannot be reached just now. The message must hold no secret."""


class AccountRefused(TransportError):
    """The platform refuses the account's settings; waiting is unlikely to help."""


@frozen
class Batch(Generic[E_co]):
    """Events in the order they happened, and the position to resume from once they are stored."""

    events: Sequence[E_co]
    cursor: Json
    is_behind: bool = False
    """It is part of a catch-up, and another batch follows at once. No timer fires meanwhile, and
    after a start no turn begins."""


class Rules(Protocol[E_contra]):
    """A platform's pure decisions. They are called inside store transactions, on any thread."""

    @property
    def identity(self) -> str:
        """The bot's own id on the platform."""

    @property
    def layout(self) -> Layout: ...

    def route(self, event: E_contra, memory: Memory, now: float) -> Routed:
        """Decide about one of the transport's events."""

    def resolve(self, target: Target, memory: Memory, found: Any) -> Destination:
        """Address a send that answers nothing, or raise UnknownTarget."""

    def envelope(self, step: Step, address: Json, memory: Memory) -> Envelope:
        """Say where exactly a new step goes."""

    def settle(self, step: Step, address: Json, memory: Memory) -> Updates:
        """What to remember about a step that was delivered or rejected."""

    def thread_context(self, thread: Sequence[Any], before: str) -> tuple[Context, ...]:
        """What the agent may be told of what `Archive.thread` gave, up to the message `before`."""


@runtime_checkable
class Asks(Protocol):
    """Optional, for rules that route answers to questions. `ChatRules` has it."""

    def place_of(self, address: Json) -> tuple[str, str]:
        """The channel and the thread in which a question at that address is answered."""

    def afterwards(self, address: Json) -> Json:
        """The address for a turn that follows, perhaps much later, the one at `address`."""


@runtime_checkable
class GivesThreadFiles(Protocol):
    """Optional, and not public yet. Without it, the files in a thread are only named."""

    def thread_files(
        self, thread: Sequence[Any], lines: Sequence[Context]
    ) -> tuple[RemoteFile, ...]:
        """Those that go with the `lines` that `thread_context` gave, the most wanted first."""


@runtime_checkable
class KnowsSenders(Protocol):
    """Optional, for rules. Without it, a route's `senders` are ids, or "*"."""

    def is_from(self, entries: tuple[str, ...], routed: Routed) -> bool:
        """Whether entries such as those of `allow` cover the message's sender."""


@runtime_checkable
class Reviews(Protocol):
    """Optional, and not public yet: rules of a `LetterLayout` whose answers a person may see first."""

    @property
    def oversight(self) -> Review: ...

    def freeze(self, step: Step, address: Json, memory: Memory) -> Frozen:
        """Nothing is remembered, since it may never leave."""


class Vault(Protocol):
    """A transport's own lasting state, such as a login."""

    async def load(self, key: str) -> Any: ...

    async def save(self, key: str, value: Any, *, expires: bool = False) -> None:
        """With `expires`, it is deleted once it has not been saved for the sessions' retention."""


class Transport(Protocol[E]):
    """A connection to a platform. It translates, and decides nothing."""

    async def connect(self) -> Rules[E]:
        """Log in and learn who the bot is. Called again after `receive` has failed."""

    def receive(self, cursor: Json | None) -> AsyncGenerator[Batch[E]]:
        """Yield what happened after `cursor`, for ever. None means from now on.

        The first batch comes without waiting for news. Each batch is stored before the next is
        asked for. An event may be yielded twice.
        """

    async def perform(self, step: Step) -> Outcome:
        """Post, edit or delete. If `step.tries` is not 0, it may have happened already."""

    async def close(self) -> None: ...


@runtime_checkable
class Archive(Protocol):
    """Optional, for a transport whose server keeps messages and files."""

    async def find(self, target: Target) -> Any:
        """The event that `target.post` names, or None. Raises UnknownTarget for an unknown channel."""

    async def thread(self, address: Json) -> Sequence[Any]:
        """The root, then the most recent events, oldest first."""

    async def download(self, file: RemoteFile, max_bytes: int) -> bytes | None:
        """The file's content, or None if it is larger than `max_bytes`."""


@runtime_checkable
class Presence(Protocol):
    """Optional, for a transport that can show that the bot is working."""

    async def show_activity(self, address: Json) -> None:
        """Keep showing it until cancelled."""


@runtime_checkable
class KnowsPeople(Protocol):
    """Optional. Without it, a question's `who` is taken as it is written, and mentions nobody."""

    async def identify(self, entry: str, address: Json) -> Decider | None:
        """An entry such as those of `allow`, for a question at `address`. None if it names nobody."""


@runtime_checkable
class Recoverable(Protocol):
    """Optional, for a transport that finds an earlier try before it resends, and can go back to any
    earlier cursor. Its receipts and echoes then cost no flush, and may be stored a moment late."""

    def is_echo(self, event: Any) -> bool:
        """Whether the event only shows what the bot itself has done."""


@runtime_checkable
class Unrepeatable(Protocol):
    """Optional, for a transport that cannot look whether a try arrived, so that a repeat is a copy."""

    async def perform_announced(
        self, step: Step, announce: Callable[[], Awaitable[None]]
    ) -> Outcome:
        """In place of `perform`. Await `announce` just before the act that cannot be taken back.

        If it raises, do not act. After three announced tries without a known outcome, the step fails.
        """

    async def wind_down(self) -> None:
        """At shutdown: announce nothing more, and return once every announced try has its outcome."""


class Account(Protocol):
    """One table of the configuration."""

    @property
    def platform(self) -> str: ...

    @property
    def name(self) -> str: ...

    def transport(self, vault: Vault, clock: Clock) -> Transport: ...


@runtime_checkable
class SingleWriter(Protocol):
    """Optional, for an account that only the gateway that listens may send with."""

    @property
    def has_single_writer(self) -> bool: ...


@runtime_checkable
class HasReader(Protocol):
    """Optional, for an account whose other processes look a send's target up as another account."""

    @property
    def as_reader(self) -> Account: ...


@runtime_checkable
class ResolvesOffline(Protocol):
    """Optional, for an account that resolves a target without connecting. Not with an `Archive`."""

    @property
    def offline_rules(self) -> Rules: ...
