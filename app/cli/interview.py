"""Getting an answer: from a flag or a variable, else from the terminal, else the default."""

from collections.abc import Callable, Iterable, Mapping
from getpass import getpass

from attrs import define, field

from threadwise.app.logs import printable
from threadwise.domain.inputs.settings import ConfigError, Settings

Judge = Callable[[str], Iterable[str]]
"""What is wrong with an answer."""


_TAKE_BACK = "-"


def words(answer: str) -> list[str]:
    return answer.replace(",", " ").split()


def as_setting(kind: type[Settings], key: str, read: Callable[[str], object] = str) -> Judge:
    """Judges an answer by the rules of the configuration file."""
    return lambda answer: [problem for k, problem in kind.faults({key: read(answer)}) if k == key]


def say(text: str = "") -> None:
    print(printable(text), flush=True)


@define
class Interview:
    """Without a terminal nothing is asked, and a missing answer is a ConfigError."""

    given: Mapping[str, str]
    """By flag, such as `--allow`."""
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
        say(f"Enter keeps an answer, and {_TAKE_BACK} takes it back.")

    def unused_flags(self) -> list[str]:
        return [flag for flag in self.given if flag not in self._answers]

    def ask(self, flag: str, question: str, judge: Judge, default: str | None = None) -> str:
        """With no default an answer is required."""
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
            say(f"  {problem}" if answer else "  This needs an answer.")
            answer = None

    def rarely_ask(self, flag: str, question: str, judge: Judge, default: str = "") -> str:
        """For what few need: it is asked only once a try has failed."""
        if flag in self.given or self._is_repeating:
            return self.ask(flag, question, judge, default)
        return default

    def secret(self, variable: str, question: str, judge: Judge, *, optional: bool = False) -> str:
        """The reference to write in its place; empty if an optional one is not given."""
        value = self.secrets.get(variable) or self.environment.get(variable, "")
        must_ask = self.has_terminal and self.connects and (self._is_repeating or not value)
        if value and self.has_terminal and not must_ask:
            say(f"{question}: taken from {variable}")
        while self.connects:
            if must_ask:
                typed = getpass(f"{question} (not shown): ")
                value = "" if typed == _TAKE_BACK else typed or value
            missing = "is not set; set it, or pass --no-connect" * (not optional)
            if not (problem := _problem(value, judge) if value else missing):
                break
            if not self.has_terminal:
                raise ConfigError([(variable, problem)])
            say(f"  That {problem}." if value else "  This needs an answer.")
            value, must_ask = "", True
        if optional and not value:
            self.secrets.pop(variable, None)
            return ""
        self.secrets[variable] = value
        return f"${{{variable}}}"

    def choose(self, question: str, *choices: str) -> str:
        """On a terminal. The first is the default, and a first letter is enough."""
        while True:
            answer = input(printable(f"{question} ({', '.join(choices)}) [{choices[0]}]: "))
            for choice in choices:
                if choice.startswith(answer.strip().lower()):
                    return choice


def one_of(*choices: str) -> Judge:
    """In any case."""
    return lambda answer: [f"must be one of {', '.join(choices)}"] * (answer.lower() not in choices)


def anything(answer: str) -> list[str]:
    return []


def _problem(answer: str, judge: Judge) -> str:
    if any("\ud800" <= character <= "\udfff" for character in answer):
        return "is not UTF-8"
    return "; ".join(judge(answer)) if answer else ""
