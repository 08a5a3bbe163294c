"""A Matrix account's rules: the chat rules, plus invites and the record of each thread.

Besides the chat rules' entries, the memory holds:

- `thread`: a `ThreadRecord`
- `thread-of`: the thread of a plain reply that was taken into one
- `predecessors`: the rooms that a room was upgraded from
"""

from collections.abc import Iterable, Sequence

from attrs import asdict, evolve, frozen

from threadwise.domain.chat.admission import refuse_sender
from threadwise.domain.chat.context import thread_context
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.chat.sessions import ChatAddress, reply_address, session_key
from threadwise.domain.conversation.turn import Context
from threadwise.domain.delivery.layout import ChatLayout, PartKind
from threadwise.domain.delivery.steps import Action, Delivered, Envelope, Step
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.matrix.events import Invite, RoomEvent, as_edited, read_message, replied_to
from threadwise.domain.matrix.policy import MatrixPolicy, inherited, names_channel
from threadwise.domain.matrix.relations import ThreadRecord, relation, replacement
from threadwise.domain.matrix.room_changes import (
    is_room_change,
    predecessors_key,
    route_room_change,
    successor,
)
from threadwise.domain.routing.effects import Routed, Say
from threadwise.domain.routing.keys import join_key
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.targets import Destination, Target, UnknownTarget
from threadwise.domain.routing.verdict import Reason, ignore

# An event holds 65,536 bytes: this much text, its HTML, and a third more for encryption.
MAX_TEXT_BYTES = 16_000
UNDECRYPTABLE = "I could not decrypt your message. Please send it again."


def rooms_to_enter(
    events: Iterable[RoomEvent | Invite], policy: MatrixPolicy
) -> dict[str, str | None]:
    """For each invite and upgrade, the server to join through, or None to decline."""
    rooms = {}
    for each in events:
        sender = each.sender if isinstance(each, Invite) else text_at(each.event, "sender")
        via = sender.partition(":")[2] if policy.allows(sender) else None
        if isinstance(each, Invite):
            rooms[each.room_id] = via
        elif via and (new_room := successor(each.event)):
            rooms[new_room] = via
    return rooms


def parent_to_look_up(event: Json, policy: MatrixPolicy) -> str | None:
    """The event that routing needs to see too. A stranger's reply costs no request."""
    return replied_to(event) if _matters(event, policy) else None


def awaits_key(event: Json, policy: MatrixPolicy) -> bool:
    """Whether an event that is still encrypted is worth waiting for."""
    is_encrypted = event.get("type") == "m.room.encrypted" and bool(event.get("content"))
    return is_encrypted and policy.encryption and _matters(event, policy)


def _matters(event: Json, policy: MatrixPolicy) -> bool:
    sender = text_at(event, "sender")
    return policy.allows(sender) or policy.allows_bot(sender)


