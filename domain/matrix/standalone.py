"""Matrix routing for a bot of your own."""

from collections.abc import Iterable, Mapping
from typing import Self

from attrs import evolve, field, frozen

from threadwise.domain.delivery.steps import Delivered
from threadwise.domain.inputs.wire import Json
from threadwise.domain.matrix import events
from threadwise.domain.matrix.events import RoomEvent, read_message
from threadwise.domain.matrix.policy import MatrixPolicy
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.matrix.rules import MatrixRules
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.standalone import Routing, Updated, a_post, summary


@frozen(kw_only=True)
class MatrixRouting(Routing):
    """What to do about a Matrix event. `text` is without the leading mention or a legacy quote."""

    text: str
    relates_to: Json | None
    """The `m.relates_to` of the response's next message."""
    _rules: MatrixRules = field(repr=False)
    _address: Json | None = field(repr=False)

    def content(self, text: str) -> Json:
        """A text message for the response: in the right thread, and pinging nobody."""
        self._response_address()
        relation = {"m.relates_to": self.relates_to} if self.relates_to else {}
        return {"msgtype": "m.text", "body": text, "m.mentions": {}, **relation}

    def after_send(self, event_id: str, memory: Memory) -> Self:
        """The routing for the response's next message, once the server has taken this one."""
        address = self._response_address()
        step = evolve(a_post(opens_response=False), outcome=Delivered(event_id))
        remember = self._rules.settle(step, address, memory)
        envelope = self._rules.envelope(step, address, Updated(memory, remember))
        return evolve(self, relates_to=envelope.fields["relates_to"], remember=dict(remember))

    def _response_address(self) -> Json:
        if self._address is None:
            raise ValueError(f"the verdict was {self.verdict}, so there is no response")
        return self._address


def as_json(event: object) -> Json:
    """An event of nio's or mautrix's, which the domain cannot import, as the server gave it."""
    if isinstance(event, dict):
        return event
    serialize = getattr(event, "serialize", None)  # first: mautrix has a `source` of another kind
    found = serialize() if callable(serialize) else getattr(event, "source", None)
    if not (isinstance(found, dict) and "event_id" in found):
        kind = type(event).__name__
        raise TypeError(f"a room's event must be a dict, or nio's or mautrix's, not {kind}")
    return found


def replied_to(event: object) -> str | None:
    """The id of the Matrix event that this one replies to. A thread's fallback is not a reply."""
    return events.replied_to(as_json(event))


def check_user_id(bot: str) -> None:
    if not bot.startswith("@"):
        raise ValueError(f'bot must be a whole user id, such as "@bot:example.org", not {bot!r}')


def route_matrix(
    event: object,
    policy: MatrixPolicy,
    memory: Memory,
    *,
    bot: str,
    room_id: str,
    members: Iterable[str] | Mapping[str, str] = (),
    parent: object = None,
    now: float = 0,
) -> MatrixRouting:
    """Decide about an event, decrypted: a dict, or nio's or mautrix's. Pass the bot's own events too.

    `members` are the joined users, perhaps with their display names; without them the room is a
    channel. `parent` is the event that `replied_to` names. `now`, in seconds, lets a cap on bots lapse.
    """
    check_user_id(bot)
    event, parent = as_json(event), None if parent is None else as_json(parent)
    rules = MatrixRules(policy, bot)
    room = Room(
        id=room_id, members=members if isinstance(members, Mapping) else dict.fromkeys(members, "")
    )
    fields, address = summary(rules.route(RoomEvent(event, room, parent), memory, now))
    relates_to = None
    if address:
        envelope = rules.envelope(
            a_post(opens_response=True), address, Updated(memory, fields["remember"])
        )
        fields["remember"] |= envelope.remember
        relates_to = envelope.fields["relates_to"]
    text = read_message(event, room, bot).text
    return MatrixRouting(**fields, text=text, relates_to=relates_to, rules=rules, address=address)
