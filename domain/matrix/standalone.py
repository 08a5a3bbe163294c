"""Matrix routing for a bot of your own."""

from collections.abc import Iterable, Mapping
from typing import Self

from attrs import evolve, field, frozen

from threadwise.domain.delivery.steps import Delivered
from threadwise.domain.inputs.wire import Json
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


def route_matrix(
    event: Json,
    policy: MatrixPolicy,
    memory: Memory,
    *,
    bot: str,
    room_id: str,
    members: Iterable[str] | Mapping[str, str] = (),
    parent: Json | None = None,
    now: float = 0,
) -> MatrixRouting:
    """Decide about an event, decrypted, as the server gave it. Pass the bot's own events too.

    `members` are the joined users, perhaps with their display names; without them the room is a
    channel. `parent` is the event that `replied_to` names. `now`, in seconds, lets a cap on bots lapse.
    """
    if not bot.startswith("@"):
        raise ValueError(f'bot must be a whole user id, such as "@bot:example.org", not {bot!r}')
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
