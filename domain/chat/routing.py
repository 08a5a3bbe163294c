"""From a chat message to everything that follows from it."""

from attrs import asdict, evolve, frozen

from threadwise.domain.chat import admission, gathering, repeats, responses, sessions
from threadwise.domain.chat.context import context_line, quoted_context, quoted_files
from threadwise.domain.chat.facts import facts_of
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.results import as_message, routed_as
from threadwise.domain.chat.sessions import ChatAddress
from threadwise.domain.conversation import commands
from threadwise.domain.conversation.turn import Conversation
from threadwise.domain.inputs.text import one_line
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import hooks, slots
from threadwise.domain.routing.effects import (
    Amend,
    Ask,
    Observe,
    Request,
    Retract,
    Routed,
    command_or,
)
from threadwise.domain.routing.keys import join_key
from threadwise.domain.routing.memory import Memory
from threadwise.domain.routing.targets import Destination, UnknownTarget
from threadwise.domain.routing.verdict import Decision, Reason, Verdict, answer, ignore, observe

BOT_TURNS_LAPSE_SECONDS = 3600
# A bot that streams its answer names the next one in its last edit.
_LACKS_A_MENTION = (Reason.NOT_ADDRESSED, Reason.BOT_WITHOUT_MENTION)
_ONLY_READ = (Reason.AUTOMATIC, Reason.BOT_WITHOUT_MENTION)


@frozen
class _Unanswered:
    sender: str
    thread: str | None
    can_be_root: bool


_UNANSWERED = slots.UNANSWERED.holding(_Unanswered)
_ADDRESS = slots.ADDRESS.holding(ChatAddress)


