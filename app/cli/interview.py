"""The interview of `init`, on flags and the terminal."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from getpass import getpass
from pathlib import Path

from attrs import define, field

from threadwise.app.config.registry import SystemClock
from threadwise.app.config.tables import TableReader
from threadwise.app.logs import printable
from threadwise.app.operations.check import DEADLINE_SECONDS, ScratchVault, run_blocking
from threadwise.domain.inputs.draft import Table, Value
from threadwise.domain.inputs.settings import ConfigError
from threadwise.ports.clock import Clock
from threadwise.ports.interview import Judge, S, T, anything
from threadwise.ports.transport import Vault

_TAKE_BACK = "-"


@define
class TerminalInterview:
    """Without a terminal nothing is asked, and a missing answer is a ConfigError."""

    folder: Path
    given: Mapping[str, str]
    environment: Mapping[str, str]
    has_terminal: bool
    connects: bool
    secrets: dict[str, str] = field(factory=dict)
    """By the variable that the configuration will name."""
    _answers: dict[str, str] = field(factory=dict)
    _is_repeating: bool = False

    def repeat(self) -> None:
        """Ask everything again, with the last answers as the defaults."""
        self._is_repeating = True
        self.say(f"Enter keeps an answer, and {_TAKE_BACK} takes it back.")

    def unused_flags(self) -> list[str]:
        return [flag for flag in self.given if flag not in self._answers]

    def ask(
        self, flag: str, question: str, judge: Judge = anything, default: str | None = None
    ) -> str:
        answer = None if self._is_repeating else self.given.get(flag)
        usual, default = default, self._answers.get(flag, default)
        while True:
            if answer is None and self.has_terminal:
                answer = input(printable(f"{question}{f' [{default}]' * bool(default)}: "))
            answer = (answer or "").strip() or default
            answer = usual if answer == _TAKE_BACK else answer
            missing = f"is required, since there is no terminal to ask on. {question}"
            problem = _problem(answer, judge) if answer is not None else missing
            if answer is not None and not problem:
                self._answers[flag] = answer
                return answer
            if not self.has_terminal:
                raise ConfigError([(flag, problem)])
            self.say(f"  {problem}" if answer else "  This needs an answer.")
            answer = None

    def rarely_ask(self, flag: str, question: str, judge: Judge, default: str = "") -> str:
        if flag in self.given or self._is_repeating:
            return self.ask(flag, question, judge, default)
        return default

    def secret(
        self, variable: str, question: str, judge: Judge = anything, *, optional: bool = False
    ) -> str:
        value = self.secrets.get(variable) or self.environment.get(variable, "")
        must_ask = self.has_terminal and self.connects and (self._is_repeating or not value)
        if value and self.has_terminal and not must_ask:
            self.say(f"{question}: taken from {variable}")
        while self.connects:
            if must_ask:
                typed = getpass(f"{question} (not shown): ")
                value = "" if typed == _TAKE_BACK else typed or value
            missing = "is not set; set it, or pass --no-connect" * (not optional)
            if not (problem := _problem(value, judge) if value else missing):
                break
            if not self.has_terminal:
                raise ConfigError([(variable, problem)])
            self.say(f"  That {problem}." if value else "  This needs an answer.")
            value, must_ask = "", True
        if optional and not value:
            self.secrets.pop(variable, None)
            return ""
        self.secrets[variable] = value
        return f"${{{variable}}}"

    def say(self, text: str = "") -> None:
        print(printable(text), flush=True)

    def read(self, table: Table, kind: type[S], **more: Value) -> S:
        values = table.values() | more
        if table.name == "agent":
            del values["kind"]
        reader = TableReader(self.folder, self.secrets)
        if (settings := reader.read(kind, values, table.name)) is None:
            raise ConfigError(reader.faults)
        return settings

    def attempt(self, work: Callable[[Vault, Clock], Awaitable[T]]) -> T:
        return run_blocking(asyncio.wait_for(work(ScratchVault(), SystemClock()), DEADLINE_SECONDS))

    def choose(self, question: str, *choices: str) -> str:
        """On a terminal. The first is the default, and a first letter is enough."""
        while True:
            answer = input(printable(f"{question} ({', '.join(choices)}) [{choices[0]}]: "))
            for choice in choices:
                if choice.startswith(answer.strip().lower()):
                    return choice


def _problem(answer: str, judge: Judge) -> str:
    if any("\ud800" <= character <= "\udfff" for character in answer):
        return "is not UTF-8"
    return "; ".join(judge(answer)) if answer else ""