@frozen
class MatrixRules:
    """`identity` is the bot's user id as the server spells it."""

    policy: MatrixPolicy
    identity: str

    @property
    def layout(self) -> ChatLayout:
        return ChatLayout(
            max_characters=self.policy.max_message_length or MAX_TEXT_BYTES,
            max_bytes=MAX_TEXT_BYTES,
            streaming=self.policy.streaming,
        )

    def route(self, event: RoomEvent | Invite, memory: Memory, now: float) -> Routed:
        if isinstance(event, Invite):
            accepted = rooms_to_enter([event], self.policy)[event.room_id]
            reason = Reason.INVITE_ACCEPTED if accepted else Reason.INVITE_DECLINED
            return Routed(
                id=event.id, sender=event.sender, channel=event.room_id, decision=ignore(reason)
            )
        predecessors = memory.get(predecessors_key(event.room.id)) or []
        policy = inherited(self.policy, predecessors, event.room.id)
        if is_room_change(event.event):
            return route_room_change(event.event, event.room.id, policy, memory)
        message = self._read(event, policy, memory)
        if event.event.get("type") == "m.room.encrypted" and event.event.get("content"):
            return _route_undecrypted(message, policy)
        routed = ChatRouter(policy).route(message, memory, now)
        routed = routed.noting(
            two_members=event.room.is_direct_for(self.identity), predecessors=predecessors
        )
        if policy is not self.policy:  # written again, so that it does not expire while in use
            key = predecessors_key(message.channel)
            routed = evolve(routed, remember={**routed.remember, key: predecessors})
        if message.thread is None or message.author == "self":
            return routed
        key, record = _thread_record(message.channel, message.thread, memory)
        remember = {**routed.remember, key: record.after_message(message.id).to_json()}
        if message.can_be_root:
            remember[join_key("thread-of", message.channel, message.id)] = message.thread
        return evolve(routed, remember=remember)

    def _read(self, event: RoomEvent, policy: MatrixPolicy, memory: Memory) -> ChatMessage:
        message = read_message(event.event, event.room, self.identity, event.parent)
        if message.is_direct and names_channel(policy, message.channel):
            message = evolve(message, is_direct=False)
        if message.parent and message.thread is None and message.can_be_root:
            thread = memory.get(join_key("thread-of", message.channel, message.parent.id))
            message = evolve(message, thread=thread)
        return message

    def thread_context(self, thread: Sequence[RoomEvent], before: str) -> tuple[Context, ...]:
        messages = [read_message(as_edited(e.event), e.room, self.identity) for e in thread]
        return thread_context(messages, before, self.policy)

    def resolve(self, target: Target, memory: Memory, found: RoomEvent | None) -> Destination:
        """`found` is the event that `target.post` names."""
        router = ChatRouter(self.policy)
        if target.session:
            return router.to_session(target.session, memory)
        if not (target.to or "").startswith("!"):
            raise UnknownTarget('a Matrix send needs a session, or a room id ("!...") in `to`')
        address = ChatAddress(channel=str(target.to))
        if target.post:
            if found is None:
                raise UnknownTarget(f"room {target.to} has no event {target.post}")
            message = self._read(found, self.policy, memory)
            starts_thread = target.thread and message.can_be_root
            root = message.thread or (message.id if starts_thread else None)
            address = evolve(address, thread=root, anchor=target.reply_to)
        return router.to_address(address, memory)

    def envelope(self, step: Step, address: Json, memory: Memory) -> Envelope:
        to = ChatAddress(**address)
        if step.message_id:
            return Envelope({"room_id": to.channel, "relates_to": replacement(step.message_id)})
        if to.thread is None or step.flat:
            flat = relation(
                evolve(to, thread=None), ThreadRecord(), opens_response=step.opens_response
            )
            return Envelope({"room_id": to.channel, "relates_to": flat})
        key, record = _thread_record(to.channel, to.thread, memory)
        fields = {
            "room_id": to.channel,
            "relates_to": relation(to, record, opens_response=step.opens_response),
        }
        quoted = _quoted(fields)
        return Envelope(fields, {key: record.after_quote(quoted).to_json()} if quoted else {})

    def settle(self, step: Step, address: Json, memory: Memory) -> Updates:
        to = ChatAddress(**address)
        if to.thread is None or step.flat or step.action is not Action.POST:
            return {}
        key, record = _thread_record(to.channel, to.thread, memory)
        if isinstance(step.outcome, Delivered):
            is_notice = step.part.kind is PartKind.NOTICE
            record = record.after_send(step.outcome.message_id, notice=is_notice)
        elif quoted := _quoted(step.envelope):
            record = record.after_refused_quote(quoted)
        return {key: record.to_json()}


def _route_undecrypted(message: ChatMessage, policy: MatrixPolicy) -> Routed:
    refusal = refuse_sender(message, policy)
    routed = Routed(
        id=message.id,
        sender=message.sender,
        channel=message.channel,
        decision=ignore(refusal or Reason.ENCRYPTED),
        thread=message.thread,
    )
    if refusal:
        return routed
    if not policy.encryption:
        fix = 'install the "e2ee" extra and set encryption = true'
        return evolve(
            routed, warning=f"room {message.channel} is ENCRYPTED and the bot cannot read it; {fix}"
        )
    # Only in a direct chat is it certain that the message was for the bot.
    address = asdict(reply_address(message, policy))
    apology = Say(session=session_key(message, policy), address=address, text=UNDECRYPTABLE)
    return evolve(
        routed,
        effects=(apology,) if message.is_direct else (),
        warning=f"no key that decrypts this came within {policy.key_wait_seconds:g} s",
    )


def _thread_record(room_id: str, root: str, memory: Memory) -> tuple[str, ThreadRecord]:
    key = join_key("thread", room_id, root)
    return key, ThreadRecord(**memory.get(key) or {})


def _quoted(envelope: Json) -> str | None:
    relates_to = envelope["relates_to"]
    return None if relates_to["is_falling_back"] else str(relates_to["m.in_reply_to"]["event_id"])
