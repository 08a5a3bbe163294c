"""Questions that an agent holds open in a process. It and the store must agree on which they are.

1. An open question that the agent no longer holds has lapsed.
2. One that the agent holds is abandoned once no choice can come: it is not open, the turn that asks
   it is over, and no turn in its session follows a choice.
"""

from collections.abc import Collection, Mapping

from attrs import frozen


@frozen(kw_only=True)
class Awaited:
    """What a store has of one agent at one moment."""

    questions: Mapping[str, str]
    """The ids of those that are open, with their accounts."""
    turns: Collection[str]
    """The ids of those that have begun, and have no answer."""
    choosing: Collection[str]
    """The sessions in which a turn follows a choice, and has no answer."""


def lapsed(awaited: Awaited, held_since: Collection[str]) -> dict[str, str]:
    """With their accounts. The agent is asked after the store, since it holds before it asks."""
    return {id_: account for id_, account in awaited.questions.items() if id_ not in held_since}


def abandoned(awaited: Awaited, held_before: Mapping[str, str]) -> list[str]:
    return [
        id_
        for id_, session in held_before.items()
        if not (id_ in awaited.questions or id_ in awaited.turns or session in awaited.choosing)
    ]
