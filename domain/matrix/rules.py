"""A Matrix account's rules: the chat rules, plus invites and the record of each thread."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TypedDict

from attrs import asdict, evolve, frozen

from threadwise.domain.chat.admission import refuse_sender
from threadwise.domain.chat.context import thread_context, thread_files
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.chat.sessions import AsksInChat, ChatAddress, reply_address, session_key
from threadwise.domain.conversation.turn import Context, RemoteFile
from threadwise.domain.delivery.layout import ChatLayout, PartKind, RateLimit
from threadwise.domain.delivery.steps import Action, Delivered, Envelope, Step
from threadwise.domain.inputs.wire import Json, text_at
from threadwise.domain.matrix import permalinks
from threadwise.domain.matrix.events import (
    Invite,
    RoomEvent,
    as_edited,
    reacted_to,
    read_message,
    related,
    replied_to,
)
from threadwise.domain.matrix.links import linked_messages, linked_to
from threadwise.domain.matrix.mentions import named
from threadwise.domain.matrix.policy import MatrixPolicy, inherited, names_channel
from threadwise.domain.matrix.relations import ThreadRecord, annotation, relation, replacement
from threadwise.domain.matrix.room_changes import is_room_change, route_room_change, successor
from threadwise.domain.matrix.rooms import Room
from threadwise.domain.routing import slots
from threadwise.domain.routing.effects import Routed, Say
from threadwise.domain.routing.memory import Memory, Updates
from threadwise.domain.routing.targets import Destination, Target, UnknownTarget
from threadwise.domain.routing.verdict import Reason, ignore

# An event holds 65,536 bytes: this much text, its HTML, and a third more for encryption.
MAX_TEXT_BYTES = 16_000
MAX_LINKED_EVENTS = 3
UNDECRYPTABLE = "I could not decrypt your message. Please send it again."
_SOME_ARE_LOCKED = Context(kind="note", text="Some replies in the thread could not be decrypted.")
_THREAD = slots.THREAD.holding(ThreadRecord)


class MatrixEnvelope(TypedDict):
    room_id: str
    relates_to: Json | None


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
    return (replied_to(event) or reacted_to(event)) if _matters(event, policy) else None


def links_to_look_up(event: Json, policy: MatrixPolicy) -> list[str]:
    """The events that it links to. They are looked for in its own room only."""
    return linked_to(event)[:MAX_LINKED_EVENTS] if _matters(event, policy) else []


def original_to_look_up(event: Json, policy: MatrixPolicy, bot: str) -> str | None:
    """An edit that adds a mention runs its message, but does not say what that replies to."""
    edited = related(event, "m.replace") if _matters(event, policy) else None
    return edited if edited and read_message(event, Room(id=""), bot).mentions_bot else None


def awaits_key(event: Json, policy: MatrixPolicy) -> bool:
    """Whether an event that is still encrypted is worth waiting for."""
    return _is_encrypted(event) and policy.encryption and _matters(event, policy)


def _is_encrypted(event: Json) -> bool:
    return event.get("type") == "m.room.encrypted" and bool(event.get("content"))


def _matters(event: Json, policy: MatrixPolicy) -> bool:
    sender = text_at(event, "sender")
    return policy.allows(sender) or policy.allows_bot(sender)


@frozen
class MatrixRules(AsksInChat):
    """`identity` is the bot's user id as the server spells it."""

    policy: MatrixPolicy
    identity: str

    @property
    def layout(self) -> ChatLayout:
        burst, per_second = self.policy.rate_limit_burst, self.policy.rate_limit_per_second
        return ChatLayout(
            max_characters=self.policy.max_message_length or MAX_TEXT_BYTES,
            max_bytes=MAX_TEXT_BYTES,
            streaming=self.policy.streaming,
            rate_limit=RateLimit(burst=burst, per_second=per_second) if per_second else None,
            reactions=True,
            mentions=named,
            edits_notify=True,
        )

    def route(self, event: RoomEvent | Invite, memory: Memory, now: float) -> Routed:
        if isinstance(event, Invite):
            accepted = rooms_to_enter([event], self.policy)[event.room_id]
            reason = Reason.INVITE_ACCEPTED if accepted else Reason.INVITE_DECLINED
            return Routed(
                id=event.id, sender=event.sender, channel=event.room_id, decision=ignore(reason)
            )
        predecessors = slots.PREDECESSORS.get(memory, event.room.id) or []
        policy = inherited(self.policy, predecessors, event.room.id)
        if is_room_change(event.event):
            return route_room_change(event.event, event.room.id, policy, memory)
        message = self._read(event, policy, memory)
        if _is_encrypted(event.event):
            routed = _route_undecrypted(message, policy)
            # Nobody is asked to send a reaction again.
            return evolve(routed, effects=()) if related(event.event, "m.annotation") else routed
        routed = ChatRouter(policy).route(message, memory, now)
        routed = routed.noting(
            two_members=event.room.is_direct_for(self.identity, message.sender),
            predecessors=predecessors,
        )
        remember: Json = {}
        if policy is not self.policy:  # written again, so that it does not expire while in use
            remember |= slots.PREDECESSORS.put(message.channel, value=predecessors)
        if message.thread is not None and message.author != "self":
            record = _record(memory, message.channel, message.thread).after_message(message.id)
            remember |= _THREAD.put(message.channel, message.thread, value=record)
            if message.can_be_root:
                remember |= slots.THREAD_OF.put(message.channel, message.id, value=message.thread)
        return evolve(routed, remember={**routed.remember, **remember}) if remember else routed

    def _read(self, event: RoomEvent, policy: MatrixPolicy, memory: Memory) -> ChatMessage:
        message = read_message(event.event, event.room, self.identity, event.parent)
        message = (
            evolve(message, linked=linked)
            if (linked := linked_messages(event, self.identity))
            else message
        )
        if message.is_direct and names_channel(policy, message.channel):
            message = evolve(message, is_direct=False)
        if message.parent and message.thread is None and message.can_be_root:
            thread = slots.THREAD_OF.get(memory, message.channel, message.parent.id)
            message = evolve(message, thread=thread)
        return message

    def thread_context(self, thread: Sequence[RoomEvent], before: str) -> tuple[Context, ...]:
        lines = thread_context(self._fetched(thread), before, self.policy)
        earlier = takewhile(lambda each: each.event.get("event_id") != before, thread[1:])
        is_locked = any(_is_encrypted(e.event) and _matters(e.event, self.policy) for e in earlier)
        return (*lines, _SOME_ARE_LOCKED) if is_locked else lines

    def _fetched(self, thread: Sequence[RoomEvent]) -> list[ChatMessage]:
        return [read_message(as_edited(each.event), each.room, self.identity) for each in thread]

    def thread_files(
        self, thread: Sequence[RoomEvent], lines: Sequence[Context]
    ) -> tuple[RemoteFile, ...]:
        return thread_files(self._fetched(thread), lines, self.policy)

    def is_from(self, entries: tuple[str, ...], routed: Routed) -> bool:
        return self.policy.covers(entries, routed.sender)

    def without_permalinks(self, target: Target) -> Target:
        return permalinks.resolved(target)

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
        relates_to: Json | None
        remember: Json = {}
        if step.action is Action.REACT:
            relates_to = annotation(to.anchor, step.part.text) if to.anchor else None
        elif step.message_id:
            relates_to = replacement(step.message_id)
        elif to.thread is None or step.flat:
            flat = evolve(to, thread=None)
            relates_to = relation(flat, ThreadRecord(), opens_response=step.opens_response)
        else:
            record = _record(memory, to.channel, to.thread)
            relates_to = relation(to, record, opens_response=step.opens_response)
            if quoted := _quoted(relates_to):
                remember = _THREAD.put(to.channel, to.thread, value=record.after_quote(quoted))
        return Envelope({**MatrixEnvelope(room_id=to.channel, relates_to=relates_to)}, remember)

    def settle(self, step: Step, address: Json, memory: Memory) -> Updates:
        to = ChatAddress(**address)
        if to.thread is None or step.flat or step.action is not Action.POST:
            return {}
        record = _record(memory, to.channel, to.thread)
        if isinstance(step.outcome, Delivered):
            is_notice = step.part.kind is PartKind.NOTICE
            record = record.after_send(step.outcome.message_id, notice=is_notice)
        elif quoted := _quoted(step.envelope["relates_to"]):
            record = record.after_refused_quote(quoted)
        return _THREAD.put(to.channel, to.thread, value=record)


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


def _record(memory: Memory, room_id: str, root: str) -> ThreadRecord:
    return _THREAD.get(memory, room_id, root) or ThreadRecord()


def _quoted(relates_to: Json | None) -> str | None:
    is_genuine = relates_to and not relates_to["is_falling_back"]
    return text_at(relates_to, "m.in_reply_to", "event_id") if is_genuine else None
