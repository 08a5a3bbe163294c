"""How a platform asks its questions in `threadwise init`."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Protocol, TypeVar

from threadwise.domain.inputs.draft import Table, Value
from threadwise.domain.inputs.settings import Settings
from threadwise.ports.clock import Clock
from threadwise.ports.transport import Vault

S = TypeVar("S", bound=Settings)
T = TypeVar("T")

Judge = Callable[[str], Iterable[str]]
"""What is wrong with an answer."""


def anything(answer: str) -> list[str]:
    return []


class Interview(Protocol):
    """An answer comes from a flag or a variable, else from the terminal, else from the default."""

    given: Mapping[str, str]
    """By flag, such as `--allow`."""
    environment: Mapping[str, str]
    has_terminal: bool
    connects: bool

    def ask(
        self, flag: str, question: str, judge: Judge = anything, default: str | None = None
    ) -> str:
        """With no default an answer is required."""

    def rarely_ask(self, flag: str, question: str, judge: Judge, default: str = "") -> str:
        """For what few need: it is asked only once a try has failed."""

    def secret(
        self, variable: str, question: str, judge: Judge = anything, *, optional: bool = False
    ) -> str:
        """The reference to write in its place; empty if an optional one is not given."""

    def say(self, text: str = "") -> None: ...

    def read(self, table: Table, kind: type[S], **more: Value) -> S:
        """The table as the gateway will read it, with the secrets that were given."""

    def attempt(self, work: Callable[[Vault, Clock], Awaitable[T]]) -> T:
        """Look something up, with a vault that keeps nothing. It may end in a TimeoutError."""


def ask_allow(interview: Interview, kind: type[Settings], example: str) -> list[str]:
    """The answer to `--allow`, as the account class `kind` accepts it."""
    question = f"Who may use the bot (such as {example})"
    return words(interview.ask("--allow", question, as_setting(kind, "allow", words)))


def words(answer: str) -> list[str]:
    return answer.replace(",", " ").split()


def as_setting(kind: type[Settings], key: str, read: Callable[[str], object] = str) -> Judge:
    """Judges an answer by the rules of the configuration file."""
    return lambda answer: [problem for k, problem in kind.faults({key: read(answer)}) if k == key]


def one_of(*choices: str) -> Judge:
    """In any case."""
    return lambda answer: [f"must be one of {', '.join(choices)}"] * (answer.lower() not in choices)
