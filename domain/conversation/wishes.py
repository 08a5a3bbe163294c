"""What an agent may ask for besides its answer. It happens as the answer is stored, or not at all."""

import json
from typing import Any

from attrs import evolve, field, frozen

from threadwise.domain.conversation.answer import BadOutput
from threadwise.domain.inputs.settings import as_tuple
from threadwise.domain.inputs.text import encodable, one_line

MAX_JSON_BYTES = 2**20
MAX_JSON_DEPTH = 100
MAX_TEXT_CHARACTERS = 20_000
MAX_OPTIONS = 20
MAX_OPTION_CHARACTERS = 100
MAX_DECIDERS = 50
MAX_SECONDS = 365 * 86_400
MAX_PENDING = 100
"""Timers and open questions of one session."""


@frozen
class State:
    """JSON that the session's next turns have as `turn.state`."""

    value: Any


@frozen
class LastingState(State):
    """Not public: it is stored even if the turn is stopped or fails, unless a `State` follows."""


@frozen
class Question:
    """Asks, and ends the turn. The answer, or the expiry, starts another with `turn.choice`.

    With no `options` any text is the answer. `who` takes what `allow` takes, and by default is the
    person who wrote. `data` is JSON that comes back with the choice.
    """

    text: str
    options: tuple[str, ...] = field(default=("yes", "no"), converter=as_tuple)
    who: tuple[str, ...] = field(default=(), converter=as_tuple)
    expires_seconds: float = 86_400
    data: Any = None


@frozen
class Later:
    """A turn in this session after so many `seconds`, with `note` as its message's text."""

    seconds: float
    note: str


@frozen
class HandOver:
    """Pauses the session for a person, who is told `note`. The answer is still delivered."""

    note: str = ""


Wish = State | Question | Later | HandOver


@frozen
class Wishes:
    state: State | None = None
    question: Question | None = None
    timers: tuple[Later, ...] = ()
    hand_over: HandOver | None = None
    lasting_state: State | None = None

    def adding(self, wish: Wish) -> "Wishes":
        """Raises BadOutput."""
        match wish:
            case LastingState(value):
                return evolve(self, lasting_state=State(_json("the state", value)))
            case State(value):
                return evolve(self, state=State(_json("the state", value)))
            case Later(seconds, note) if len(self.timers) < MAX_PENDING:
                timer = Later(_seconds("a timer's seconds", seconds), _text("a timer's note", note))
                return evolve(self, timers=(*self.timers, timer))
            case Later():
                raise BadOutput(f"the answer sets more than {MAX_PENDING} timers")
            case HandOver(note):
                return evolve(self, hand_over=HandOver(_text("a hand-over's note", note)))
            case Question():
                return evolve(self, question=_question(wish))


def _question(question: Question) -> Question:
    if not (text := _text("a question's text", question.text)).strip():
        raise BadOutput("a question's text is empty")
    for name, most in (("options", MAX_OPTIONS), ("who", MAX_DECIDERS)):
        entries = getattr(question, name)
        if len(entries) > most:
            raise BadOutput(
                f"a question's {name} has {len(entries)} entries, and at most {most} fit"
            )
        if odd := [each for each in entries if not (isinstance(each, str) and each.strip())]:
            found = one_line(repr(odd[0]), 40)
            raise BadOutput(f"a question's {name} must be texts that are not empty, unlike {found}")
    options = question.options
    if any(
        one_line(each, MAX_OPTION_CHARACTERS) != " ".join(each.split()) or "\n" in each
        for each in options
    ):
        raise BadOutput(f"an option must be one line of at most {MAX_OPTION_CHARACTERS} characters")
    if len({each.strip().casefold() for each in options}) < len(options):
        raise BadOutput("two of a question's options are the same")
    seconds = _seconds("a question's expires_seconds", question.expires_seconds)
    return evolve(
        question, text=text, expires_seconds=seconds, data=_json("a question's data", question.data)
    )


def _text(what: str, text: object) -> str:
    if not isinstance(text, str) or len(text) > MAX_TEXT_CHARACTERS:
        raise BadOutput(f"{what} must be text of at most {MAX_TEXT_CHARACTERS:,} characters")
    return encodable(text)


def _seconds(what: str, seconds: object) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise BadOutput(f"{what} must be a number, not {type(seconds).__name__}")
    if not 0 <= seconds <= MAX_SECONDS:
        fault = "is negative" if seconds < 0 else "is more than a year" if seconds > 0 else "is NaN"
        raise BadOutput(f"{what} {fault}; it must be from 0 to {MAX_SECONDS:,}")
    return seconds


def _json(what: str, value: object) -> Any:
    """A copy, so that what the agent does to the value afterwards changes nothing."""
    try:
        text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadOutput(f"{what} is not JSON: {error}") from None
    if (size := len(text.encode(errors="replace"))) > MAX_JSON_BYTES:
        raise BadOutput(f"{what} is too large: {size:,} bytes of JSON, and the limit is 1 MiB")
    copy = json.loads(text)
    level = [copy]
    for _ in range(MAX_JSON_DEPTH + 1):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
        if not level:
            return copy
    raise BadOutput(f"{what} is nested more than {MAX_JSON_DEPTH} levels deep")
