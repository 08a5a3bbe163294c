"""A chat's part in `why` and `replay`."""

from collections.abc import Callable, Iterator, Sequence

from attrs import evolve

from threadwise.domain.audit.checks import ALLOWED, SENDER, Check, Checklist
from threadwise.domain.audit.records import MessageRecord
from threadwise.domain.audit.replay import Replayed, Replayer, as_recorded
from threadwise.domain.chat import responses
from threadwise.domain.chat.facts import from_facts
from threadwise.domain.chat.message import ChatMessage
from threadwise.domain.chat.policy import ChatPolicy
from threadwise.domain.chat.routing import ChatRouter
from threadwise.domain.inputs.wire import Json
from threadwise.domain.routing import hooks
from threadwise.domain.routing.verdict import Reason, Verdict, ignore

_IN_ORDER = {
    **SENDER,
    Reason.BOT_NOT_ALLOWED: Check("Is it from a bot that is not allowed?", True, "allow_bots"),
    **ALLOWED,
    Reason.CHANNEL_NOT_ALLOWED: Check("Is the channel served?", False, "allow_channels"),
    Reason.BOT_WITHOUT_MENTION: Check("Is it from a bot, without a mention?", True),
    Reason.EMPTY: Check("Is it empty?", True),
    Reason.DIRECT: Check("Is it in a direct chat?", True),
    Reason.MENTION: Check("Does it mention the bot?", True),
    Reason.REPLY: Check("Does it reply to the bot?", True),
    Reason.FOLLOWED_THREAD: Check(
        "Is it for the bot in a thread that it follows?", True, "follow_threads"
    ),
    Reason.AMBIENT: Check("Does the bot listen in this channel?", True, "ambient_channels"),
    Reason.FREE_RESPONSE: Check(
        "Is everything answered in this channel?", True, "free_response_channels"
    ),
    Reason.MENTIONS_OTHERS: Check("Is it an aside to others in a followed thread?", True),
    Reason.NOT_ADDRESSED: Check("Does it need a mention, then?", True, "require_mention"),
}
_BY_THEMSELVES = {
    Reason.EDIT_ADDS_MENTION: Check("Does an edit add the mention to an unanswered message?", True),
    Reason.EDIT: Check("Is it an edit? An edit runs nothing again.", True),
    Reason.DELETION: Check("Is it a deletion?", True),
    Reason.REACTION: Check("Is it a reaction? One that answers no question runs nothing.", True),
    Reason.GATHERED: Check(
        "Does it closely follow its sender's message to the bot?", True, "gather_seconds"
    ),
    Reason.BOT_TURN_CAP: Check(
        "Have other bots had their turns in a row here?", True, "max_bot_turns"
    ),
    Reason.REPEATS_BOT: Check(
        "Has its sender only repeated the bot, too many times in a row?", True, "max_bot_turns"
    ),
}


def replay_chat(
    records: Sequence[MessageRecord],
    policy: ChatPolicy,
    situate: Callable[[ChatMessage, Json], tuple[ChatMessage, ChatPolicy]] | None = None,
) -> Iterator[Replayed]:
    """`situate` gives a message and the policy as they are in its channel, from its facts."""
    memory: Json = {}
    answered: set[tuple[str, str]] = set()
    followed_anyway: set[tuple[str, str]] = set()
    for record in records:
        thread = (record.channel, record.thread)
        message = from_facts(record.id, record.channel, record.sender, record.facts)
        if message.author == "self" and record.thread and thread in answered:
            continue  # an answer, which other settings might never have given
        if message.author == "self":
            message = evolve(message, text="")  # the stand-in for its words is everyone's
        if message.in_followed_thread and thread not in answered:
            followed_anyway.add(thread)  # since before the records begin, or because of a send
        if record.verdict == Verdict.ANSWER:
            answered.add(thread)
        message = evolve(message, in_followed_thread=thread in followed_anyway)
        message, here = situate(message, record.facts) if situate else (message, policy)
        try:
            is_beside_review = record.reason == Reason.NO_DRAFT and responses.is_person(
                message, here
            )
            if is_beside_review or (
                "question" in record.facts and responses.is_heard(message, here)
            ):
                yield as_recorded(record)
                continue
            routed = ChatRouter(here).route(message, memory, record.received_at)
        except hooks.PolicyError:
            yield Replayed(record, ignore(Reason.POLICY_ERROR), None)
            continue
        is_looping = record.facts.get("repeats", 0) > here.max_bot_turns
        if is_looping and routed.decision.verdict is Verdict.ANSWER:
            yield Replayed(record, ignore(Reason.REPEATS_BOT), None)
            continue
        memory |= routed.remember
        if message.author != "self":
            yield Replayed(record, routed.decision, routed.session)


CHECKLIST = Checklist("chat", _IN_ORDER, _BY_THEMSELVES)
REPLAYER = Replayer(ChatPolicy, "chat", replay_chat)
