"""Sessions that a person has taken over. A gateway applies this to whatever rules have decided.

1. A pause is an entry in the account's memory, with who made it and when.
2. While it is there, a message that would start a turn or answer a question is observed instead.
3. Commands are still obeyed, and so are reviewers. What they release waits: see jobs/pausing.py.
"""

from collections.abc import Sequence

from attrs import evolve, frozen

from threadwise.domain.conversation import commands
from threadwise.domain.conversation.history import with_file_names
from threadwise.domain.conversation.turn import Context, Message, RemoteFile
from threadwise.domain.inputs.text import shorten
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import (
    Ask,
    Choose,
    Effect,
    Observe,
    Pause,
    Resume,
    Routed,
    Say,
    SentByHand,
    command_in,
)
from threadwise.domain.routing.keys import digest, join_key
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Updated
from threadwise.domain.routing.verdict import Reason, observe

AGENT, OPERATOR = "agent", "operator"
QUOTES = "quotes"
MAX_KEPT_CHARACTERS = 20_000


@frozen(kw_only=True)
class Paused:
    """Who has taken a session over, and when."""

    by: str
    """A sender, `AGENT` or `OPERATOR`."""
    by_name: str = ""
    since: float
    note: str = ""


PAUSED = slots.PAUSED.holding(Paused)


def heeded(routed: Routed, memory: Memory, now: float) -> Routed:
    memory = Updated(memory, routed.remember)
    for effect in routed.effects:
        match effect:
            case Ask(may_pause=True) if command_in(effect.request.message.text):
                return _commanded(routed, effect, memory, now)
            case Ask(session=session, request=request) if PAUSED.get(memory, session):
                kept = overheard(session, request.message, request.remote_files)
                return _silenced(routed, effect, kept)
            case Choose(is_review=False) if PAUSED.get(memory, routed.session or ""):
                kept = overheard(routed.session or "", effect.message, effect.remote_files)
                return _silenced(routed, effect, kept)
            case Say(text=commands.MAY_NOT_DECIDE) if PAUSED.get(memory, effect.session):
                return _replacing(routed, effect)
    return routed


def pausing(routed: Routed, session: str, paused: Paused, memory: Memory) -> Routed:
    """The same, and the session is paused. An earlier pause keeps its name and time."""
    if PAUSED.get(memory, session):
        return routed
    remember = {**routed.remember, **PAUSED.put(session, value=paused)}
    return evolve(routed, effects=(*routed.effects, Pause(session)), remember=remember)


def resuming(routed: Routed, session: str) -> Routed:
    remember = {**routed.remember, **PAUSED.put(session, value=None)}
    return evolve(routed, effects=(*routed.effects, Resume(session)), remember=remember)


def kept(
    session: str,
    message: Message,
    context: Sequence[Context],
    remote: tuple[RemoteFile, ...] = (),
) -> list[Observe]:
    """A message, and the text that it quotes. The turn that gets that drops what is not news."""
    quotes = [
        evolve(line, sender=message.sender, sender_name=message.sender_name)
        for line in context
        if line.kind == "quote" and not line.id
    ]
    heard = overheard(session, message, remote)
    # A scope holds one line of each message, so its signature and the notes on it join that line.
    own = [line.text for line in context if line.kind == "note" or line.id == message.id]
    if len(message.text) > MAX_KEPT_CHARACTERS:
        own.insert(0, f"(cut after {MAX_KEPT_CHARACTERS:,} characters)")
    return [
        evolve(heard, line=evolve(heard.line, text="\n\n".join([heard.line.text, *own]))),
        *(Observe(scope=quotes_of(session), line=quote) for quote in quotes),
    ]


def quotes_of(session: str) -> str:
    """A scope holds one line of each message, so quotes have their own."""
    return join_key(QUOTES, digest(session))


def overheard(session: str, message: Message, remote: tuple[RemoteFile, ...] = ()) -> Observe:
    line = Context(
        kind="ambient",
        id=message.id,
        sender=message.sender,
        sender_name=message.sender_name,
        text=shorten(with_file_names(message.text, message.files or remote), MAX_KEPT_CHARACTERS),
    )
    return Observe(scope=session, line=line)


def for_a_released_store(routed: Routed) -> Routed:
    """It knows none of these effects. Later messages still meet the pause, in its memory."""
    known = tuple(e for e in routed.effects if not isinstance(e, Pause | Resume | SentByHand))
    return routed if known == routed.effects else evolve(routed, effects=known)


def _commanded(routed: Routed, ask: Ask, memory: Memory, now: float) -> Routed:
    def saying(text: str) -> Routed:
        return _replacing(routed, ask, Say(session=ask.session, address=ask.address, text=text))

    message = ask.request.message
    if command_in(message.text) == "pause":
        paused = Paused(by=message.sender, by_name=message.sender_name, since=now)
        return pausing(saying(commands.PAUSED), ask.session, paused, memory)
    if PAUSED.get(memory, ask.session):
        return resuming(saying(commands.RESUMED), ask.session)
    return saying(commands.NOT_PAUSED)


def _silenced(routed: Routed, effect: Effect, kept: Observe) -> Routed:
    return evolve(_replacing(routed, effect, kept), decision=observe(Reason.PAUSED))


def _replacing(routed: Routed, old: Effect, *new: Effect) -> Routed:
    return evolve(routed, effects=(*(each for each in routed.effects if each is not old), *new))