@frozen
class ChatRouter:
    """Admission and keying, joined with what must be remembered between messages."""

    policy: ChatPolicy

    def admit(self, message: ChatMessage) -> Decision:
        """No policy may have the bot answer itself."""
        if message.author == "self":
            return ignore(Reason.OWN_MESSAGE)
        return hooks.decide(message, self.policy, admission.admit)

    def session_key(self, message: ChatMessage) -> str:
        return hooks.key_of(message, self.policy, sessions.session_key)

    def route(self, message: ChatMessage, memory: Memory, now: float) -> Routed:
        routed = self._route_by_kind(message, memory, now)
        noted: Json = {}
        if message.author == "self" and not message.deletes:
            noted = repeats.note_own(message, memory, now)
        elif routed.decision.verdict is Verdict.ANSWER and not message.reaction:
            in_a_row, noted = repeats.count(message, memory, now)
            if in_a_row > self.policy.max_bot_turns:
                routed = evolve(routed_as(message, ignore(Reason.REPEATS_BOT)), facts=routed.facts)
            routed = routed.noting(repeats=in_a_row)
        return evolve(routed, remember={**routed.remember, **noted}) if noted else routed

    def _route_by_kind(self, message: ChatMessage, memory: Memory, now: float) -> Routed:
        if message.deletes:
            return self._route_deletion(message, message.deletes, memory)
        if message.edits:
            return self._route_edit(message, message.edits, memory, now)
        if message.reaction:
            return responses.route_reaction(message, self.policy, memory, now)
        if message.author != "self":
            if answered := responses.route_answer(message, self.policy, memory, now):
                return answered
            if message.thread and _is_followed(message.channel, message.thread, memory, now):
                message = evolve(message, in_followed_thread=True)
            if gathering.applies(message, self.policy) and responses.is_person(
                message, self.policy
            ):
                return self._route_burst(message, memory, now)
        return self._route_message(message, memory, now)

    def _route_message(self, message: ChatMessage, memory: Memory, now: float) -> Routed:
        decision = self.admit(message)
        if self._is_in_paused_thread(message, decision, memory):
            return self._stay_silent(message, observe(Reason.PAUSED))
        if decision.verdict is Verdict.ANSWER:
            routed = self._answer(message, decision, memory, now)
        else:
            routed = self._stay_silent(message, decision)
        if self.policy.admission and decision != admission.admit(message, self.policy):
            return routed.noting(decided_by="admission")
        if decision.reason == Reason.FREE_RESPONSE and not self.policy.require_mention:
            return routed.noting(decided_by="require_mention")
        return routed

    def _is_in_paused_thread(
        self, message: ChatMessage, decision: Decision, memory: Memory
    ) -> bool:
        """People who have taken over do not address the bot."""
        if not (decision.reason == Reason.NOT_ADDRESSED and message.in_followed_thread):
            return False
        return bool(slots.PAUSED.get(memory, self.session_key(message)))

    def _route_burst(self, message: ChatMessage, memory: Memory, now: float) -> Routed:
        at = message.sent_at or now
        counted, follows = gathering.in_its_burst(message, self.policy, memory, at)
        if (
            follows
            and responses.is_heard(counted, self.policy)
            and (counted.text.strip() or counted.files)
        ):
            routed = self._answer(counted, answer(Reason.GATHERED), memory, now, joins_thread=False)
        else:
            routed = self._route_message(message if follows else counted, memory, now)
        if routed.decision.verdict is Verdict.ANSWER:
            noted = gathering.note_answered(message, at, routed.thread)
        else:
            noted = gathering.note_unanswered(message, self.policy, memory, at)
        facts = {name: fact for name, fact in routed.facts.items() if name != "thread"}
        routed = evolve(routed, facts=facts, remember={**routed.remember, **noted})
        return routed.noting(sent_at=message.sent_at, has_files=bool(message.files))

    def _answer(
        self,
        message: ChatMessage,
        decision: Decision,
        memory: Memory,
        now: float,
        *,
        joins_thread: bool = True,
    ) -> Routed:
        session = self.session_key(message)
        address = sessions.reply_address(message, self.policy)
        unanchored = ChatAddress(channel=address.channel, thread=address.thread)
        remember = _ADDRESS.put(session, value=unanchored)
        partner = message.sender if message.is_direct else ""
        remember |= slots.DIRECT.put(message.channel, value=partner)
        # A bot that answers at the top level opens a new thread each time, and would never be capped.
        for place in {message.thread or "", address.thread or ""}:
            streak = None
            if admission.is_bot(message, self.policy):
                turns, latest = slots.BOT_TURNS.get(memory, message.channel, place) or (0, now)
                turns = 1 + (turns if now - latest < BOT_TURNS_LAPSE_SECONDS else 0)
                if turns > self.policy.max_bot_turns:
                    return routed_as(message, ignore(Reason.BOT_TURN_CAP))
                streak = [turns, now]
            if self.policy.allow_bots or self.policy.admission:
                remember |= slots.BOT_TURNS.put(message.channel, place, value=streak)
        if address.thread:
            remember |= slots.FOLLOWED.put(message.channel, address.thread, value=True)
        ask = Ask(
            session=session,
            address=asdict(address),
            request=self._request(message, session, joins_thread),
            notice_if_busy=commands.BUSY if self.policy.busy_notice else "",
            may_pause=True,
        )
        return routed_as(
            message,
            decision,
            command_or(
                ask, also_stops=None if message.thread else (message.sender, message.channel)
            ),
            thread=address.thread,
            session=session,
            remember=remember,
        )

    def _request(self, message: ChatMessage, session: str, joins_thread: bool) -> Request:
        return Request(
            conversation=Conversation(
                id=message.channel,
                title=one_line(message.channel_title),
                kind="direct" if message.is_direct else "channel",
            ),
            message=as_message(message),
            context=quoted_context(message, self.policy),
            remote_files=message.files,
            quoted_files=quoted_files(message, self.policy),
            overhears=(session,) if message.is_direct else (session, self._channel_scope(message)),
            takes_notes_of=notes_scope(self.policy, message.channel),
            joins_thread=joins_thread and message.thread is not None,
            gather_seconds=0
            if admission.is_bot(message, self.policy)
            else self.policy.gather_seconds,
        )

    def _stay_silent(self, message: ChatMessage, decision: Decision) -> Routed:
        remember: Json = {}
        if message.author == "self":
            # Taken from the echo, not the receipt: the echo comes before any reply does.
            remember = slots.FOLLOWED.put(message.channel, message.thread or message.id, value=True)
        elif decision.verdict is Verdict.OBSERVE or decision.reason in _LACKS_A_MENTION:
            original = _Unanswered(message.sender, message.thread, message.can_be_root)
            remember = _UNANSWERED.put(message.channel, message.id, value=original)
        if decision.verdict is Verdict.IGNORE:
            return routed_as(message, decision, remember=remember)
        # Outside ambient channels an aside stays in its thread.
        is_aside = decision.reason in (Reason.MENTIONS_OTHERS, Reason.PAUSED) or (
            decision.reason in _ONLY_READ and message.channel not in self.policy.ambient_channels
        )
        session = self.session_key(message) if is_aside else None
        observed = Observe(
            scope=session or self._channel_scope(message), line=context_line("ambient", message)
        )
        return routed_as(message, decision, observed, session=session, remember=remember)

    def _route_edit(
        self, edit: ChatMessage, original_id: str, memory: Memory, now: float
    ) -> Routed:
        refusal = admission.refuse_sender(edit, self.policy)
        if refusal and not admission.is_allowed_notice(edit, self.policy):
            return routed_as(edit, ignore(refusal))
        original = _UNANSWERED.get(memory, edit.channel, original_id)
        if edit.mentions_bot and original and original.sender == edit.sender:
            message = evolve(edit, id=original_id, edits=None, **asdict(original))
            if self.admit(message).verdict is Verdict.ANSWER:
                routed = self._answer(message, answer(Reason.EDIT_ADDS_MENTION), memory, now)
                answered = _UNANSWERED.put(edit.channel, original_id, value=None)
                return evolve(
                    routed,
                    id=edit.id,
                    facts=facts_of(edit) | {"id": original_id},
                    effects=(Retract(message_id=original_id), *routed.effects),
                    remember={**routed.remember, **answered},
                )
        text = context_line("ambient", edit).text
        amend = Amend(message_id=original_id, sender=edit.sender, text=text, whole_text=edit.text)
        return routed_as(edit, ignore(Reason.EDIT), amend)

    def _route_deletion(self, deletion: ChatMessage, deleted_id: str, memory: Memory) -> Routed:
        channel, remember = deletion.channel, {}
        if self.policy.gather_seconds and (
            original := _UNANSWERED.get(memory, channel, deleted_id)
        ):
            remember = gathering.note_deletion(channel, original.sender, deleted_id, memory)
        retract = Retract(message_id=deleted_id)
        return routed_as(deletion, ignore(Reason.DELETION), retract, remember=remember)

    def _channel_scope(self, message: ChatMessage) -> str:
        return join_key(self.policy.name, "ambient", message.channel)

    def to_session(self, session: str, memory: Memory) -> Destination:
        """Where a known session takes place."""
        address = _ADDRESS.get(memory, session)
        if address is None:
            raise UnknownTarget(f"account {self.policy.name} has no session {session!r}")
        return Destination(address=asdict(address), session=session)

    def to_address(self, address: ChatAddress, memory: Memory) -> Destination:
        """A send to `address`, with the session that replies to it will have, if that is certain."""
        partner = slots.DIRECT.get(memory, address.channel)
        session = None
        is_one_session = not self.policy.auto_thread and self.policy.channel_sessions == "shared"
        if partner or address.thread or is_one_session:
            reply = ChatMessage(
                id="",
                channel=address.channel,
                sender=partner or "",
                is_direct=bool(partner),
                thread=address.thread,
            )
            session = self.session_key(reply)
        known = session and _ADDRESS.get(memory, session)
        return Destination(address=asdict(address), session=session if known else None)


def _is_followed(channel: str, thread: str, memory: Memory, now: float) -> bool:
    """The first is read for every answer anyway, and mostly spares the second."""
    return repeats.has_just_posted_in(channel, thread, memory, now) or bool(
        slots.FOLLOWED.get(memory, channel, thread)
    )


def notes_scope(policy: ChatPolicy, channel: str) -> str:
    return join_key(policy.name, "notes", channel)
