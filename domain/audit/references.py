"""What an operator pastes to name a message or a person."""

from collections.abc import Callable, Iterable

from attrs import frozen

from threadwise.domain.inputs.text import encodable

Reading = Callable[[str], list[str]]
"""The ids that a platform takes a text for, such as a permalink. None at all if it is not its own."""


@frozen
class Reference:
    """A text, and the ids under which the message or the person that it names may be recorded."""

    text: str
    message_ids: list[str]
    senders: list[str]


def ids_in(pasted: str, readings: Iterable[Reading]) -> list[str]:
    """By the first reading that finds any. Otherwise the text itself is the id."""
    text = encodable(pasted).strip()
    ids = next(filter(None, (read(text) for read in readings)), [text])
    return list(dict.fromkeys(map(encodable, ids)))
