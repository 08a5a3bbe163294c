"""The commands that the gateway answers itself, and the other things that it says."""

import re
from collections.abc import Sequence

from threadwise.domain.inputs.text import one_line

HELP = (
    "Write to me and I answer in the same conversation.\n\n"
    "- `!reset` makes me forget this conversation\n"
    "- `!stop` cancels what I am working on or waiting for\n"
    "- `!pause` keeps me silent while a person takes over, until `!resume`\n"
    "- `!help` shows this"
)
RESET_DONE = "I have forgotten this conversation."
STOPPED = "Stopped."
NOTHING_TO_STOP = "Nothing is running here."
PAUSED = "Paused. I keep what is said here, and am silent until `!resume`."
RESUMED = "Resumed."
NOT_PAUSED = "Nothing is paused here."
BUSY = "I am still on the previous message. This one is queued."
TOO_MANY = "Too many messages are waiting here, so I am not taking more for now."
DELAYED = "I cannot answer just now. I will as soon as I can; there is no need to ask again."
FAILED = "Sorry, I could not answer that."
OUTCOME_UNKNOWN = (
    "Something went wrong while I was acting on that, so the outcome is unknown. "
    "I will not try again by myself."
)
MAY_NOT_DECIDE = "That question is not yours to decide, so it stays open."
HOW_TO_CHOOSE = "Reply with an option or its number."
HOW_TO_PICK = "Reply with an option."
HOW_TO_ANSWER = "Reply with your answer."
EXPIRED = "Expired without an answer."
WITHDRAWN = "Withdrawn."


def numbered(options: Sequence[str]) -> dict[str, str]:
    """The options by their numbers. There are none if one option is another's number."""
    by_number = {str(number): option for number, option in enumerate(options, start=1)}
    is_clear = all(by_number.get(option.strip(), option) == option for option in options)
    return by_number if is_clear else {}


def question(text: str, options: Sequence[str], deciders: Sequence[str]) -> str:
    lines = [f"{number}. {option}" for number, option in numbered(options).items()]
    how = HOW_TO_CHOOSE if lines else HOW_TO_PICK if options else HOW_TO_ANSWER
    paragraphs = [
        text.strip(),
        "\n".join(lines or (f"- {option}" for option in options)),
        f"For {' or '.join(deciders)} to decide." if deciders else "",
        how,
    ]
    return "\n\n".join(filter(None, paragraphs))


def plain_name(name: str) -> str:
    """A name is anyone's own choice, so it can neither mention nor link."""
    return one_line(re.sub(r"[@\[\]<>`*]", "", name), 60)


def chosen(option: str | None, by_name: str) -> str:
    name = plain_name(by_name)
    return f"{name} chose **{option.strip()}**." if option else f"Answered by {name}."


def closed(shown: str, outcome: str) -> str:
    """A question's post, with what became of it in place of how to answer."""
    for how in (HOW_TO_CHOOSE, HOW_TO_PICK, HOW_TO_ANSWER):
        shown = shown.removesuffix(how)
    return f"{shown.rstrip()}\n\n{outcome}".lstrip()
